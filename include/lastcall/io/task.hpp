#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <type_traits>
#include <utility>
#include <variant>

#include <boost/asio/awaitable.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/version.hpp>

#include <lastcall/core/thread_pool.hpp>
#include <lastcall/core/time.hpp>
#include <lastcall/io/timeout_error.hpp>

namespace lastcall {

namespace asio = boost::asio;

/// A coroutine. This is Asio's own type, so any Asio library works inside it. After it has been cancelled, its current
/// wait throws, and so does every later `co_await` except `co_await shield(...)`.
template <class T = void>
using task = asio::awaitable<T>;

namespace detail {

template <class T>
using value_or_empty = std::conditional_t<std::is_void_v<T>, std::monostate, T>;

template <class T>
task<> store_result(task<T> work, std::optional<value_or_empty<T>>& result) {
  if constexpr (std::is_void_v<T>) {
    co_await std::move(work);
    result.emplace();
  } else {
    result.emplace(co_await std::move(work));
  }
}

/// In a cancelled coroutine, Asio throws from `co_await` before it starts the operand, unless that is a `this_coro`
/// request. This type carries a task past that check as the filter of such a request, and the `operator co_await`
/// below extracts the task. The request itself is never executed.
template <class T>
struct cancellation_bypass {
  std::shared_ptr<task<T>> unchecked_task;  ///< A filter must be copyable.
  asio::cancellation_type operator()(asio::cancellation_type type) const noexcept { return type; }
};

template <class T>
auto bypass_cancellation(task<T> work) {
  return asio::this_coro::reset_cancellation_state(cancellation_bypass<T>{std::make_shared<task<T>>(std::move(work))});
}

}  // namespace detail
}  // namespace lastcall

// The operator below reads `filter_`, an undocumented member of the awaiter that Asio creates for that request. Before
// you raise the upper bound, check `awaitable_frame_base::await_transform` and run the tests of `shield`.
#ifndef LASTCALL_ALLOW_UNVERIFIED_BOOST
static_assert(BOOST_VERSION >= 108100 && BOOST_VERSION < 109400,
              "lastcall::shield depends on internals of Boost.Asio 1.81 to 1.93, but this is Boost " BOOST_LIB_VERSION
              "; define LASTCALL_ALLOW_UNVERIFIED_BOOST to use it anyway");
#endif

namespace boost::asio::detail {

template <class Request>
  requires requires(Request request) { request.filter_.unchecked_task; }
auto operator co_await(Request request) {
  return std::move(*request.filter_.unchecked_task);
}

}  // namespace boost::asio::detail

namespace lastcall {
namespace detail {

task<> run_uncancelled(task<> work);
task<> run_until(std::stop_token stop, task<> work);
task<> run_within(duration timeout, task<> work);
/// Runs `work` on `pool`, or on the service's pool if `pool` is null.
task<> run_blocking(thread_pool* pool, std::function<void(const std::stop_token&)> work, bool is_continuation = false,
                    std::shared_ptr<void> reserved_slot = nullptr);

template <class T>
task<T> run_shielded(task<T> work) {
  std::optional<value_or_empty<T>> result;
  co_await bypass_cancellation(run_uncancelled(store_result(std::move(work), result)));
  if constexpr (!std::is_void_v<T>) co_return std::move(result).value();
}

/// Calls `function` with `argument` if it takes one.
template <class Function, class Argument>
decltype(auto) call_with_optional(Function& function, const Argument& argument) {
  if constexpr (std::invocable<Function&, const Argument&>) {
    return std::invoke(function, argument);
  } else {
    return std::invoke(function);
  }
}

}  // namespace detail

/// Suspends the coroutine for `delay`, without blocking the event loop. Throws if the coroutine is cancelled.
task<> sleep(duration delay);

/// `co_await shield(rollback())` runs `work` to completion, even if the coroutine is cancelled before or during it.
/// The deadline of a stop still applies. The coroutine's cancellation state is not reset.
template <class T>
[[nodiscard]] auto shield(task<T> work) {
  return detail::bypass_cancellation(detail::run_shielded(std::move(work)));
}

/// Awaits `work`. If a stop is requested on `stop` first, it cancels `work` and returns nullopt. A worker can use it to
/// wait for its next job.
template <class T>
task<std::optional<detail::value_or_empty<T>>> until(std::stop_token stop, task<T> work) {
  std::optional<detail::value_or_empty<T>> result;
  co_await detail::run_until(std::move(stop), detail::store_result(std::move(work), result));
  co_return result;
}

/// Awaits `work`, but cancels it and throws `timeout_error` if it takes longer than `timeout`.
template <class T>
task<T> within(duration timeout, task<T> work) {
  std::optional<detail::value_or_empty<T>> result;
  co_await detail::run_within(timeout, detail::store_result(std::move(work), result));
  if constexpr (!std::is_void_v<T>) co_return std::move(result).value();
}

/// Runs the blocking function `work` on the service's pool, and awaits its result. `work` may take a `std::stop_token`,
/// on which a stop is requested if the coroutine is cancelled; the coroutine still waits until `work` returns. Throws
/// `overloaded` if the pool is full.
template <class Work, class T = decltype(detail::call_with_optional(std::declval<Work&>(), std::stop_token{}))>
task<T> offload(Work work) {
  std::optional<detail::value_or_empty<T>> result;
  co_await detail::run_blocking(nullptr, [&](const std::stop_token& stop) {
    if constexpr (std::is_void_v<T>) {
      detail::call_with_optional(work, stop);
    } else {
      result.emplace(detail::call_with_optional(work, stop));
    }
  });
  if constexpr (!std::is_void_v<T>) co_return std::move(result).value();
}

}  // namespace lastcall
