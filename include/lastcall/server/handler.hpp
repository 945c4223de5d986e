#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <lastcall/http/operation.hpp>
#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>
#include <lastcall/io/task.hpp>
#include <lastcall/server/typed_handler.hpp>
#include <lastcall/server/upload.hpp>

namespace lastcall {

namespace detail {

enum class route_kind : std::uint8_t { ordinary, upload, subscription, websocket };

/// A type-erased handler. Exactly one of `plain` and `coroutine` is set.
struct handler {
  std::function<response(request&)> plain{};
  std::function<task<response>(request&)> coroutine{};
  bool blocking = false;
  route_kind kind = route_kind::ordinary;
  std::shared_ptr<const operation> signature{};  ///< It is null unless the handler is typed.
  /// If set, it is called once with all routes, before the service starts.
  std::function<void(std::span<const route_description>)> on_seal{};
};

/// Several threads call one handler concurrently, so it is called as const, which excludes a `mutable` lambda.
template <class Function, class Result, class... Arguments>
concept returns = std::copy_constructible<Function> && requires(const Function& function, Arguments... arguments) {
  { std::invoke(function, std::forward<Arguments>(arguments)...) } -> std::convertible_to<Result>;
};

/// Is satisfied by a function that needs no adapter and has no OpenAPI description.
template <class Function, class... Arguments>
concept returns_plain_response =
    returns<Function, response, Arguments...> && !returns_typed_response<Function, Arguments...>;

template <bool IsBlocking, class Function>
handler make_typed_handler(Function function) {
  using signature = signature_of<Function>;
  if constexpr (std::is_void_v<signature>) {
    static_assert(
        false,
        "a handler takes (lc::request&) or typed parameters, returns lc::response, a struct or an lc::task of "
        "one, can be copied and is not mutable");
  } else {
    using adapter = signature::template adapter<Function>;
    constexpr bool takes_upload = signature::template takes<upload>;
    constexpr bool takes_blocking_upload = signature::template takes<blocking_upload>;
    static_assert(!IsBlocking || !signature::is_coroutine, "a blocking handler cannot return an lc::task");
    static_assert(!takes_upload || signature::is_coroutine, "a handler that takes an lc::upload returns an lc::task");
    static_assert(!takes_blocking_upload || IsBlocking,
                  "a handler that takes an lc::blocking_upload needs lc::blocking");

    handler result{.blocking = IsBlocking,
                   .kind = takes_upload || takes_blocking_upload ? route_kind::upload : route_kind::ordinary,
                   .signature = signature::describe_operation()};
    if constexpr (signature::is_coroutine) {
      result.coroutine = adapter{std::move(function)};
    } else {
      result.plain = adapter{std::move(function)};
    }
    return result;
  }
}

/// Selects the kind of handler from the signature of `function`.
template <class Function>
handler make_handler(Function function) {
  if constexpr (std::same_as<Function, handler>) {
    return function;
  } else if constexpr (returns_plain_response<Function, request&>) {
    return {.plain = std::move(function)};
  } else if constexpr (returns<Function, task<response>, request&>) {
    return {.coroutine = std::move(function)};
  } else if constexpr (returns<Function, task<response>, request&, upload&>) {
    const auto upload_handler = [callable = std::move(function)](request& incoming) -> task<response> {
      upload content{incoming};
      co_return co_await callable(incoming, content);
    };
    return {.coroutine = upload_handler, .kind = route_kind::upload};
  } else {
    return make_typed_handler<false>(std::move(function));
  }
}

}  // namespace detail

/// Marks `function` as a blocking handler, which runs on its route's thread pool and not on an event loop. It takes a
/// `request&` and optionally a `std::stop_token` or a `blocking_upload&`, and returns a `response`. It may instead be a
/// typed handler that returns no task, whose parameters are then also parsed on the pool. If the pool's queue is full,
/// the request gets 503 and `function` is not called.
template <class Function>
detail::handler blocking(Function function) {
  if constexpr (detail::returns_plain_response<Function, request&, std::stop_token>) {
    return {.plain = [callable = std::move(function)](request& incoming) -> response {
              return callable(incoming, incoming.stop_token());
            },
            .blocking = true};
  } else if constexpr (detail::returns_plain_response<Function, request&, blocking_upload&>) {
    const auto upload_handler = [callable = std::move(function)](request& incoming) -> response {
      blocking_upload content{incoming};
      return callable(incoming, content);
    };
    return {.plain = upload_handler, .blocking = true, .kind = detail::route_kind::upload};
  } else if constexpr (detail::returns_plain_response<Function, request&>) {
    return {.plain = std::move(function), .blocking = true};
  } else {
    return detail::make_typed_handler<true>(std::move(function));
  }
}

/// Returns the handler `function` with documentation for OpenAPI. This also puts a handler that is not typed in the
/// document. `function` may be the result of `blocking`.
template <class Function>
detail::handler describe(const operation_options& options, Function function) {
  detail::handler result = detail::make_handler(std::move(function));
  result.signature = detail::make_operation(result.signature.get(), options);
  return result;
}

}  // namespace lastcall
