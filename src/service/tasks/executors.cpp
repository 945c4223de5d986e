#include "service/tasks/executors.hpp"

#include <algorithm>

#include <lastcall/os/crash.hpp>

#include "io/spawn.hpp"

namespace lastcall {

executors::executors(const settings& options)
    : loop_count_{options.threads.value()},
      handler_pool_{options.blocking.threads, options.blocking.queue},
      task_pool_{options.blocking.threads, options.blocking.queue} {}

void executors::create_loops(std::function<void(const std::exception_ptr&)> on_error) {
  on_error_ = std::move(on_error);
  while (handler_loops_.size() < loop_count_) handler_loops_.push_back(&add_private_loop());
}

event_loop& executors::add_private_loop() {
  return loops_.emplace_back(loops_.size(), handler_pool_, on_error_);
}

void executors::start_loops() {
  for (event_loop& loop : loops_) loop.start();
}

bool executors::stop_loops(time_point deadline) {
  for (event_loop& loop : loops_) loop.get_io_context().stop();
  return std::ranges::count_if(loops_, [&](event_loop& loop) { return !loop.stop(deadline); }) == 0;
}

std::optional<std::size_t> executors::find_current_loop_index() const noexcept {
  const event_loop* loop = event_loop::get_current();
  if (loop == nullptr || &loop->get_blocking_pool() != &handler_pool_ || loop->get_index() >= loop_count_)
    return std::nullopt;
  return loop->get_index();
}

bool executors::owns_current_thread() const noexcept {
  return find_current_loop_index() || handler_pool_.owns_this_thread() || task_pool_.owns_this_thread() ||
         step_pool_.owns_this_thread();
}

asio::any_io_executor executors::select_executor(std::optional<std::size_t> index) {
  if (!index) index = find_current_loop_index();
  if (index) return handler_loops_[*index]->get_io_context().get_executor();
  std::size_t next = next_loop_index_++;
  // Select round-robin, and skip the loops that are stalled.
  for (const std::size_t last = next + loop_count_; next < last; ++next) {
    if (handler_loops_[next % loop_count_]->get_stall_time() < event_loop::stall_threshold) break;
  }
  return handler_loops_[next % loop_count_]->get_io_context().get_executor();
}

bool executors::try_start(std::shared_ptr<const detail::job> work, std::optional<std::size_t> index, thread_pool& pool,
                          const context& step_context, completion& done) {
  const asio::any_io_executor executor = select_executor(index);
  if (work->coroutine) {
    spawn(
        executor,
        [shared_work = std::move(work), step_context, executor] {
          return shared_work->coroutine(step_context, executor);
        },
        step_context.cancel, std::move(done));
    return true;
  }
  return pool.try_run(
      [shared_work = std::move(work), executor](const context& pool_context) {
        os::prepare_thread_for_crash();
        shared_work->plain(pool_context, executor);
      },
      step_context, done);
}

step executors::make_step(detail::job work, std::optional<std::size_t> index) {
  return [this, index, shared_work = std::make_shared<const detail::job>(std::move(work))](const context& step_context,
                                                                                           completion done) {
    if (!try_start(shared_work, index, step_pool_, step_context, done)) done(std::make_exception_ptr(overloaded{}));
  };
}

bool executors::try_start_task(detail::job work, const context& step_context, completion& done) {
  return try_start(std::make_shared<const detail::job>(std::move(work)), {}, task_pool_, step_context, done);
}

}  // namespace lastcall
