#include "drill/runner.hpp"

#include <algorithm>
#include <format>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <utility>

#include "drill/trial.hpp"

namespace lastcall::drill {
namespace {

/// The measurements of the first runs, with which later runs are compared.
struct service_baseline {
  run_record run;  ///< The stop with no client.
  /// True if `--exit-code` is 128 plus the stop signal, or if the service drains before it exits with that code.
  bool accepts_signal_exit_code = false;
};

run_result explain_loss(const check_definition& check, const run_record& run, const service_baseline& baseline) {
  const auto is_lost_before_signal = [&](const request_record& request) {
    return request.is_lost() && (!run.was_signalled() || request.end_time < run.get_signal_time());
  };
  if (std::ranges::any_of(run.requests, is_lost_before_signal)) {
    return make_failed("The service lost requests before any signal was sent.",
                       "See the service's output. If it is overloaded, lower --connections. With --think-time, its "
                       "keep-alive timeout must exceed the longest pause.");
  }
  const bool has_no_signal_handler = run.has_signal_exit_code() && !baseline.accepts_signal_exit_code &&
                                     run.signal_times.size() == 1 && run.get_stop_duration() < 100ms;
  if (has_no_signal_handler) {
    return make_failed(std::format("{} terminated the process immediately.", os::get_signal_name(run.signal_number)),
                       "Handle the signal and drain, or run the service behind lastcall run --proxy.");
  }
  return make_failed(std::format("{}{}", check.loss_cause, run.was_killed() ? " It also ran past the deadline." : ""),
                     check.loss_remedy);
}

/// Applies the criteria that all checks share to `check_result`, which the check's own function returned.
run_result evaluate_run(const check_definition& check, run_result check_result, const drill_options& options,
                        const run_record& run, const service_baseline& baseline) {
  if (check_result.has_failed()) return check_result;
  const auto is_lost_before_kill = [&](const request_record& request) {
    return request.is_lost() && (!run.was_killed() || request.end_time < run.end_time);
  };
  if (std::ranges::any_of(run.requests, is_lost_before_kill)) return explain_loss(check, run, baseline);
  if (run.was_killed()) {
    return make_failed(
        std::format("The clients kept the service running past the deadline of {}.", to_text(options.deadline)),
        "Once the stop has begun, close the listener, end every stream, and close each connection after its "
        "current response. If the service only needs more time, raise --deadline.");
  }
  const bool has_unexpected_exit = run.exit_status && baseline.run.exit_status &&
                                   run.exit_status != baseline.run.exit_status &&
                                   run.exit_status->to_exit_code() != options.expected_exit_code.value_or(0);
  if (has_unexpected_exit && !check.may_cut_work) {
    return make_failed(std::format("The service {}, though with no client it {}.", run.exit_status->to_text(),
                                   baseline.run.exit_status->to_text()),
                       "An error occurred during the drain; see the service's output in the HTML or JSON report.");
  }
  return check_result;
}

/// Returns a key that is greater for a worse run. A pass outranks a run that was not exercised.
auto get_severity(const run_result& result, const run_record& run) {
  return std::tuple{result.has_failed(), run.count_requests().lost, result.has_passed()};
}

void add_run(check_report& report, run_result result, run_record run) {
  ++report.run_count;
  report.requests += run.count_requests();
  for (const request_record& request : run.requests) {
    if (request.is_lost()) ++report.losses_by_reason[request.reason];
  }
  if (!report.worst_run || get_severity(result, run) > get_severity(report.result, *report.worst_run)) {
    report.result = std::move(result);
    report.worst_run = std::move(run);
  }
}

class check_runner {
 public:
  check_runner(const drill_options& options, const os::signal_queue& signals, const progress_callback& on_progress,
               drill_report& report)
      : options_{options}, signals_{signals}, on_progress_{on_progress}, report_{report} {}

