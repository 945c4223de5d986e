#pragma once

#include <concepts>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lastcall/client/options.hpp>
#include <lastcall/http/response.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall {

/// The body of a call. It converts implicitly from each of these:
///
/// - A string, which is sent as `text/plain`.
/// - The result of `json`, `text`, `html` or `bytes`, whose body and `Content-Type` are sent.
/// - A function that returns the next chunk as a `std::optional<std::string>` or as a `task` of that, and `nullopt` at
///   the end. A function that is not a coroutine may block.
/// - An object whose `read()` is such a function, such as an `upload`. It must outlive the call.
/// - Any other value, which is sent as JSON.
struct call_body {
  using chunk = std::optional<std::string>;

  call_body() = default;

  template <class Value, class Plain = std::remove_cvref_t<Value>>
    requires(!std::same_as<Plain, call_body>)
  call_body(Value&& value) {  // NOLINT(bugprone-forwarding-reference-overload): the constraint excludes copies.
    static_assert(!std::same_as<Plain, call_options>, "pass a body, or {}, before the call_options");
    if constexpr (std::same_as<Plain, response>) {
      set_content(std::forward<Value>(value));
    } else if constexpr (std::convertible_to<Value, std::string_view> && !std::is_null_pointer_v<Plain>) {
      content = std::string{std::forward<Value>(value)};
      content_type = "text/plain; charset=utf-8";
    } else if constexpr (requires { value.read(); }) {
      static_assert(std::is_lvalue_reference_v<Value>, "an object that is read as a body must outlive the call");
      set_source([&value] { return value.read(); });
    } else if constexpr (std::invocable<Plain&>) {
      set_source(std::forward<Value>(value));
    } else {
      content = to_json(value);
      content_type = "application/json";
    }
  }

  std::string content;
  std::string content_type;  ///< A `Content-Type` among the headers of the call or the client replaces it.
  /// For a streamed body, exactly one of the two sources is set.
  std::move_only_function<task<chunk>()> source;
  std::move_only_function<chunk()> blocking_source;

 private:
  /// Throws `std::invalid_argument` if `message` is streamed.
  void set_content(response message);

  template <class Source>
  void set_source(Source function) {
    content_type = "application/octet-stream";
    if constexpr (std::is_invocable_r_v<task<chunk>, Source&>) {
      source = std::move(function);
    } else {
      static_assert(std::is_invocable_r_v<chunk, Source&>,
                    "a body source returns std::optional<std::string>, or an lc::task of that");
      blocking_source = std::move(function);
    }
  }
};

}  // namespace lastcall
