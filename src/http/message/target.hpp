#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <lastcall/http/request.hpp>

#include "http/message/protocol_error.hpp"

namespace lastcall::http {

/// Sets `parts.path` and `parts.query` from `parts.target`. It accepts the characters that browsers leave unescaped,
/// such as `[` and `|`. Returns an error if the path has an invalid escape, a NUL or a dot segment, escaped or not.
std::optional<protocol_error> split_target(detail::request_parts& parts);

/// Returns true if `text` is a host name or a bracketed IP address, with an optional port.
bool is_host(std::string_view text) noexcept;

/// Returns the percent-decoded `text`, or `std::nullopt` if it has an invalid escape.
std::optional<std::string> decode_path(std::string_view text);

/// Decodes a query's key or value as the URL Standard does: `+` is a space, and a `%` that is not followed by two hex
/// digits is literal.
std::string decode_query(std::string_view text);

}  // namespace lastcall::http
