#pragma once

#include <sys/types.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include <lastcall/core/time.hpp>

namespace lastcall::proxy {

/// Tracks the processes of one backend, to tell whether a FIN ends a response body that has no length or comes from a
/// crash. The kernel records a process's exit status before it closes its sockets, so the result needs no waiting. All
/// functions are thread-safe.
class crash_detector {
 public:
  struct process;
  /// What is known about the process that serves one request.
  struct request_origin {
    time_point sent_at;
    std::shared_ptr<const process> owner{};  ///< The process that holds the connection, or null if it is unknown.
  };

  /// Watches `servers` and their descendants from now on, and updates the state of each.
  void watch_processes(std::span<const pid_t> servers);
  /// Finds the new and the exited processes, unless that was done within `max_age`.
  void refresh(duration max_age);

  /// Returns the oldest process that holds the socket `inode`, or null.
  [[nodiscard]] std::shared_ptr<const process> find_socket_owner(std::uint64_t inode);
  /// Returns true if `origin.owner` has crashed. If that is null, it returns true if any process that could have served
  /// the request has crashed since `origin.sent_at`. A crash is a signal or an exit code other than 0.
  [[nodiscard]] bool has_crashed(const request_origin& origin);

  /// Records that the backend has begun a body with no length at `now`.
  void record_use(time_point now) noexcept { last_used_at_.store(now, std::memory_order_relaxed); }
  /// Returns true if the backend has begun such a body within the last minute.
  [[nodiscard]] bool is_in_use(time_point now) const noexcept {
    return last_used_at_.load(std::memory_order_relaxed) > now - std::chrono::minutes{1};
  }

 private:
  // The caller of these must hold `mutex_`.
  void update_processes();
  void add_process(pid_t id, bool is_server);

  std::atomic<time_point> last_used_at_{time_point::min()};
  std::mutex mutex_;
  std::vector<std::shared_ptr<process>> processes_;  ///< The processes that exist, each after its parent.
  time_point updated_at_ = time_point::min();
  time_point worker_crashed_at_ = time_point::min();  ///< When the last crash of a server or a worker was detected.
};

}  // namespace lastcall::proxy
