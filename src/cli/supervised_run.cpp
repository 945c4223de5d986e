// Connects a supervisor to the signals, the control socket, the log and the service manager.

#include "cli/supervised_run.hpp"

#include <sys/prctl.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <format>
#include <future>
#include <memory>
#include <utility>
#include <vector>

#include <lastcall/os/crash.hpp>

#include "os/limits/allocator.hpp"
#include "os/log/log_line.hpp"
#include "os/log/termination_log.hpp"
#include "os/process/process_table.hpp"
#include "os/signals/signal_policy.hpp"
#include "os/signals/signal_queue.hpp"
#include "proxy/app/proxy_launcher.hpp"
#include "supervisor/control.hpp"
#include "supervisor/control/status_json.hpp"
#include "supervisor/control/status_publisher.hpp"
#include "supervisor/socket_launcher.hpp"
#include "supervisor/supervisor.hpp"

namespace lastcall::cli {
namespace {

/// The time allowed for flushing the last log record, even if the deadline has passed.
constexpr duration min_flush_time = std::chrono::milliseconds{50};

/// The state that both launchers share.
struct run_context {
  const run_settings& options;
  const os::signal_queue& signals;
  os::service_manager& manager;
  bool has_admin_port = false;
  std::shared_ptr<std::atomic<generation>> current_generation;
  log_sink log;
  std::vector<result_handler> stop_clients;  ///< Each `lastcall stop` that waits for the exit code.
  time_point deadline = never;               ///< The deadline of the stop, or `never` until the stop begins.
  thread_scheduler time;
  os::children processes;
};

std::vector<int> list_supervisor_signals() {
  std::vector<int> numbers = os::list_ignorable_signals();
  numbers.insert(numbers.end(), {SIGCHLD, SIGHUP, SIGINT, SIGTERM});
  if (os::is_signal_unclaimed(SIGQUIT)) numbers.push_back(SIGQUIT);
  return numbers;
}

/// Returns a sink that adds this process's pid and `current_generation` to a record that names no other. The access
/// log is left unchanged.
log_sink with_supervisor_fields(log_sink sink, std::shared_ptr<const std::atomic<generation>> current_generation) {
  return [destination = std::move(sink), current = std::move(current_generation)](log_record record) {
    log_fields& fields = record.fields;
    if (record.message != "request") {
      auto pid_field = std::ranges::find(fields, "pid", &log_field::key);
      if (pid_field == fields.end()) pid_field = fields.emplace(fields.end(), "pid", ::getpid());
      if (!std::ranges::contains(fields, "generation", &log_field::key)) {
        fields.emplace(pid_field, "generation", current->load());
      }
    }
    destination(std::move(record));
  };
}

void handle_control_command(run_context& run, supervisor& controller, control_command command,
                            result_handler on_result) {
  switch (command) {
    case control_command::rollback:
      return controller.roll_back(std::move(on_result));
    case control_command::status:
      return on_result({.succeeded = true, .message = format_status_json(controller.get_status())});
    case control_command::stop:
      run.stop_clients.push_back(std::move(on_result));
      return controller.stop();
  }
}

/// Makes `request` report its result to the service manager too. After RELOADING=1, systemd needs READY=1 and takes
/// that for success, so both are sent only once the restart has succeeded.
restart_request report_to_manager(run_context& run, restart_request request) {
  const auto requested_at = clock::now().time_since_epoch() / std::chrono::microseconds{1};
  request.on_result = [&run, requested_at, next = std::move(request.on_result)](const restart_result& result) mutable {
    if (run.deadline == never && result.succeeded) {
      run.manager.notify_with_retry(run.time, std::format("RELOADING=1\nMONOTONIC_USEC={}\nSTATUS=", requested_at));
      run.manager.notify_with_retry(run.time, "READY=1");
    } else if (run.deadline == never) {
      run.manager.notify_with_retry(
          run.time, "STATUS=The restart failed: " + result.message.substr(0, result.message.find('\n')));
    }
    next(result);
  };
  return request;
}

/// Supervises `programs` until the last generation has exited, and then halts the scheduler.
supervisor_report supervise(run_context& run, launcher& programs, const os::address& service) {
  os::service_manager& manager = run.manager;
  scheduler& time = run.time;
  std::promise<supervisor_report> promise;
  std::future<supervisor_report> result = promise.get_future();
  std::optional<status_publisher> publisher;
  const auto resolve_program = [&options = run.options] {
    return options.policy.pins_releases() ? pin_program(options.program) : options.program;
  };
  supervisor controller{
      run.options.policy,
      time,
      programs,
      {.log = run.log,
       .on_first_ready = [&] { manager.notify_with_retry(time, "READY=1"); },
       .on_stopping =
           [&] {
             run.deadline = add_saturating(time.now(), run.options.policy.grace);
             manager.notify_with_retry(time, "STOPPING=1");
           },
       .on_deadline =
           [&](duration time_left) { manager.notify_with_retry(time, os::format_timeout_extension(time_left)); },
       .on_change =
           [&] {
             *run.current_generation = controller.get_current_generation();
             if (publisher) publisher->schedule_update();
           },
       .on_end = [&](supervisor_report summary) { promise.set_value(std::move(summary)); }},
      {.resolve_program = resolve_program, .measure_memory = os::measure_session_memory}};

  const auto restart = [&](restart_request request) { controller.restart(report_to_manager(run, std::move(request))); };
  os::ignored_signal_log ignored_signals{run.log};
  const auto on_signal = [&](int number) {
    switch (number) {
      case SIGCHLD:
        return run.processes.reap();
      case SIGHUP:
        return restart({});
      case SIGTERM:
      case SIGQUIT:
        return controller.stop();
      case SIGINT:
        return controller.interrupt();
      default:
        return ignored_signals.record(number);
    }
  };
  // Halt the scheduler on every exit path, so that no posted action outlives the local variables that it uses.
  const std::unique_ptr<scheduler, decltype([](scheduler* running) { running->halt(); })> halt_guard{&time};
  const os::address control_address = run.options.control.value_or(get_default_control_address(service));
  if (run.has_admin_port) publisher.emplace(controller, programs, time);
  const control_server control{control_address,
                               [&](restart_request request) {
                                 time.post([&, posted = std::move(request)] mutable { restart(std::move(posted)); });
                               },
                               [&](control_command command, result_handler on_result) {
                                 time.post([&, command, posted = std::move(on_result)] mutable {
                                   handle_control_command(run, controller, command, std::move(posted));
                                 });
                               }};
  const os::input_thread signal_reader{run.signals.get(), [&] {
                                         if (const auto number = run.signals.try_read()) {
                                           time.post([&, posted = *number] { on_signal(posted); });
                                         }
                                       }};

  run.log({.message = "supervising",
           .fields = {{"address", service.to_text()}, {"control", control_address.to_text()}, {"pid", ::getpid()}}});
  manager.send_heartbeats(time, [] { return duration::zero(); });
  time.post([&] { controller.start(); });
  return result.get();
}

supervisor_report run_with_sockets(run_context& run, listeners sockets) {
  const os::address service = sockets.main->get_address();
  socket_launcher programs{run.options, std::move(sockets), run.processes, run.time, run.log};
  return supervise(run, programs, service);
}

supervisor_report run_with_proxy(run_context& run, listeners sockets) {
  // An app that outlives its wrapper becomes a child of this process, which then gets its exit status.
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
  os::tune_allocator();
  const os::address service = sockets.main->get_address();
  lastcall::proxy::proxy_launcher programs{run.options,
                                           run.options.service,
                                           run.options.proxy.value(),
                                           run.options.probe,
                                           std::move(sockets),
                                           run.processes,
                                           run.time,
                                           run.log};
  supervisor_report result = supervise(run, programs, service);
  const report proxy_report = programs.wait();
  os::append_to_termination_log(run.options.service.termination_log.value(), proxy_report.to_log());
  if (result.exit_code == 0 && proxy_report.exit_code() != 0) {
    result.exit_code = proxy_report.exit_code();
    result.failure = "the proxy did not drain cleanly";
  }
  return result;
}

}  // namespace

int run_supervised(const run_settings& options, const os::service_manager::variable_reader& get_variable) {
  const os::signal_queue signals{list_supervisor_signals()};
  os::log_crashes(options.service.log_format);
  os::service_manager manager{get_variable};
  listeners sockets = open_listeners(options.service, manager);
  os::log_writer writer{STDERR_FILENO, options.service.log_format};
  const auto current_generation = std::make_shared<std::atomic<generation>>(1);
  run_context run{
      .options = options,
      .signals = signals,
      .manager = manager,
      .has_admin_port = static_cast<bool>(sockets.admin),
      .current_generation = current_generation,
      .log = os::filter_by_level(options.service.log_level, with_supervisor_fields(writer.sink(), current_generation))};
  const supervisor_report result = (options.proxy ? run_with_proxy : run_with_sockets)(run, std::move(sockets));
  run.log(result.to_log());
  if (result.exit_code != 0) os::append_to_termination_log(options.service.termination_log.value(), result.to_log());
  writer.flush(std::max(run.deadline, clock::now() + min_flush_time));
  for (result_handler& on_result : run.stop_clients) {
    on_result({.succeeded = true, .message = std::format("{} {}", result.exit_code, result.failure)});
  }
  return result.exit_code;
}

}  // namespace lastcall::cli
