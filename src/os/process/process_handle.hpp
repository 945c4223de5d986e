#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <optional>
#include <vector>

#include "os/descriptor.hpp"

namespace lastcall::os {

struct process_state {
  std::uint64_t start_time = 0;  ///< It is in clock ticks since the boot.
  /// The status that `waitpid` will return. It is set once the process begins to exit, before its descriptors close.
  std::optional<int> wait_status{};
  bool is_fork_without_exec = false;
};

/// Observes one process, which need not be a child. It is not confused by the reuse of the process id. All instances
/// together hold at most 1/32 of the descriptor limit.
class process_handle {
 public:
  explicit process_handle(pid_t id);
  process_handle(const process_handle&) = delete;
  process_handle& operator=(const process_handle&) = delete;
  ~process_handle();

  [[nodiscard]] pid_t get_id() const noexcept { return id_; }
  /// Returns false if the process could not be read when this handle was created.
  [[nodiscard]] bool is_valid() const noexcept { return start_time_.has_value(); }

  /// Returns nullopt once the process has been reaped. After a local error it returns a state with no `wait_status`.
  [[nodiscard]] std::optional<process_state> read_state() const;
  /// Returns the wait status of a reaped process. Returns nullopt before Linux 6.15, or if no descriptor was available.
  [[nodiscard]] std::optional<int> get_reaped_status() const noexcept;
  /// Returns the children of the process's main thread, including zombies.
  [[nodiscard]] std::vector<pid_t> list_children() const;
  /// Returns true if the process has a descriptor for the socket `inode`. It examines at most `remaining_count`
  /// descriptors, and subtracts their number from it.
  [[nodiscard]] bool holds_socket(std::uint64_t inode, std::size_t& remaining_count) const;

 private:
  pid_t id_;
  descriptor pidfd_;
  std::optional<std::uint64_t> start_time_;
};

}  // namespace lastcall::os
