#pragma once

// Compares web origins (RFC 6454), where an omitted port equals the scheme's default.

#include <cstdint>
#include <optional>
#include <string_view>

namespace lastcall::http {

struct origin_parts {
  std::string_view scheme;
  std::string_view host;
  std::uint16_t port = 0;  ///< 0 if it is omitted and the scheme has no default.
};

/// Splits "scheme://host[:port]" into views of `text`. Returns `std::nullopt` for any other form, such as `null`.
std::optional<origin_parts> parse_origin(std::string_view text);

/// Compares the scheme, host and effective port. An origin that is not a URL, such as `null`, is compared as text.
bool is_same_origin(std::string_view left, std::string_view right);

/// Returns true if `origin` has the host and effective port of `host_header`. A `host_header` with no port means 443 if
/// `is_tls`. In cleartext it means the default of the origin's scheme, because a proxy may have terminated TLS.
bool origin_matches_host(std::string_view origin, std::string_view host_header, bool is_tls);

}  // namespace lastcall::http
