#pragma once

// A signed cookie's value is "VALUE.EXPIRY.SIGNATURE". VALUE is percent-encoded, EXPIRY is in Unix seconds, and
// SIGNATURE is the hexadecimal HMAC-SHA256 of "lastcall-cookie:NAME=VALUE.EXPIRY".

#include <chrono>
#include <span>
#include <string>
#include <string_view>

#include "http/cookie/cookie_header.hpp"

namespace lastcall::http {

/// Returns the encoded and signed form of `value` for the cookie `name`.
std::string sign_cookie_value(std::string_view name, std::string_view value, std::chrono::sys_seconds expiry,
                              std::string_view key);

/// Returns the value in `signed_value` if one of `keys` signed it for the cookie `name` and it expires after `now`.
/// Signatures are compared in constant time.
cookie_result verify_cookie_value(std::string_view name, std::string_view signed_value, std::chrono::sys_seconds now,
                                  std::span<const std::string> keys);

}  // namespace lastcall::http
