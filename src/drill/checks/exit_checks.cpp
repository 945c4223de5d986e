// The checks of when the service exits, and with which exit code.

#include <algorithm>
#include <format>
#include <vector>

#include "drill/checks/checks.hpp"
#include "drill/clients/http1_client.hpp"
#include "drill/trial.hpp"

namespace lastcall::drill {
namespace {

std::string describe_exit(const run_record& run) {
  return std::format("The service {} after {}.", run.exit_status->to_text(), to_text(run.get_stop_duration()));
}

run_result run_exit_check(trial& current_trial, const run_record& /*baseline*/) {
  const drill_options& options = current_trial.get_options();
  current_trial.wait_until_idle(20ms);
  current_trial.send_stop_signal();
  current_trial.wait_for_exit();
  const run_record& run = current_trial.get_record();
  if (!run.exit_status) {
    return make_failed(
        std::format("The service was still running {} after {}, with no client connected: it ignores the signal, or "
                    "an open resource keeps it alive.",
                    to_text(options.deadline), os::get_signal_name(options.stop_signal)),
        "Close the server, timers and pools on that signal. If the service stops on another signal or needs more "
        "time, set --stop-signal or --deadline.");
  }
  const int expected_code = options.expected_exit_code.value_or(0);
  if (run.exit_status->to_exit_code() == expected_code) return make_passed(describe_exit(run));
  if (run.has_signal_exit_code()) return evaluate_signal_exit(options, run, check_status::not_exercised);
  return make_failed(std::format("The service {} where {} was expected, with no client connected.",
                                 run.exit_status->to_text(), expected_code),
                     "Exit with code 0 after a clean stop, so that a failed stop can be detected. The service's "
                     "output may show the error.");
}

run_result run_idle_check(trial& current_trial, const run_record& baseline) {
  constexpr duration max_extra_stop_time = 2s;
  const drill_options& options = current_trial.get_options();
  auto& used_client = current_trial.add_client<http1_client>(options.request);
  used_client.send_request();
  if (!current_trial.wait_until([&] { return !used_client.has_pending_request(); }, options.deadline)) {
    return make_not_exercised("The request before the idle period got no response.");
  }
  used_client.hold_idle();
  auto& unused_client = current_trial.add_client<http1_client>(options.request);
  unused_client.hold_idle();
  current_trial.wait_until_idle(50ms);
  if (!used_client.is_open() && !unused_client.is_open()) {
    return make_not_exercised("The service closes idle connections immediately.");
  }

  current_trial.send_stop_signal();
  const duration timeout = std::min(baseline.get_stop_duration() + max_extra_stop_time, options.deadline);
  current_trial.wait_for_exit(timeout);
  const run_record& run = current_trial.get_record();
  if (run.exit_status) return make_passed(describe_exit(run));
  const auto was_open_at_timeout = [&](const http1_client& client) {
    return client.get_request().end_time >= run.end_time;
  };
  const bool is_only_unused_open = was_open_at_timeout(unused_client) && !was_open_at_timeout(used_client);
  return make_failed(std::format("{} kept the service running for over {}; with no client it stops in {}.",
                                 is_only_unused_open ? "A connection that never sent a byte" : "Idle connections",
                                 to_text(timeout), to_text(baseline.get_stop_duration())),
                     "Once the stop has begun, close each connection that stays idle for about 500 ms.");
}

run_result run_deadline_check(trial& current_trial, const run_record& /*baseline*/) {
  const drill_options& options = current_trial.get_options();
  request_message upload = options.request;
  if (upload.body.empty()) upload.body = " ";
  std::vector<const http1_client*> clients;
  for (const request_part part : {request_part::half_of_head, request_part::all_but_last_byte}) {
    auto& client = current_trial.add_client<http1_client>(upload);
    client.mark_stalled();
    client.send_request(part);
    clients.push_back(&client);
  }
  current_trial.wait_until_idle(50ms);
  if (std::ranges::none_of(clients, &http1_client::is_open)) {
    return make_not_exercised("The service disconnects a stalled client immediately.");
  }

  current_trial.send_stop_signal();
  current_trial.wait_for_exit();
  const run_record& run = current_trial.get_record();
  if (run.exit_status) return make_passed(describe_exit(run));
  return make_failed(
      std::format("A client that never finishes its request kept the service running past the deadline of {}, where "
                  "SIGKILL skips all cleanup.",
                  to_text(options.deadline)),
      "Limit the drain with a timeout below the deadline, and then close the remaining connections. If your platform "
      "waits longer, raise --deadline.");
}

}  // namespace

run_result evaluate_signal_exit(const drill_options& options, const run_record& run, check_status in_flight_status) {
  const std::string signal_name = os::get_signal_name(run.signal_number);
  const std::string exit_text = run.exit_status.value().to_text();
  const int exit_code = run.exit_status.value().to_exit_code();
  if (in_flight_status == check_status::failed) {
    return make_failed(
        std::format("The service {}, like a process that has no handler for {}.", exit_text, signal_name),
        std::format("Handle the signal, or run the service behind lastcall run --proxy. To accept this "
                    "exit code, pass --exit-code {}.",
                    exit_code));
  }
  if (in_flight_status == check_status::not_exercised) {
    return make_failed(
        std::format("The service {}, and the in-flight check did not show whether it drains first.", exit_text),
        std::format("Pass --slow-path to exercise that check. If the service drains, pass --exit-code {}.", exit_code));
  }
  if (options.expected_exit_code) {
    return make_failed(std::format("The service serves its in-flight requests, but {} where {} was expected.",
                                   exit_text, *options.expected_exit_code),
                       "Exit with the expected code after the drain, or omit --exit-code.");
  }
  return make_passed(
      std::format("The service serves its in-flight requests on {}, and then its exit code is {}. Some platforms show "
                  "that as an error; --exit-code 0 makes the drill reject it.",
                  signal_name, exit_code));
}

const check_definition exit_check{
    .name = "exit",
    .description = "With no client, the service exits in time and with the expected code",
    .run = run_exit_check,
};

const check_definition idle_check{
    .name = "idle",
    .description = "Idle connections do not delay the exit",
    .run = run_idle_check,
};

const check_definition deadline_check{
    .name = "deadline",
    .description = "The service exits by the deadline, even if a client stalls",
    .run = run_deadline_check,
    .may_cut_work = true,
};

}  // namespace lastcall::drill
