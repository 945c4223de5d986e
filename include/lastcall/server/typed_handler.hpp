#pragma once

// Adapts a function with typed parameters or a typed result to an ordinary handler.

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <stop_token>
#include <type_traits>
#include <utility>

#include <lastcall/http/operation.hpp>
#include <lastcall/http/parameters.hpp>
#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>
#include <lastcall/io/task.hpp>
#include <lastcall/server/upload.hpp>

namespace lastcall::detail {

/// Owns one argument of a typed handler. It is specialised for each supported parameter type.
template <class Parameter>
struct handler_argument {
  static_assert(false,
                "a parameter of a handler is lc::request&, lc::path<T>, lc::query<T>, lc::body<T>, lc::form<T>, "
                "lc::upload&, lc::blocking_upload& or std::stop_token");
};

template <parameter_source Source, class T, parameter_name Name>
struct handler_argument<typed_parameter<Source, T, Name>> {
  static constexpr parameter_description description = describe_parameter<Source, T, Name>();

  explicit handler_argument(request& /*incoming*/) {}
  void* get_destination() noexcept { return value.get_destination(); }

  typed_parameter<Source, T, Name> value;
};

/// An argument that is not parsed from the request.
template <class Value, parameter_source Source = parameter_source::none>
struct unparsed_argument {
  static constexpr parameter_description description{.source = Source};

  static void* get_destination() noexcept { return nullptr; }

  Value value;
};

template <>
struct handler_argument<request> : unparsed_argument<request&> {
  explicit handler_argument(request& incoming) : unparsed_argument{incoming} {}
};

template <>
struct handler_argument<std::stop_token> : unparsed_argument<std::stop_token> {
  explicit handler_argument(request& incoming) : unparsed_argument{incoming.stop_token()} {}
};

template <class Upload>
  requires std::same_as<Upload, upload> || std::same_as<Upload, blocking_upload>
struct handler_argument<Upload> : unparsed_argument<Upload, parameter_source::upload> {
  explicit handler_argument(request& incoming)
      : unparsed_argument<Upload, parameter_source::upload>{Upload{incoming}} {}
};

/// Describes the result of a typed handler: `status` is that of `operation`, and `body_type` is void if it is unknown.
template <class Result>
struct handler_result {
  static constexpr json_kind kind = json_kind_of<Result>;
  static_assert(kind != json_kind::integer && kind != json_kind::boolean && kind != json_kind::string,
                "a handler cannot return a bare integer, bool or string; use lc::text, lc::json or lc::response");

  static constexpr int status = 200;
  using body_type = Result;
};

template <>
struct handler_result<void> {
  static constexpr int status = 204;
  using body_type = void;
};

template <>
struct handler_result<response> {
  static constexpr int status = 0;
  using body_type = void;
};

template <class T, int Status>
struct handler_result<typed_response<T, Status>> {
  static constexpr int status = Status;
  using body_type = T;
};

template <class T>
struct handler_result<task<T>> : handler_result<T> {};

template <class T>
inline constexpr bool is_task = false;
template <class T>
inline constexpr bool is_task<task<T>> = true;

template <class T>
inline constexpr bool is_typed_response = false;
template <class T, int Status>
inline constexpr bool is_typed_response<typed_response<T, Status>> = true;

template <class Result>
response make_typed_response(Result&& result) {
  if constexpr (std::derived_from<std::remove_cvref_t<Result>, response>) {
    return std::forward<Result>(result);  // NOLINT(cppcoreguidelines-slicing): a typed_response adds no state.
  } else {
    return lastcall::json(result);
  }
}

template <class Result, class... Parameter>
struct handler_signature {
  template <class T>
  using argument = handler_argument<std::remove_cvref_t<T>>;
  template <class T>
  static constexpr bool takes = (std::same_as<std::remove_cvref_t<Parameter>, T> || ...);

