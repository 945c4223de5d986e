#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <stdexcept>

#include <lastcall/core/step.hpp>

namespace lastcall {

/// The error of a job that a thread pool rejected, and that therefore never started.
class overloaded : public std::runtime_error {
 public:
  overloaded() : std::runtime_error{"the thread pool's queue is full"} {}
};

/// A queue limit under which up to 1,024 jobs wait. Requests are also rejected by queue delay, once that delay makes
/// their clients time out.
inline constexpr std::size_t automatic_queue = std::numeric_limits<std::size_t>::max() - 1;

/// Runs blocking jobs on threads that it starts on demand. It is thread-safe.
class thread_pool {
 public:
  using job = std::move_only_function<void(const context&)>;
  static constexpr std::size_t unbounded = std::numeric_limits<std::size_t>::max();

  enum class wakeup_mode : std::uint8_t {
    immediate,
    deferred,  ///< The job may wait until `wake_thread`, which the caller must call soon. One call serves many jobs.
  };

  /// At most `thread_limit` jobs run concurrently, and at most `queue_limit` more wait.
  explicit thread_pool(std::size_t thread_limit = unbounded, std::size_t queue_limit = 0);
  thread_pool(const thread_pool&) = delete;
  thread_pool& operator=(const thread_pool&) = delete;

  /// Discards waiting jobs and joins the threads. A thread whose job does not return within 100 ms is detached.
  ~thread_pool();

  /// Runs `work` and then `on_complete`. If the pool is full, it returns false and does not move from `on_complete`. A
  /// job that is still waiting when `job_context.cancel` is signalled leaves the queue and fails. Set `is_continuation`
  /// for a job that continues one admitted earlier: it precedes new jobs and ignores the queue limit.
  [[nodiscard]] bool try_run(job work, const context& job_context, completion& on_complete,
                             bool is_continuation = false);
  /// Like `try_run`, for the handler of a request. `is_abandoned` returns true once the request has timed out or its
  /// client has disconnected, and is called on the pool's threads. If the job has to wait for a thread and is abandoned
  /// by then, or exceeds the delay limit of an `automatic_queue`, it fails with `overloaded` and `work` never runs.
  [[nodiscard]] bool try_run_request(job work, const context& job_context, completion& on_complete,
                                     std::function<bool()> is_abandoned, wakeup_mode wakeup = wakeup_mode::immediate);
  /// Starts the jobs whose wakeup was deferred.
  void wake_thread();
  /// Reserves the calling job's thread for its continuation: no new job takes that slot while the returned handle
  /// exists. Release the handle once the continuation is queued.
  [[nodiscard]] std::shared_ptr<void> reserve_slot();

  /// Returns a step that runs `work` on this pool, and fails with `overloaded` if the pool is full. The pool must
  /// outlive the step.
  [[nodiscard]] step as_step(std::function<void(const context&)> work);

  /// Returns true if the calling thread belongs to this pool.
  [[nodiscard]] bool owns_this_thread() const noexcept;
  /// Returns the context of the job that the calling thread is running in any pool, or null outside a job.
  [[nodiscard]] static const context* get_current_job_context() noexcept;

 private:
  struct pool_state;
  std::shared_ptr<pool_state> state_;
};

}  // namespace lastcall
