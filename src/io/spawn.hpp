#pragma once

#include <functional>
#include <stop_token>

#include <lastcall/core/step.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall {

/// Calls `make_task` on `executor`, runs the resulting coroutine there, and then calls `on_complete`. A stop request on
/// `cancel` cancels the coroutine. `make_task` outlives the coroutine, so a lambda's captures stay valid. Thread-safe.
void spawn(const asio::any_io_executor& executor, std::move_only_function<task<>()> make_task, std::stop_token cancel,
           completion on_complete);

}  // namespace lastcall
