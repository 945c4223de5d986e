#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <stdexcept>
#include <type_traits>
#include <utility>

#include <lastcall/core/step.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall::detail {

/// A type-erased user function: a hook, a check, a task, or a resource's open or close function. Exactly one member is
/// set. `plain` runs on a pool thread, and `coroutine` runs on an event loop.
struct job {
  std::function<void(const context&, const asio::any_io_executor&)> plain{};
  std::function<task<>(const context&, const asio::any_io_executor&)> coroutine{};
};

/// Calls `function` with the arguments that its signature accepts.
template <class Function>
decltype(auto) call_job(Function& function, const context& job_context, const asio::any_io_executor& executor) {
  if constexpr (std::invocable<Function&>) {
    return function();
  } else if constexpr (std::invocable<Function&, const context&>) {
    return function(job_context);
  } else if constexpr (std::invocable<Function&, const std::stop_token&>) {
    return function(job_context.stop);
  } else if constexpr (std::invocable<Function&, const asio::any_io_executor&>) {
    return function(executor);
  } else {
    static_assert(std::invocable<Function&, const context&, const asio::any_io_executor&>,
                  "the function must take no parameter, a std::stop_token, an lc::context or an asio::any_io_executor");
    return function(job_context, executor);
  }
}

/// Maps `task<T>` to `T`, and any other type to itself.
template <class T>
struct awaited_result {
  using type = T;
  static constexpr bool is_task = false;
};

template <class T>
struct awaited_result<task<T>> {
  using type = T;
  static constexpr bool is_task = true;
};

template <class Function>
using job_result = awaited_result<std::remove_cvref_t<decltype(call_job(std::declval<Function&>(), {}, {}))>>;

/// Wraps `function` in a job. `consume` receives a callable that returns the result, rather than the result itself, so
/// that it can construct a non-movable result in its final storage.
template <class Function, class Consumer>
job make_job(Function function, Consumer consume) {
  using result = job_result<Function>;
  auto shared_function = std::make_shared<Function>(std::move(function));
  if constexpr (!result::is_task) {
    return {.plain = [shared_function, consume](const context& job_context, const asio::any_io_executor& executor) {
      consume([&] { return call_job(*shared_function, job_context, executor); });
    }};
  } else {
    return {.coroutine = [shared_function, consume](const context& job_context,
                                                    const asio::any_io_executor& executor) -> task<> {
      if constexpr (std::is_void_v<typename result::type>) {
        co_await call_job(*shared_function, job_context, executor);
        consume([] {});
      } else {
        auto value = co_await call_job(*shared_function, job_context, executor);
        consume([&] { return std::move(value); });
      }
    }};
  }
}

/// Wraps `function` in a job that discards its result.
template <class Function>
job make_job(Function function) {
  return make_job(std::move(function), [](auto get_result) { (void)get_result(); });
}

/// Wraps a health check in a job that throws if `function` returns false.
template <class Function>
job make_check(Function function) {
  using result = job_result<Function>::type;
  if constexpr (std::is_void_v<result>) {
    return make_job(std::move(function));
  } else {
    static_assert(std::same_as<result, bool>, "a check must return bool, or return void and throw to fail");
    return make_job(std::move(function), [](auto run_check) {
      if (!run_check()) throw std::runtime_error{"the check returned false"};
    });
  }
}

}  // namespace lastcall::detail
