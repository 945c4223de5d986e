#pragma once

#include <atomic>
#include <deque>
#include <optional>
#include <vector>

#include <lastcall/service/job.hpp>
#include <lastcall/service/settings.hpp>

#include "io/event_loop.hpp"

namespace lastcall {

/// Owns the event loops and thread pools of a service, and selects the thread on which a user function runs.
class executors {
 public:
  explicit executors(const settings& options);
  executors(const executors&) = delete;
  executors& operator=(const executors&) = delete;
  ~executors() = default;

  /// Creates the handler loops without starting them. `on_error` receives each exception that escapes on a loop.
  void create_loops(std::function<void(const std::exception_ptr&)> on_error);
  /// Returns the loops that run handlers.
  [[nodiscard]] const std::vector<event_loop*>& get_handler_loops() const noexcept { return handler_loops_; }
  /// Adds a loop that runs no user code. Call it before `start_loops`.
  event_loop& add_private_loop();
  void start_loops();
  /// Returns false if a loop is still running at `deadline`, in which case this object must be leaked.
  bool stop_loops(time_point deadline);

  /// Returns the index of the calling handler loop, or nullopt on any other thread.
  [[nodiscard]] std::optional<std::size_t> find_current_loop_index() const noexcept;
  [[nodiscard]] bool owns_current_thread() const noexcept;

  /// Returns a step that runs `work`. A coroutine runs on loop `index`; without `index` it runs on the calling loop, or
  /// else on the next loop in round-robin order. A plain function runs in an unbounded thread pool.
  [[nodiscard]] step make_step(detail::job work, std::optional<std::size_t> index = {});
  /// Starts `work` as `make_step` does, but queues a plain function in the bounded task pool. If that queue is full,
  /// returns false and neither moves nor calls `done`.
  [[nodiscard]] bool try_start_task(detail::job work, const context& step_context, completion& done);

 private:
  asio::any_io_executor select_executor(std::optional<std::size_t> index);
  bool try_start(std::shared_ptr<const detail::job> work, std::optional<std::size_t> index, thread_pool& pool,
                 const context& step_context, completion& done);

  std::size_t loop_count_;
  std::function<void(const std::exception_ptr&)> on_error_;
  std::deque<event_loop> loops_;
  std::vector<event_loop*> handler_loops_;
  std::atomic<std::size_t> next_loop_index_{0};
  // The pools are declared after the loops, so that no pool thread posts to a loop that has been destroyed.
  thread_pool handler_pool_;
  thread_pool task_pool_;
  thread_pool step_pool_;
};

}  // namespace lastcall
