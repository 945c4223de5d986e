#include "drill/service_under_test.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <format>
#include <ranges>
#include <stdexcept>

#include "drill/service_command.hpp"

namespace lastcall::drill {
namespace {

/// Returns `process` and its ancestors among `processes`, ending with the drill's own child.
std::vector<os::process_entry> list_ancestry(const std::vector<os::process_entry>& processes,
                                             const os::process_entry& process) {
  std::vector ancestry{process};
  for (const os::process_entry& candidate : processes | std::views::reverse) {
    if (candidate.id == ancestry.back().parent) ancestry.push_back(candidate);
  }
  return ancestry;
}

/// Returns the ancestry of the first of `processes` that listens on `port`, or an empty list.
std::vector<os::process_entry> list_listener_ancestry(const std::vector<os::process_entry>& processes,
                                                      std::uint16_t port) {
  for (const os::listening_socket& entry : os::list_listening_sockets(processes)) {
    if (entry.local_address.port() == port) return list_ancestry(processes, entry.owner);
  }
  return {};
}

/// Returns the nearest wrapper in `ancestry` and its child, which can be a master process whose workers listen.
std::optional<wrapped_process> find_nearest_wrapper(const std::vector<os::process_entry>& ancestry) {
  const auto wrapper = std::ranges::find_if(ancestry | std::views::drop(1), os::is_wrapper);
  if (wrapper == ancestry.end()) return std::nullopt;
  // npm runs a script through sh. The report names the outermost wrapper of such a chain, which the user started.
  const auto outermost = std::prev(std::ranges::find_if_not(wrapper, ancestry.end(), os::is_wrapper));
  return wrapped_process{.service = *std::prev(wrapper), .wrapper = *outermost};
}

std::string format_wrapper_note(signal_target target, std::string_view service_name, std::string_view command_name) {
  if (target == signal_target::service) {
    return std::format(
        "The drill signals {:?}, not its wrapper {:?}. Docker and Kubernetes signal only the command; "
        "--signal-to command tests that.",
        service_name, command_name);
  }
  return std::format(
      "The drill signals {:?}, which may not forward signals to {:?}. Start the service directly, or with exec.",
      command_name, service_name);
}

}  // namespace

bool has_thread_in_state(pid_t process, std::string_view states) {
  return os::get_thread_states(process).find_first_of(states) != std::string::npos;
}

service_under_test::service_under_test(const drill_options& options, std::uint16_t port,
                                       const os::signal_queue& signals, boost::asio::io_context& io,
                                       std::deque<output_line>& output)
    : signal_to_{options.signal_to},
      port_{port},
      signals_{signals},
      signal_descriptor_{
          io, os::check_syscall(::fcntl(signals.get(), F_DUPFD_CLOEXEC, 0), "cannot duplicate the signalfd")},
      output_{io, output} {
  const os::descriptor output_pipe = output_.take_write_end();
  const os::address endpoint = os::address::parse("127.0.0.1", port).value();
  const os::command command{.arguments = expand_service_command(options.command, endpoint),
                            .variables = {{"HOST", endpoint.host()}, {"PORT", std::to_string(port)}},
                            .output = output_pipe.get(),
                            .keep_group = true};
  command_pid_ = children_.start(command, [this](os::exit_status status) { command_exit_status_ = status; });
  service_pid_ = command_pid_;
  start_signal_wait();
}

service_under_test::~service_under_test() {
  os::kill_descendants();
  output_.read_available();
}

void service_under_test::start_signal_wait() {
  signal_descriptor_.async_wait(boost::asio::posix::descriptor_base::wait_read,
                                [this](const boost::system::error_code& error) {
                                  if (error) return;
                                  process_signals();
                                  start_signal_wait();
                                });
}

void service_under_test::process_signals() {
  while (const auto signal_number = signals_.try_read()) {
    if (*signal_number != SIGCHLD) throw std::runtime_error{"interrupted by " + os::get_signal_name(*signal_number)};
  }
  if (!has_exited()) last_sigchld_time_ = clock::now();
  children_.reap([this](pid_t orphan, os::exit_status status) {
    if (orphan == service_pid_) service_exit_status_ = status;
  });
}

void service_under_test::scan_processes() {
  processes_ = os::list_descendants();
  const bool is_command_only_process = processes_.size() == 1 && !has_command_exited();
  if (is_command_only_process) return;
  const auto ancestry = list_listener_ancestry(processes_, port_);
  if (ancestry.empty()) return;
  const auto wrapped = find_nearest_wrapper(ancestry);
  const os::process_entry& master = wrapped ? wrapped->service : ancestry.back();
  const os::process_entry& service = signal_to_ == signal_target::group ? ancestry.front() : master;
  if (signal_to_ != signal_target::command || has_command_exited()) service_pid_ = service.id;
  if (wrapped && signal_to_ != signal_target::group) {
    wrapper_note_ = format_wrapper_note(signal_to_, os::get_program_name(service), ancestry.back().name);
  }
}

std::optional<wrapped_process> service_under_test::find_wrapped_process() const {
  if (processes_.size() < 2) return std::nullopt;
  const auto ancestry = list_listener_ancestry(processes_, port_);
  if (ancestry.empty()) return std::nullopt;
  if (auto wrapped = find_nearest_wrapper(ancestry)) return wrapped;
  if (os::get_program_name(ancestry.front()) != "lastcall") return std::nullopt;
  // The supervisor owns the public port, so the app is the descendant that listens on any port.
  for (const os::listening_socket& entry : os::list_listening_sockets(processes_)) {
    if (auto wrapped = find_nearest_wrapper(list_ancestry(processes_, entry.owner))) return wrapped;
  }
  return std::nullopt;
}

void service_under_test::send_signal(int signal_number, signal_target target) const {
  if (has_exited()) return;
  const pid_t process = target == signal_target::command && !has_command_exited() ? command_pid_ : service_pid_;
  const int result = ::kill(target == signal_target::group ? -command_pid_ : process, signal_number);
  if (result != 0 && errno == EPERM) {
    os::check_syscall(result,
                      std::format("process {} is still running, because the drill cannot signal it", service_pid_));
  }
}

void service_under_test::signal_all_processes(int signal_number) const noexcept {
  for (const os::process_entry& process : processes_) ::kill(process.id, signal_number);
}

bool service_under_test::is_listening() const {
  return !list_listener_ancestry(os::list_descendants(), port_).empty();
}

bool service_under_test::has_any_thread_in_state(std::string_view states) const {
  return std::ranges::any_of(
      processes_, [states](const os::process_entry& process) { return has_thread_in_state(process.id, states); });
}

std::optional<os::exit_status> service_under_test::get_exit_status() const {
  if (!has_command_exited() || service_pid_ == command_pid_) return command_exit_status_;
  if (service_exit_status_) return service_exit_status_;
  // If the service no longer exists, a wrapper has reaped it, and only the command's exit status is available.
  const bool is_service_running = ::kill(service_pid_, 0) == 0;
  return is_service_running ? std::nullopt : command_exit_status_;
}

}  // namespace lastcall::drill
