#pragma once

#include <format>
#include <string>
#include <string_view>

namespace lastcall {

/// Percent-encodes every byte of `text` except letters, digits and `-._~`, so that it stays within one path segment or
/// query value.
[[nodiscard]] std::string encode_url_component(std::string_view text);

namespace detail {
template <class>
using url_argument = std::string;
}  // namespace detail

/// Like `std::format`, but applies `encode_url_component` to each argument: `format_url("/users/{}", "a/b")` returns
/// "/users/a%2Fb". A call rejects a path that has a `.` or `..` segment.
template <class... Arguments>
[[nodiscard]] std::string format_url(std::format_string<detail::url_argument<Arguments>...> pattern,
                                     const Arguments&... arguments) {
  return std::format(pattern, encode_url_component(std::format("{}", arguments))...);
}

}  // namespace lastcall
