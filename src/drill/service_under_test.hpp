#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include "drill/options.hpp"
#include "drill/output_capture.hpp"
#include "drill/record.hpp"
#include "os/process/process_table.hpp"
#include "os/signals/signal_queue.hpp"

namespace lastcall::drill {

/// Sets of the thread states in /proc, for `has_thread_in_state`.
namespace thread_states {
inline constexpr std::string_view busy = "RD";
inline constexpr std::string_view not_stopped = "RSD";
inline constexpr std::string_view alive = "RSDTt";
}  // namespace thread_states

/// Returns true if a thread of `process` is in one of `states`.
bool has_thread_in_state(pid_t process, std::string_view states);

struct wrapped_process {
  os::process_entry service;
  os::process_entry wrapper;  ///< The shell or launcher that runs `service`.
};

/// The processes of the service, from the start of the command until all have been killed.
/// It treats every descendant of this process as part of the service, so only one instance may exist at a time.
class service_under_test {
 public:
  /// Starts `options.command`, and stores the tail of its output in `output`. If `signals` receives any signal other
  /// than SIGCHLD, the call that runs `io` throws `std::runtime_error`.
  service_under_test(const drill_options& options, std::uint16_t port, const os::signal_queue& signals,
                     boost::asio::io_context& io, std::deque<output_line>& output);
  service_under_test(const service_under_test&) = delete;
  service_under_test& operator=(const service_under_test&) = delete;
  /// Kills the remaining processes.
  ~service_under_test();

  /// Lists the processes, and selects the one to signal. Call it once the service listens, and after a restart.
  void scan_processes();
  /// Returns a note for the report if `scan_processes` found a wrapper between the command and the service.
  [[nodiscard]] const std::optional<std::string>& get_wrapper_note() const noexcept { return wrapper_note_; }
  /// Returns the service, or the app under `lastcall run`, if a wrapper runs it. Call `scan_processes` first.
  [[nodiscard]] std::optional<wrapped_process> find_wrapped_process() const;

  /// Does nothing after the exit. Throws `std::system_error` on EPERM, as for a service that runs as another user.
  void send_signal(int signal_number, signal_target target) const;
  /// Signals each process that `scan_processes` listed.
  void signal_all_processes(int signal_number) const noexcept;

  /// Returns true if any descendant has a listening socket on the service's port.
  [[nodiscard]] bool is_listening() const;
  /// Returns true if a thread of any process that `scan_processes` listed is in one of `states`.
  [[nodiscard]] bool has_any_thread_in_state(std::string_view states) const;
  /// Returns nullopt until both the command and the service that it runs have exited.
  [[nodiscard]] std::optional<os::exit_status> get_exit_status() const;
  [[nodiscard]] bool has_exited() const { return get_exit_status().has_value(); }
  [[nodiscard]] bool has_command_exited() const noexcept { return command_exit_status_.has_value(); }
  /// Returns the time of the SIGCHLD that completed the exit. Requires `has_exited()`.
  [[nodiscard]] time_point get_exit_time() const noexcept { return last_sigchld_time_; }

 private:
  void start_signal_wait();
  void process_signals();

  signal_target signal_to_;
  std::uint16_t port_;
  const os::signal_queue& signals_;
  boost::asio::posix::stream_descriptor signal_descriptor_;  ///< A duplicate of the descriptor of `signals_`.
  output_capture output_;
  os::children children_;
  std::vector<os::process_entry> processes_;
  pid_t command_pid_ = 0;
  pid_t service_pid_ = 0;
  std::optional<os::exit_status> command_exit_status_;
  std::optional<os::exit_status> service_exit_status_;  ///< Set only if the service was reaped as an orphan.
  time_point last_sigchld_time_;
  std::optional<std::string> wrapper_note_;
};

}  // namespace lastcall::drill
