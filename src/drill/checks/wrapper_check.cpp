// The check that a wrapper, such as npm or a shell, lets the service's signal handler finish.

#include <csignal>
#include <format>

#include "drill/checks/checks.hpp"
#include "drill/trial.hpp"

namespace lastcall::drill {
namespace {

/// How much longer than a stop with no client the simulated handler takes.
constexpr duration simulated_handler_time = 500ms;

constexpr std::string_view wrapper_remedy =
    "Start the service directly, or with exec, or run the command behind lastcall run --proxy, which waits for "
    "every process.";

/// Suspends the service with SIGSTOP, which simulates a slow handler in any service, however fast its own is.
run_result run_wrapper_check(trial& current_trial, const run_record& baseline) {
  const drill_options& options = current_trial.get_options();
  const service_under_test& service = current_trial.get_service();
  const auto wrapped = service.find_wrapped_process();
  if (!wrapped) return make_not_exercised("No shell or launcher runs the service.");
  const pid_t service_pid = wrapped->service.id;
  const std::string process_names =
      std::format("{:?}, behind {:?},", os::get_program_name(wrapped->service), wrapped->wrapper.name);
  const auto was_killed = [service_pid] { return !has_thread_in_state(service_pid, thread_states::alive); };
  // A platform that signals the process group also waits for all of its members.
  const bool signals_group = options.signal_to == signal_target::group;
  const auto is_interrupted = [&] { return was_killed() || (!signals_group && service.has_command_exited()); };

  ::kill(service_pid, SIGSTOP);
  current_trial.poll_until([&] { return !has_thread_in_state(service_pid, thread_states::not_stopped); }, 2ms, 2s);
  current_trial.send_signal(options.stop_signal, signals_group ? signal_target::group : signal_target::command);
  const duration suspension_time = baseline.get_stop_duration() + simulated_handler_time;
  const bool was_interrupted = current_trial.poll_until(is_interrupted, 10ms, suspension_time);
  if (was_killed()) {
    return make_failed(std::format("{} was killed before its handler could finish.", process_names), wrapper_remedy);
  }
  ::kill(service_pid, SIGCONT);
  if (was_interrupted) {
    return make_failed(std::format("The command exited while {} was still running. Docker and Kubernetes then kill it, "
                                   "before its handler has finished.",
                                   process_names),
                       wrapper_remedy);
  }

  current_trial.wait_for_exit(suspension_time + options.deadline);
  if (current_trial.get_record().exit_status) {
    return make_passed(std::format("{} finished a handler of {}.", process_names, to_text(suspension_time)));
  }
  return make_failed(std::format("{} was still running at the deadline: the wrapper does not forward {}.",
                                 process_names, os::get_signal_name(options.stop_signal)),
                     wrapper_remedy);
}

}  // namespace

const check_definition wrapper_check{
    .name = "wrapper",
    .description = "A signal handler behind a shell or a launcher runs to completion",
    .run = run_wrapper_check,
    .may_cut_work = true,
    .requires_wrapper = true,
};

}  // namespace lastcall::drill
