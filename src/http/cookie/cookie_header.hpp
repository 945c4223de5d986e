#pragma once

// Reads `Cookie` headers and writes `Set-Cookie` headers (RFC 6265).

#include <cstddef>
#include <expected>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/http/cookie_options.hpp>
#include <lastcall/http/header_list.hpp>

namespace lastcall::http {

/// Browsers discard a cookie whose name and value together exceed this size.
inline constexpr std::size_t max_cookie_bytes = 4096;

/// A cookie's value, or static text that completes the sentence "cookie NAME …" with the reason why there is none.
using cookie_result = std::expected<std::string, std::string_view>;

/// Returns the encoded values of the cookies named `name`, from all `Cookie` headers in order. It accepts any input,
/// because other applications on the same domain set cookies too.
std::vector<std::string_view> find_cookie_values(std::span<const header_field> headers, std::string_view name);

/// Percent-encodes `%` and each byte that a cookie's value cannot contain.
std::string encode_cookie_value(std::string_view value);
/// Removes optional surrounding quotes, and decodes percent escapes.
cookie_result decode_cookie_value(std::string_view encoded_value);

/// Throws `std::invalid_argument` if a browser would reject or misread a cookie with `name` and `options`.
void validate_cookie(std::string_view name, const cookie_options& options);

/// Returns the value of a `Set-Cookie` header. `name` and `options` must have passed `validate_cookie`, except that a
/// `max_age` of zero deletes the cookie. Throws `std::length_error` if the cookie exceeds `max_cookie_bytes`.
std::string format_set_cookie(std::string_view name, std::string_view encoded_value, const cookie_options& options,
                              bool is_secure_request);

}  // namespace lastcall::http