  static constexpr bool is_coroutine = is_task<Result>;
  static constexpr bool returns_nothing = std::is_void_v<Result> || std::same_as<Result, task<>>;
  static constexpr std::array<parameter_description, sizeof...(Parameter)> parameters{
      argument<Parameter>::description...};

  static_assert((int{argument<Parameter>::description.source >= parameter_source::form} + ... + 0) <= 1,
                "a handler takes at most one lc::body, lc::form or upload");
  static_assert(!returns_nothing || ((argument<Parameter>::description.source != parameter_source::none) || ...),
                "a handler with no typed parameter must return a value, such as lc::response{204}");

  static std::shared_ptr<const operation> describe_operation() {
    using result = handler_result<std::remove_cvref_t<Result>>;
    using body_type = result::body_type;
    type_reference get_result_type = nullptr;
    if constexpr (!std::is_void_v<body_type>) {
      // This is the first use of the type, so the error for an unsupported member has the fewest instantiations.
      if constexpr (json_type_check<body_type, json_direction::output>::has_passed) {
        get_result_type = get_type_description<body_type>;
      }
    }
    return make_operation(parameters, result::status, get_result_type);
  }

  static void read_arguments(const request& incoming, argument<Parameter>&... arguments) {
    const std::array<void*, sizeof...(Parameter)> objects{arguments.get_destination()...};
    read_parameters(incoming, parameters, objects);
  }

  /// Takes a `request&`, calls `function`, and returns a `response` or a task of one.
  template <class Function>
  struct adapter {
    Function function;

    auto operator()(request& incoming) const {
      if constexpr (is_coroutine) {
        return call_coroutine(incoming, argument<Parameter>{incoming}...);
      } else {
        return call_plain(incoming, argument<Parameter>{incoming}...);
      }
    }

    response call_plain(const request& incoming, argument<Parameter>&&... arguments) const {
      read_arguments(incoming, arguments...);
      if constexpr (returns_nothing) {
        function(std::forward<Parameter>(arguments.value)...);
        return response{204};
      } else {
        return detail::make_typed_response(function(std::forward<Parameter>(arguments.value)...));
      }
    }

    /// The coroutine owns `arguments`, so `function` may take them by reference.
    task<response> call_coroutine(const request& incoming, argument<Parameter>... arguments) const {
      read_arguments(incoming, arguments...);
      if constexpr (returns_nothing) {
        co_await function(std::forward<Parameter>(arguments.value)...);
        co_return response{204};
      } else {
        co_return detail::make_typed_response(co_await function(std::forward<Parameter>(arguments.value)...));
      }
    }
  };
};

template <class Result, class... Parameter>
handler_signature<Result, Parameter...>* deduce_signature(Result (*function)(Parameter...));
template <class Result, class Class, class... Parameter>
handler_signature<Result, Parameter...>* deduce_signature(Result (Class::*function)(Parameter...) const);

/// Returns a pointer to the `handler_signature` of `Function`, or void if it has none.
template <class Function>
auto find_signature() {
  if constexpr (!std::copy_constructible<Function>) {
    return;
  } else if constexpr (requires(Function function) { detail::deduce_signature(function); }) {
    return decltype(detail::deduce_signature(std::declval<Function>())){};
  } else if constexpr (requires { detail::deduce_signature(&Function::operator()); }) {
    return decltype(detail::deduce_signature(&Function::operator())){};
  } else if constexpr (std::invocable<const Function&, request&>) {
    return static_cast<handler_signature<std::invoke_result_t<const Function&, request&>, request&>*>(nullptr);
  }
}

template <class Function>
using signature_of = std::remove_pointer_t<decltype(find_signature<Function>())>;

/// Is satisfied by a function whose `typed_response` would otherwise convert to a `response`, and lose its type.
template <class Function, class... Arguments>
concept returns_typed_response = is_typed_response<std::invoke_result_t<const Function&, Arguments...>>;

}  // namespace lastcall::detail
