#pragma once

#include <functional>

#include <lastcall/core/thread_pool.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall {

/// Awaits `handler` on `pool`, or on the service's pool if `pool` is null. Throws `overloaded` if the pool rejects
/// the job; see `thread_pool::try_run_request`. `handler` must outlive the task.
task<> run_blocking_handler(thread_pool* pool, const std::function<void()>& handler,
                            std::function<bool()> is_abandoned);

}  // namespace lastcall
