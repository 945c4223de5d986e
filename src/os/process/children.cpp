#include "os/process/children.hpp"

#include <fcntl.h>
#include <sys/wait.h>

#include <algorithm>
#include <cassert>
#include <charconv>
#include <csignal>
#include <cstring>
#include <format>
#include <ranges>
#include <span>
#include <tuple>

#include "os/limits/capacity.hpp"
#include "os/net/socket_features.hpp"
#include "os/systemd/service_manager.hpp"

namespace lastcall::os {
namespace {

std::vector<char*> make_pointer_array(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

/// Prepares everything that the child needs between `fork` and `exec`, where it must not allocate.
class launch_plan {
 public:
  launch_plan(const command& program, int failure_pipe) : arguments_{program.arguments} {
    // Duplicate each descriptor above the numbers that the passed sockets will get, so that `dup2` overwrites none that
    // is still needed.
    const auto duplicate_above_sockets = [min_number = first_passed_socket +
                                                       static_cast<int>(program.sockets.size())](int number) {
      return descriptor{check_syscall(::fcntl(number, F_DUPFD_CLOEXEC, min_number), "cannot duplicate a descriptor")};
    };
    failure_pipe_ = duplicate_above_sockets(failure_pipe);
    for (const passed_socket& socket : program.sockets) sockets_.push_back(duplicate_above_sockets(socket.number));
    if (program.output >= 0) {
      const descriptor null_device{check_syscall(::open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null")};
      for (const int number : {null_device.get(), program.output, program.output})
        standard_streams_.push_back(duplicate_above_sockets(number));
    }
    if (!program.working_directory.empty()) {
      const descriptor directory{
          check_syscall(::open(program.working_directory.c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC),
                        std::format("cannot enter the working directory {:?}", program.working_directory))};
      directory_ = duplicate_above_sockets(directory.get());
    }
    set_variables(program);
  }

  [[noreturn]] void exec_in_child(std::span<const descriptor> parent_death_pipe) noexcept {
    ::setsid();
    // When one end of a pipe closes, the kernel signals the owner of the other. Only the parent holds them, so the
    // whole group dies with it. PR_SET_PDEATHSIG would miss grandchildren, and fire when the forking thread ends.
    for (const descriptor& end : parent_death_pipe) {
      ::fcntl(end.get(), F_SETOWN, -::getpid());
      ::fcntl(end.get(), F_SETSIG, SIGKILL);
      ::fcntl(end.get(), F_SETFL, O_ASYNC);
    }
    for (int number = STDIN_FILENO; const descriptor& stream : standard_streams_) ::dup2(stream.get(), number++);
    for (int number = first_passed_socket; const descriptor& socket : sockets_) ::dup2(socket.get(), number++);
    for (char* slot : pid_slots_) std::to_chars(slot, slot + pid_slot_size, ::getpid());

    restore_descriptor_limit();
    const struct sigaction default_action{};
    for (int number = 1; number < NSIG; ++number) ::sigaction(number, &default_action, nullptr);
    const sigset_t empty_mask{};
    ::pthread_sigmask(SIG_SETMASK, &empty_mask, nullptr);

    ::environ = variable_list_.data();  // `execvpe` would search the parent's PATH.
    if (!directory_ || ::fchdir(directory_.get()) == 0) ::execvp(argument_list_.front(), argument_list_.data());
    const int error = errno;
    std::ignore = ::write(failure_pipe_.get(), &error, sizeof error);
    ::_exit(127);
  }

 private:
  static constexpr std::size_t pid_slot_size = 12;

  void set_variables(const command& program) {
    constexpr std::array<std::string_view, 7> manager_variables{"LISTEN_FDS",     "LISTEN_FDNAMES", "LISTEN_PID",
                                                                "LISTEN_PIDFDID", "NOTIFY_SOCKET",  "WATCHDOG_USEC",
                                                                "WATCHDOG_PID"};
    for (char** entry = ::environ; *entry != nullptr; ++entry) {
      const std::string name{*entry, std::strcspn(*entry, "=")};
      const bool is_removed =
          std::ranges::contains(manager_variables, name) || std::ranges::contains(program.removed_variables, name);
      if (!is_removed && !program.variables.contains(name)) variables_.emplace_back(*entry);
    }
    for (const auto& [name, value] : program.variables) variables_.push_back(std::format("{}={}", name, value));
    if (!program.sockets.empty()) {
      variables_.push_back(std::format("LISTEN_FDS={}", program.sockets.size()));
      variables_.emplace_back("LISTEN_FDNAMES=")
          .append_range(program.sockets | std::views::transform(&passed_socket::name) | std::views::join_with(':'));
    }
    const std::size_t first_pid_variable = variables_.size();
    if (!program.sockets.empty()) variables_.emplace_back("LISTEN_PID=");
    if (program.variables.contains("WATCHDOG_USEC")) variables_.emplace_back("WATCHDOG_PID=");
    for (std::string& variable : variables_ | std::views::drop(first_pid_variable)) {
      variable.append(pid_slot_size, '\0');
      pid_slots_.push_back(&variable[variable.size() - pid_slot_size]);
    }
    variable_list_ = make_pointer_array(variables_);
  }

  std::vector<std::string> arguments_;
  std::vector<char*> argument_list_ = make_pointer_array(arguments_);
  std::vector<std::string> variables_;
  std::vector<char*> variable_list_;
  std::vector<char*> pid_slots_;
  std::vector<descriptor> standard_streams_;
  std::vector<descriptor> sockets_;
  descriptor directory_;
  descriptor failure_pipe_;
};

}  // namespace

std::array<descriptor, 2> make_pipe() {
  std::array<int, 2> ends{};
  check_syscall(::pipe2(ends.data(), O_CLOEXEC), "cannot create a pipe");
  return {descriptor{ends[0]}, descriptor{ends[1]}};
}

std::string exit_status::to_text() const {
  if (signal == 0) return std::format("exited with code {}", code);
  return "was killed by " + get_signal_name(signal);
}

pid_t children::start(const command& program, exit_handler on_exit) {
  const std::string context = std::format("cannot run {:?}", program.arguments.at(0));
  std::array<descriptor, 2> parent_death_pipe = make_pipe();
  auto [failure_reader, failure_writer] = make_pipe();
  // The ends close in no particular order, so both must signal. gVisor signals a write end even while both are open.
  const auto signalling_ends = std::span{parent_death_pipe}.first(is_kernel_emulated() ? 1 : 2);
  pid_t child = 0;
  {
    launch_plan plan{program, failure_writer.get()};
    child = check_syscall(::fork(), context);
    if (child == 0) plan.exec_in_child(signalling_ends);
  }
  failure_writer = {};
  if (int error = 0; TEMP_FAILURE_RETRY(::read(failure_reader.get(), &error, sizeof error)) > 0) {
    ::waitpid(child, nullptr, 0);
    throw std::system_error{error, std::generic_category(), context};
  }
  process_group& group =
      running_[child] = {.parent_death_pipe = std::move(parent_death_pipe), .on_exit = std::move(on_exit)};
  if (program.keep_group) group.on_empty = [] {};
  return child;
}

pid_t children::start_group(const command& program, exit_handler on_exit, std::move_only_function<void()> on_empty) {
  const pid_t leader = start(program, std::move(on_exit));
  running_.at(leader).on_empty = std::move(on_empty);
  running_.at(leader).reports_members = true;
  return leader;
}

void children::reap(const std::function<void(pid_t, exit_status)>& on_orphan) {
  // WNOWAIT leaves a zombie, whose process group can still be read.
  for (siginfo_t info{}; ::waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0; info = {}) {
    const pid_t process = info.si_pid;
    const auto group = leaderless_.find(::getpgid(process));
    ::waitpid(process, nullptr, 0);
    const exit_status status =
        info.si_code == CLD_EXITED ? exit_status{.code = info.si_status} : exit_status{.signal = info.si_status};
    if (running_.contains(process)) {
      handle_leader_exit(process, status);
    } else if (group != leaderless_.end() && group->second.reports_members) {
      group->second.on_exit(status);
    } else if (on_orphan) {
      on_orphan(process, status);
    }
  }
  remove_empty_groups();
}

void children::handle_leader_exit(pid_t leader, exit_status status) {
  auto node = running_.extract(leader);
  assert(!node.empty());
  if (node.mapped().on_empty) return leaderless_.insert(std::move(node)).position->second.on_exit(status);
  node.mapped().parent_death_pipe = {};
  node.mapped().on_exit(status);
}

void children::remove_empty_groups() {
  const auto is_empty = [](const auto& entry) { return ::kill(-entry.first, 0) != 0 && errno == ESRCH; };
  for (auto group = leaderless_.begin(); (group = std::ranges::find_if(leaderless_, is_empty)) != leaderless_.end();) {
    leaderless_.extract(group).mapped().on_empty();
  }
}

void children::signal(pid_t child, int number, int value) const noexcept {
  if (running_.contains(child)) ::sigqueue(child, number, {.sival_int = value});
}

void children::signal_group(pid_t child, int number) const noexcept {
  if (running_.contains(child) || leaderless_.contains(child)) ::kill(-child, number);
}

}  // namespace lastcall::os
