#include "drill/drill.hpp"

#include <poll.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <format>
#include <fstream>
#include <optional>
#include <print>

#include "drill/report/report_format.hpp"
#include "drill/runner.hpp"

namespace lastcall::drill {
namespace {

constexpr std::string_view erase_line_code = "\r\x1b[K";

bool supports_escape_codes(int descriptor) {
  const char* terminal_type = std::getenv("TERM");  // NOLINT(concurrency-mt-unsafe)
  return ::isatty(descriptor) == 1 && terminal_type != nullptr && std::string_view{terminal_type} != "dumb";
}

bool has_json_file(const drill_options& options) {
  return options.json_path && *options.json_path != standard_output_path;
}

void write_file(const std::string& path, std::string_view text) {
  std::ofstream file{path};
  file << text << std::flush;
  if (!file) os::check_syscall(-1, std::format("cannot write {:?}", path));
}

/// Forwards each signal to `worker` until it exits, and returns the drill's exit code.
int wait_for_worker(pid_t worker, const os::signal_queue& signals) {
  std::optional<int> exit_code;
  while (!exit_code) {
    pollfd signal_input{.fd = signals.get(), .events = POLLIN};
    ::poll(&signal_input, 1, -1);
    const auto signal_number = signals.try_read();
    if (signal_number && *signal_number != SIGCHLD) ::kill(worker, *signal_number);
    os::children{}.reap([&](pid_t process, os::exit_status status) {
      if (process == worker) exit_code = std::min(status.to_exit_code(), error_exit_code);
    });
  }
  return *exit_code;
}

/// Makes the forked worker a subreaper that receives SIGTERM when its parent dies.
void configure_worker() {
  ::setsid();  // Otherwise SIGKILL to the process group would end both processes.
  ::prctl(PR_SET_PDEATHSIG, SIGTERM);
  ::prctl(PR_SET_CHILD_SUBREAPER, 1);
}

drill_report run_checks_with_progress(const drill_options& options, const os::signal_queue& signals) {
  std::println(stderr, "Drilling {}\n{}", sanitize_text(format_command(options)), format_conditions(options));
  const bool overwrites_line = supports_escape_codes(STDERR_FILENO);
  const auto print_progress = [overwrites_line](const check_definition& check, int run_number, int run_count) {
    if (overwrites_line) {
      std::print(stderr, "{}Checking {}{}", erase_line_code, check.name,
                 run_count > 1 ? std::format(", run {} of {}", run_number, run_count) : "");
    } else if (run_number == 1) {
      std::println(stderr, "Checking {}", check.name);
    }
  };
  drill_report report = run_checks(options, signals, print_progress);
  if (overwrites_line) std::print(stderr, "{}", erase_line_code);
  return report;
}

void write_reports(const drill_options& options, const drill_report& report) {
  if (options.json_path == standard_output_path) {
    std::print("{}", format_json(options, report));
  } else if (!report.checks.empty()) {
    const bool allows_color = std::getenv("NO_COLOR") == nullptr;  // NOLINT(concurrency-mt-unsafe)
    std::print("{}", format_table(report, allows_color && supports_escape_codes(STDOUT_FILENO)));
  }
  os::check_syscall(std::fflush(stdout), "cannot write the results");
  if (has_json_file(options)) write_file(*options.json_path, format_json(options, report));
  if (options.html_path) write_file(*options.html_path, format_html(options, report));
  if (!report.error) return;
  std::println(stderr, "lastcall drill: {}", sanitize_text(*report.error));
  if (!report.last_output.empty()) std::println(stderr, "The service's last output:");
  for (const output_line& line : report.last_output) std::println(stderr, "  {}", sanitize_text(line.text));
}

}  // namespace

int run_drill(const drill_options& options) {
  // Truncating the files now reports a bad path before the checks run, and leaves no stale report if the drill dies.
  if (has_json_file(options)) write_file(*options.json_path, "");
  if (options.html_path) write_file(*options.html_path, "");

  // The checks run in a worker process. If this process is killed, even by SIGKILL, the worker survives to kill the
  // processes that have left the service's process group.
  const os::signal_queue signals{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
  const pid_t parent = ::getpid();
  const pid_t worker = os::check_syscall(::fork(), "cannot fork");
  if (worker != 0) return wait_for_worker(worker, signals);
  configure_worker();
  const bool has_parent_died = ::getppid() != parent;
  if (has_parent_died) return error_exit_code;

  const drill_report report = run_checks_with_progress(options, signals);
  write_reports(options, report);
  return report.get_exit_code();
}

}  // namespace lastcall::drill
