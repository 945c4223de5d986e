#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <stdexcept>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <lastcall/core/step.hpp>
#include <lastcall/core/thread_pool.hpp>

namespace lastcall {

/// Wraps a synchronous function as a hook, check, open or close step of a `lifecycle`. `work` runs on its own thread
/// and may block. It takes no argument, a `std::stop_token` or a `context`, and fails by throwing or by returning
/// false.
template <class Work>
[[nodiscard]] step plain_step(Work work) {
  auto call = [function = std::move(work)](const context& step_context) mutable {
    if constexpr (std::invocable<Work&>) {
      return function();
    } else if constexpr (std::invocable<Work&, const context&>) {
      return function(step_context);
    } else {
      static_assert(std::invocable<Work&, const std::stop_token&>,
                    "the function must take no argument, a std::stop_token or an lc::context");
      return function(step_context.stop);
    }
  };
  using result = decltype(call(context{}));
  static_assert(std::is_void_v<result> || std::same_as<result, bool>, "the function must return void or bool");

  const auto pool = std::make_shared<thread_pool>();
  const step run =
      pool->as_step([shared_call = std::make_shared<decltype(call)>(std::move(call))](const context& step_context) {
        if constexpr (std::is_void_v<result>) {
          (*shared_call)(step_context);
        } else if (!(*shared_call)(step_context)) {
          throw std::runtime_error{"the function returned false"};
        }
      });
  return [pool, run](const context& step_context, completion done) { run(step_context, std::move(done)); };
}

}  // namespace lastcall
