#pragma once

#include <sys/types.h>

#include <array>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "os/descriptor.hpp"
#include "os/signals/signal_policy.hpp"

namespace lastcall::os {

struct exit_status {
  int code = 0;
  int signal = 0;  ///< The signal that terminated the process, or 0.

  /// Returns the exit code as a shell reports it, which is 128 plus the number for a signal.
  [[nodiscard]] int to_exit_code() const noexcept { return signal != 0 ? 128 + signal : code; }
  /// Returns text such as "exited with code 3" or "was killed by SIGSEGV".
  [[nodiscard]] std::string to_text() const;
  bool operator==(const exit_status&) const = default;
};

struct passed_socket {
  std::string name;
  int number = -1;
};

struct command {
  std::vector<std::string> arguments;  ///< The first argument is looked up in the child's `PATH`.
  /// Variables that override the inherited environment. A service manager's variables are never inherited.
  std::map<std::string, std::string> variables;
  std::vector<std::string> removed_variables;  ///< Variables that the child does not inherit.
  std::string working_directory;               ///< If empty, the directory is inherited.
  std::vector<passed_socket> sockets;          ///< Sockets that are passed with `LISTEN_FDS`.
  int output = -1;          ///< If set, the descriptor for standard output and error; standard input is /dev/null.
  bool keep_group = false;  ///< If true, the process group is not killed when its leader exits.
};

/// Returns the read end and the write end of a new pipe. Both are close-on-exec.
std::array<descriptor, 2> make_pipe();

/// Starts, signals and reaps child processes. Each child leads its own session, so a terminal's signals do not reach
/// it, and starts with no signal blocked or ignored. Its process group is killed when the child exits, when this object
/// is destroyed, and when this process terminates for any reason. Use it on one thread at a time.
class children {
 public:
  using exit_handler = std::move_only_function<void(exit_status)>;

  /// Starts `program`, and returns its process ID. `reap` calls `on_exit`. Throws `std::system_error` if the program
  /// cannot be executed.
  pid_t start(const command& program, exit_handler on_exit);
  /// Like `start`, but the process group outlives its leader. `on_exit` is called for the leader, and then for each
  /// member that this process reaps as a subreaper. `on_empty` is called last, once the group has no member.
  pid_t start_group(const command& program, exit_handler on_exit, std::move_only_function<void()> on_empty);

  /// Reaps every child that has exited; call it after SIGCHLD. As PID 1 must, it also reaps children that this object
  /// did not start, and calls `on_orphan` for them. A member can leave a group with no SIGCHLD, so also call it
  /// periodically while a group has no leader.
  void reap(const std::function<void(pid_t, exit_status)>& on_orphan = {});

  /// Sends signal `number` to `child`, with `value` as the `sigqueue` payload. Does nothing once `child` has been
  /// reaped.
  void signal(pid_t child, int number, int value = 0) const noexcept;
  /// Sends signal `number` to the process group of `child`. Does nothing once that group has been killed or is empty.
  void signal_group(pid_t child, int number) const noexcept;

 private:
  struct process_group {
    std::array<descriptor, 2> parent_death_pipe;
    exit_handler on_exit;
    std::move_only_function<void()> on_empty;  ///< If null, the group is killed when its leader exits.
    bool reports_members = false;
  };

  void handle_leader_exit(pid_t leader, exit_status status);
  void remove_empty_groups();

  std::map<pid_t, process_group> running_;
  std::map<pid_t, process_group> leaderless_;
};

}  // namespace lastcall::os
