#include "drill/checks/checks.hpp"

#include <algorithm>
#include <array>

namespace lastcall::drill {

std::span<const check_definition* const> get_all_checks() {
  static constexpr std::array checks{&exit_check,         &in_flight_check, &keep_alive_check, &new_connections_check,
                                     &accept_queue_check, &half_sent_check, &idle_check,       &readiness_check,
                                     &event_stream_check, &websocket_check, &http2_check,      &repeated_signal_check,
                                     &wrapper_check,      &deadline_check,  &restart_check};
  return checks;
}

bool is_selected(const check_definition& check, const drill_options& options) {
  return (options.only_checks.empty() || std::ranges::contains(options.only_checks, check.name)) &&
         !std::ranges::contains(options.skipped_checks, check.name);
}

}  // namespace lastcall::drill
