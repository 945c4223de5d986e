#pragma once

#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "drill/options.hpp"
#include "drill/record.hpp"

namespace lastcall::drill {

class trial;

struct check_definition {
  std::string_view name;
  std::string_view description;  ///< The behaviour that passes the check.
  /// Drives one run of the service, and evaluates the criteria that are specific to this check. `baseline` is the stop
  /// with no client. The runner adds the shared criteria: no lost request, and a timely exit with the expected code.
  run_result (*run)(trial& current_trial, const run_record& baseline);
  /// The detail and the remedy that the runner reports if a request is lost.
  std::string_view loss_cause = "The service dropped a request during the stop.";
  std::string_view loss_remedy = "Exit only after every request that has arrived has received its response.";
  std::string_view required_option;  ///< The flag without which the check is not exercised, if there is one.
  bool (*has_required_option)(const drill_options& options) = [](const drill_options&) { return true; };
  bool depends_on_race = false;   ///< If true, the check runs `--repeats` times.
  bool may_cut_work = false;      ///< If true, an exit code that reports a failure is accepted.
  bool requires_wrapper = false;  ///< If true, it is omitted for a service with no wrapper, unless `--only` names it.
};

extern const check_definition exit_check, idle_check, deadline_check, wrapper_check;
extern const check_definition in_flight_check, half_sent_check, repeated_signal_check, accept_queue_check;
extern const check_definition keep_alive_check, new_connections_check, readiness_check, restart_check;
extern const check_definition event_stream_check, websocket_check, http2_check;

/// Returns every check, in the order in which they run.
std::span<const check_definition* const> get_all_checks();
/// Returns true if `--only` and `--skip` select `check`.
bool is_selected(const check_definition& check, const drill_options& options);

/// Returns the `exit` check's result for a service whose exit code is 128 plus the stop signal. `in_flight_status`
/// distinguishes a missing handler from one that drains and then raises the signal again.
run_result evaluate_signal_exit(const drill_options& options, const run_record& run, check_status in_flight_status);

inline run_result make_passed(std::string observation) {
  return {.status = check_status::passed, .detail = std::move(observation)};
}
inline run_result make_failed(std::string cause, std::string_view remedy) {
  return {.status = check_status::failed, .detail = std::move(cause), .remedy = std::string{remedy}};
}
inline run_result make_not_exercised(std::string reason) {
  return {.status = check_status::not_exercised, .detail = std::move(reason)};
}
/// Returns the result for a run in which `trial::warm_up` failed.
inline run_result make_warm_up_failure() {
  return make_not_exercised("The service sent no successful response under load. Lower --connections.");
}

}  // namespace lastcall::drill
