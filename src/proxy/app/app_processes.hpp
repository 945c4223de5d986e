#pragma once

// Inspects and signals the processes of one proxied app, which can be any tree of wrappers, servers, workers and
// helpers.

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <vector>

#include <lastcall/core/time.hpp>

#include "os/process/process_table.hpp"

namespace lastcall::proxy {

/// Returns the processes of `tree` that listen on `port` and have no ancestor that does. The result includes a master
/// process, but not its workers.
std::vector<pid_t> find_servers(std::span<const os::process_entry> tree, std::uint16_t port);

/// Returns false if `process` does not exist or is a zombie.
bool is_process_alive(pid_t process);
/// Returns true if a signal such as SIGSTOP has suspended `process`.
bool is_process_suspended(pid_t process);

/// Kills this process's descendants that have `PORT=port` in their environment or listen on `port`, and returns their
/// count. Once an app's process group is empty, these are the daemons that it started.
std::size_t kill_daemons(std::uint16_t port);

/// Delivers the stop signal to each process of an app at most once, directly or through its parent.
///
/// Signalling the whole group would reach a server twice behind a wrapper that forwards signals, as npm does, and would
/// bypass a master that stops its own workers. The servers therefore receive the signal first, and their wrappers exit
/// with them. A process that remains `round_delay` after that, such as a helper or a file watcher, receives it next.
class stop_signal_sender {
 public:
  /// Sends the first signals.
  stop_signal_sender(pid_t group, std::uint16_t port, int signal_number, duration round_delay);

  /// Sends the signals that have become due. Call it periodically until the group is empty.
  void send_due_signals(time_point now);

 private:
  void signal_roots(std::span<const os::process_entry> tree);
  void signal_subtree(std::span<const os::process_entry> tree, pid_t root);

  pid_t group_;
  int signal_number_;
  duration round_delay_;
  std::vector<pid_t> signalled_;          ///< The signalled processes that have not exited yet.
  std::vector<pid_t> orphans_to_signal_;  ///< The children of signalled processes that have no signal handler.
  std::vector<pid_t> suspended_shells_;
  time_point next_round_at_ = never;
};

}  // namespace lastcall::proxy
