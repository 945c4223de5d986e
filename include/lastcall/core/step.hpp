#pragma once

#include <exception>
#include <functional>
#include <stop_token>
#include <string>

#include <lastcall/core/log.hpp>
#include <lastcall/core/time.hpp>

namespace lastcall {

/// The cancellation tokens and the deadline that are passed to a hook, check, task, open or close step.
struct context {
  /// Requests a graceful end. For a worker it is signalled when the drain begins, after which the worker should claim
  /// no new work. For any other step it equals `cancel`.
  std::stop_token stop{};
  /// Is signalled when the step's timeout expires or the step is cut.
  std::stop_token cancel{};
  /// The time at which `cancel` will be signalled, or `never` if that was unknown when the step started.
  time_point deadline = never;
  /// For a shutdown hook, true if tracked work is still running and may still be using resources.
  bool work_remains = false;
};

/// Completes a step with its error, or with null on success. Call it exactly once, from any thread.
using completion = std::move_only_function<void(std::exception_ptr)>;

/// An asynchronous operation: it starts its work, returns immediately, and later calls its `completion`.
using step = std::function<void(const context&, completion)>;

/// Returns the `what()` of `error`, or a fixed description if it is not a `std::exception`. `error` must not be null.
std::string get_exception_message(const std::exception_ptr& error);

/// Returns the log fields for `error`, which must not be null: `error` is its message, and `type` is its C++ type. If
/// it was thrown by `std::throw_with_nested`, `caused_by` has the type and the message of up to 16 nested exceptions.
log_fields describe_exception(const std::exception_ptr& error);

}  // namespace lastcall
