#pragma once

#include <algorithm>
#include <csignal>
#include <string>
#include <utility>
#include <vector>

#include "support/supervised_service.hpp"

namespace lastcall::testing {

inline const std::string node_app_script = "exec node '" LASTCALL_SOURCE_DIR "/tests/proxy/proxied_app.ts'";

/// Runs `lastcall run --proxy`, by default around `proxied_app.ts`, which has no SIGTERM handler. The default grace
/// period is 5 minutes, so a test fails if a stop waits for its deadline.
class proxied_service : public supervised_service {
 public:
  explicit proxied_service(std::vector<std::string> flags = {}, const std::string& script = node_app_script)
      : supervised_service{add_proxy_flags(std::move(flags)), script} {}

  /// Makes `generation` of the app respond to its pending requests for /wait.
  void complete_pending_requests(std::size_t generation) const { ::kill(get_generation_pid(generation), SIGUSR2); }

 private:
  static std::vector<std::string> add_proxy_flags(std::vector<std::string> flags) {
    if (std::ranges::none_of(flags, [](const std::string& flag) { return flag.starts_with("--grace-ms"); })) {
      flags.emplace_back("--grace-ms=5m");
    }
    // The variable `THREADS` belongs to the app. A later flag overrides this one.
    flags.insert(flags.begin(), "--threads=1");
    flags.emplace_back("--proxy");
    return flags;
  }
};

}  // namespace lastcall::testing
