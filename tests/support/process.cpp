#include "support/process.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <cstdlib>
#include <format>
#include <fstream>
#include <sstream>
#include <system_error>

#include "os/descriptor.hpp"
#include "os/net/port_reservation.hpp"

namespace lastcall::testing {
namespace {

/// Returns the null-terminated array that `posix_spawn` takes. It points into `strings`.
std::vector<char*> make_pointer_array(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

std::string join_strings(const std::vector<std::string>& strings, char separator) {
  std::string joined;
  for (const std::string& text : strings) joined += text + separator;
  if (!joined.empty()) joined.pop_back();
  return joined;
}

void read_lines(const os::descriptor& source, event_log& lines) {
  std::string partial_line;
  std::array<char, 4096> buffer{};
  for (ssize_t byte_count = 0; (byte_count = ::read(source.get(), buffer.data(), buffer.size())) > 0;) {
    partial_line.append(buffer.data(), byte_count);
    for (std::size_t end = 0; (end = partial_line.find('\n')) != std::string::npos; partial_line.erase(0, end + 1)) {
      lines.add(partial_line.substr(0, end));
    }
  }
  if (!partial_line.empty()) lines.add(partial_line);
}

}  // namespace

std::string get_program_path(const std::string& name) {
  return std::filesystem::read_symlink("/proc/self/exe").replace_filename(name);
}

process::process(std::vector<std::string> command, std::vector<std::string> variables, int output_descriptor)
    : command_line_{join_strings(command, ' ')} {
  std::array<int, 2> pipe_ends{};
  os::check_syscall(::pipe2(pipe_ends.data(), O_CLOEXEC), "pipe");
  os::descriptor read_end{pipe_ends[0]};
  const os::descriptor write_end{pipe_ends[1]};
  for (const char* name : {"PATH", "UBSAN_OPTIONS"}) {
    const char* value = std::getenv(name);  // NOLINT(*-mt-unsafe)
    if (value != nullptr) variables.push_back(std::string{name} + '=' + value);
  }
  // By default the sanitizers handle SIGSEGV themselves, and TSan sleeps for one second at exit.
  variables.emplace_back("ASAN_OPTIONS=handle_segv=0");
  variables.emplace_back("TSAN_OPTIONS=halt_on_error=1:handle_segv=0:atexit_sleep_ms=0");

  posix_spawn_file_actions_t file_actions{};
  posix_spawnattr_t attributes{};
  ::posix_spawn_file_actions_init(&file_actions);
  ::posix_spawnattr_init(&attributes);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP);
  ::posix_spawn_file_actions_addopen(&file_actions, 0, "/dev/null", O_RDONLY, 0);
  for (const int stream : {1, 2})
    ::posix_spawn_file_actions_adddup2(&file_actions, output_descriptor < 0 ? write_end.get() : output_descriptor,
                                       stream);
  const int error = ::posix_spawnp(&pid_, command.front().c_str(), &file_actions, &attributes,
                                   make_pointer_array(command).data(), make_pointer_array(variables).data());
  ::posix_spawn_file_actions_destroy(&file_actions);
  if (error != 0) throw std::system_error{error, std::generic_category(), command.front()};
  output_reader_ = std::jthread{[this, source = std::move(read_end)] { read_lines(source, output_); }};
}

process::~process() {
  if (has_exited()) return;
  ::kill(-pid_, SIGKILL);
  ::waitpid(pid_, nullptr, 0);
}

void process::send_signal(int signal_number) const {
  os::check_syscall(::kill(pid_, signal_number), "kill");
}

bool process::has_exited() {
  if (int status = 0; !exit_status_ && ::waitpid(pid_, &status, WNOHANG) == pid_) {
    exit_status_ = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  }
  return exit_status_.has_value();
}

int process::wait(std::source_location caller) {
  if (!poll_until([this] { return has_exited(); })) {
    fail_with_timeout(
        std::format("the exit of process {} (`{}`); its output so far:{}", pid_, command_line_, output_.format_tail()),
        caller);
  }
  return *exit_status_;
}

std::string process::read_all_output(std::source_location caller) {
  wait(caller);
  output_reader_ = {};
  return join_strings(output_.get_lines(), '\n');
}

std::uint16_t process::wait_until_ready(std::source_location caller) const {
  output_.wait_for_line("\"ready\"", 1, caller);
  const std::string line = output_.wait_for_line("\"listening\"", 1, caller);
  const std::string url = line.substr(0, line.find('"', line.find("://")));
  return static_cast<std::uint16_t>(std::stoi(url.substr(url.rfind(':') + 1)));
}

process_status::process_status(pid_t pid) {
  // The fields follow the command name, which is in parentheses and may itself contain any character.
  const std::string line = read_file(std::format("/proc/{}/stat", pid));
  std::istringstream{line.substr(line.rfind(')') + 1)} >> state >> parent_pid;
}

temporary_directory::temporary_directory() {
  std::string name = std::filesystem::temp_directory_path() / "lastcall-test-XXXXXX";
  os::check_syscall(::mkdtemp(name.data()) != nullptr ? 0 : -1, "mkdtemp");
  path_ = name;
}

temporary_directory::~temporary_directory() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

std::string read_file(const std::string& path) {
  return (std::ostringstream{} << std::ifstream{path}.rdbuf()).str();
}

std::uint16_t reserve_port() {
  static std::vector<os::port_reservation> reservations;
  return reservations.emplace_back().get_address().port();
}

}  // namespace lastcall::testing
