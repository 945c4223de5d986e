#include "service/settings/platform.hpp"

#include <string>

namespace lastcall {

platform_defaults detect_platform_defaults(const detail::setting_source& source) {
  using namespace std::chrono_literals;
  const auto is_set = [&source](const std::string& name) { return !source.get_variable(name).value_or("").empty(); };

  // A hosting service may itself run on Kubernetes, so these come first. Heroku and Render send SIGKILL after 30 s.
  if (is_set("DYNO") || source.get_variable("RENDER") == "true") return {.host = "*", .grace = 25s};
  // Fly.io sends SIGINT, and stops the machine after 5 s.
  if (is_set("FLY_APP_NAME") || is_set("FLY_MACHINE_ID")) return {.host = "*", .grace = 4s};
  // Kubernetes sends SIGKILL after 30 s, and removes the endpoint concurrently with SIGTERM.
  if (is_set("KUBERNETES_SERVICE_HOST")) {
    // Behind `lastcall run --proxy`, the proxy has had the lame duck, and a second one could exceed its deadline.
    const bool is_proxied = is_set("LASTCALL_WORKER");
    return {.host = "*", .grace = 25s, .adaptive_lame_duck = !is_proxied, .termination_log = "/dev/termination-log"};
  }
  // Cloud Run sends SIGKILL after 10 s. It comes after Kubernetes, where Knative sets the same variable.
  if (is_set("K_SERVICE")) return {.host = "*", .grace = 9s};
  return {};
}

}  // namespace lastcall
