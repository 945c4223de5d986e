#include "service/admin/probes.hpp"

#include <algorithm>
#include <format>
#include <string>

#include <lastcall/os/readiness.hpp>

#include "server/request/traffic_recording.hpp"

namespace lastcall {
namespace {

struct liveness_json {
  std::string_view state;
  std::ptrdiff_t stuck_loops = 0;
};

/// Returns a key that tells the health checks of different load balancers apart, even if they share a host.
std::string identify_checker(const request& incoming) {
  return std::format("{} {:.64}", incoming.peer(), incoming.header("User-Agent").value_or(""));
}

}  // namespace

void add_probes(route_table& routes, const lifecycle& source, const executors& threads, duration stall_timeout) {
  routes.add_probe("/livez", [&source, &threads, stall_timeout](request&) {
    const auto stuck_count = std::ranges::count_if(
        threads.get_handler_loops(), [&](event_loop* loop) { return loop->get_stall_time() >= stall_timeout; });
    return json(liveness_json{.state = to_string(source.state()), .stuck_loops = stuck_count},
                stuck_count == 0 ? 200 : 503);
  });
  routes.add_probe("/readyz", [&source](request& incoming) {
    const health current_health = source.health();
    if (source.get_timing().adaptive_lame_duck && !is_kubelet_probe(incoming)) {
      source.get_traffic_monitor().record_readiness_check(identify_checker(incoming), clock::now(),
                                                          current_health.ready);
    }
    return response{current_health.ready ? 200 : 503, os::readiness_json(current_health), "application/json"};
  });
}

}  // namespace lastcall
