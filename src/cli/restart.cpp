// `lastcall restart`.

#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <exception>
#include <future>
#include <memory>
#include <print>
#include <string>

#include "cli/control_subcommand.hpp"
#include "supervisor/control/status_text.hpp"

namespace lastcall::cli {
namespace {

constexpr subcommand_info restart_info{
    .name = "restart",
    .summary = "Have lastcall run replace its program, and wait for the result",
    .footer = R"(It returns when the new process has taken over and the old one has stopped accepting.
With a --rollback-window on lastcall run, it also waits for that window, and shows progress on a terminal.
The exit code is then 0, and 1 if the restart failed or was rolled back.

Example:
  install build/server /srv/app/server && lastcall restart --port 8080
)",
};

constexpr duration progress_interval = std::chrono::milliseconds{250};
/// It fits a terminal of 80 columns. A line that wraps could not be erased.
constexpr std::size_t max_progress_length = 79;

/// Returns an empty string on any failure, because the restart's own result reports a supervisor that has ended.
std::string query_restart_progress(const os::address& address) try {
  return get_restart_progress(
      send_control_command(address, control_command::status, clock::now() + progress_interval).message);
} catch (const std::exception&) {
  return "";
}

/// Requests a restart, and keeps one line of standard error updated until its result arrives.
restart_result request_restart_with_progress(const os::address& address, restart_completion completion) {
  constexpr std::string_view erase_line = "\r\x1b[K";
  std::future<restart_result> result = std::async(std::launch::async, request_restart, address, completion);
  std::string shown;
  while (result.wait_for(progress_interval) != std::future_status::ready) {
    const std::string progress = query_restart_progress(address).substr(0, max_progress_length);
    if (progress != shown) std::print(stderr, "{}{}", erase_line, progress);
    shown = progress;
  }
  if (!shown.empty()) std::print(stderr, "{}", erase_line);
  return result.get();
}

class restart_command final : public control_subcommand {
 public:
  restart_command() : control_subcommand{restart_info} {}

  int run() override {
    const bool shows_progress = ::isatty(STDERR_FILENO) == 1 && get_setting_source().get_variable("TERM") != "dumb";
    const os::address address = get_control_address();
    std::println("{}", get_message_or_throw(shows_progress ? request_restart_with_progress(address, completion_)
                                                           : request_restart(address, completion_)));
    return 0;
  }

 private:
  void read_own_settings(detail::setting_source& source) override {
    const auto waits_for_exit =
        source.read<bool>("WAIT", "Also wait until the old process has exited, and fail if it cut anything", "false",
                          {.prefixed_only = true});
    if (waits_for_exit == true) completion_ = restart_completion::old_exited;
  }

  restart_completion completion_ = restart_completion::old_stopped_accepting;
};

}  // namespace

std::unique_ptr<subcommand> make_restart_command() {
  return std::make_unique<restart_command>();
}

}  // namespace lastcall::cli