  void run_selected_checks() {
    // The exit check provides the baseline, so it runs even if it is not selected.
    check_report exit_report = run_check(exit_check);
    baseline_.run = *exit_report.worst_run;
    if (is_selected(exit_check, options_) || baseline_.run.was_killed()) {
      report_.checks.push_back(std::move(exit_report));
    }
    const std::optional<check_report> in_flight_report = investigate_signal_exit();
    for (const check_definition* check : get_all_checks()) {
      if (check == &exit_check || !is_applicable(*check)) continue;
      const bool has_run = check == &in_flight_check && in_flight_report;
      report_.checks.push_back(has_run ? *in_flight_report : run_check(*check));
    }
  }

 private:
  [[nodiscard]] bool is_applicable(const check_definition& check) const {
    return is_selected(check, options_) &&
           (!check.requires_wrapper || baseline_.run.has_wrapper || !options_.only_checks.empty());
  }

  /// Uvicorn, Puma and the JVM drain, and then exit with the same code as a process with no handler. For that code,
  /// this runs the in-flight check to tell them apart, revises the exit check's result, and returns the in-flight
  /// report.
  std::optional<check_report> investigate_signal_exit() {
    baseline_.accepts_signal_exit_code = options_.expected_exit_code == 128 + options_.stop_signal;
    if (!baseline_.run.has_signal_exit_code() || baseline_.accepts_signal_exit_code ||
        std::ranges::contains(options_.skipped_checks, in_flight_check.name)) {
      return std::nullopt;
    }
    check_report in_flight_report = run_check(in_flight_check);
    baseline_.accepts_signal_exit_code = in_flight_report.result.has_passed();
    if (!report_.checks.empty()) {
      run_result& exit_result = report_.checks.front().result;
      exit_result = evaluate_signal_exit(options_, baseline_.run, in_flight_report.result.status);
      if (exit_result.has_passed()) report_.add_note(exit_result.detail);
    }
    return in_flight_report;
  }

  check_report run_check(const check_definition& check) {
    check_report totals{.name = check.name, .description = check.description};
    if (!check.has_required_option(options_)) {
      totals.result = make_not_exercised(std::format("Give {}.", check.required_option));
    } else if (baseline_.run.was_killed()) {
      totals.result = make_not_exercised(
          std::format("The service does not stop on {}.", os::get_signal_name(options_.stop_signal)));
    } else {
      const int run_count = check.depends_on_race ? options_.repeat_count : 1;
      for (int run_number = 1; run_number <= run_count; ++run_number) {
        on_progress_(check, run_number, run_count);
        const bool should_repeat = run_trial(check, totals);
        if (!should_repeat) break;
      }
    }
    return totals;
  }

  /// Adds one run to `totals`. Returns false if the check was not exercised or the service missed the deadline.
  bool run_trial(const check_definition& check, check_report& totals) {
    trial current_trial{options_, signals_, report_};
    run_result result = check.run(current_trial, baseline_.run);
    run_record run = current_trial.finish_run();
    report_.startup_response_count += run.startup_response_count;
    const bool should_repeat = result.was_exercised() && !run.was_killed();
    result = evaluate_run(check, std::move(result), options_, run, baseline_);
    add_run(totals, std::move(result), std::move(run));
    return should_repeat;
  }

  const drill_options& options_;
  const os::signal_queue& signals_;
  const progress_callback& on_progress_;
  drill_report& report_;
  service_baseline baseline_;
};

}  // namespace

drill_report run_checks(const drill_options& options, const os::signal_queue& signals,
                        const progress_callback& on_progress) {
  drill_report report;
  try {
    check_runner{options, signals, on_progress, report}.run_selected_checks();
  } catch (const std::runtime_error& error) {
    report.error = error.what();
    return report;
  }
  report.last_output.clear();
  if (report.count_checks(check_status::failed) > 0) return report;

  const bool requires_all_checks = !options.only_checks.empty() || report.count_checks(check_status::passed) == 0;
  for (const check_report& check : report.checks) {
    if (requires_all_checks && !check.result.was_exercised()) {
      report.error = std::format("the check {} was selected, but could not be exercised", check.name);
    }
  }
  return report;
}

}  // namespace lastcall::drill
