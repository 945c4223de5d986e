#pragma once

#include <functional>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>

#include <lastcall/server/handler.hpp>

namespace lastcall {

/// Represents the inner middleware and the handler. It is valid until the middleware that received it returns.
class next {
 public:
  next(const detail::handler& inner, request& incoming) noexcept : inner_{&inner}, request_{&incoming} {}

  /// Runs them and returns their response. An exception is converted to a response whose `error()` is set.
  [[nodiscard]] task<response> operator()() const;

 private:
  const detail::handler* inner_;
  request* request_;
};

/// Builds the response for an error. See `routes::on_error`.
using error_handler = std::function<response(request&, const error_info&)>;

namespace detail {

using before_middleware = std::function<std::optional<response>(request&)>;
using after_middleware = std::function<void(request&, response&)>;
using around_middleware = std::function<task<response>(request&, next)>;
using middleware = std::variant<before_middleware, after_middleware, around_middleware>;

using mount_handler = std::function<std::optional<response>(request&)>;

/// A CORS policy. It applies outside all middleware, so that authentication neither rejects a preflight nor removes the
/// headers.
struct cors_policy {
  std::function<response(request&)> respond_to_preflight{};
  after_middleware add_headers{};
  std::string option_error{};  ///< If it is not empty, the policy is invalid and the service does not start.
};

template <class Signature>
inline constexpr bool has_response_value_parameter = false;
template <class Request>
inline constexpr bool has_response_value_parameter<std::function<void(Request, response)>> = true;

template <class Function, class Request>
concept has_response_value_overload =
    requires { static_cast<void (Function::*)(Request, response) const>(&Function::operator()); };

/// Is true if `Function` would modify a copy of the response. The signature of a generic lambda cannot be deduced, so
/// the last two terms test for the overload itself.
template <class Function>
concept takes_response_by_value =
    has_response_value_parameter<decltype(std::function{std::declval<Function>()})> ||
    has_response_value_overload<Function, request&> || has_response_value_overload<Function, const request&>;

/// Selects the kind of middleware from the signature of `function`.
template <class Function>
middleware make_middleware(Function function) {
  if constexpr (returns<Function, std::optional<response>, request&>) {
    return before_middleware{std::move(function)};
  } else if constexpr (returns<Function, void, request&>) {
    return before_middleware{[callable = std::move(function)](request& incoming) {
      callable(incoming);
      return std::optional<response>{};
    }};
  } else if constexpr (returns<Function, void, request&, response&>) {
    static_assert(!takes_response_by_value<Function>,
                  "response middleware must take lc::response&, because its changes to a copy would be lost");
    return after_middleware{std::move(function)};
  } else if constexpr (returns<Function, task<response>, request&, next>) {
    return around_middleware{std::move(function)};
  } else {
    static_assert(
        false,
        "middleware is (lc::request&) -> void or std::optional<lc::response>, (lc::request&, lc::response&) -> "
        "void, or (lc::request&, lc::next) -> lc::task<lc::response>; it can be copied and is not mutable");
  }
}

}  // namespace detail
}  // namespace lastcall
