#pragma once

// Parses the URLs of calls and redirects. As in a browser, a byte that a request line cannot contain is
// percent-encoded. The errors are `std::invalid_argument`, and never quote a URL, which may contain a secret.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lastcall::http_client {

/// The scheme, host and port of a server.
struct origin {
  std::string host;       ///< It is in lower case, and an IPv6 address has no brackets.
  std::string authority;  ///< The value of `Host`. It has no port if that is the scheme's default.
  std::string text;       ///< "https://host:8443" or "unix:/run/app.sock".
  std::uint16_t port = 80;
  bool uses_tls = false;

  [[nodiscard]] bool is_unix_socket() const noexcept { return text.starts_with("unix:"); }
  /// The server on a Unix socket has the same origin as "http://localhost", which its redirects name.
  [[nodiscard]] bool is_same_origin(const origin& other) const noexcept {
    return uses_tls == other.uses_tls && authority == other.authority;
  }
};

struct parsed_url {
  std::optional<origin> server;  ///< It is unset for a relative reference.
  std::string target;            ///< The encoded path and query, with no fragment.
  std::string authorization;     ///< The `Basic` credentials for the URL's user and password, or empty.
};

/// Parses an absolute "http" or "https" URL, or a relative reference.
[[nodiscard]] parsed_url parse_url(std::string_view url);

/// Parses an absolute URL with no query, or "unix:" and the path of a socket. The target has no trailing slash.
[[nodiscard]] parsed_url parse_base_url(std::string_view url);

/// Returns true if the path of `target` has a `.` or `..` segment, percent-encoded or not.
[[nodiscard]] bool has_dot_segment(std::string_view target) noexcept;

/// Returns the target that the relative `reference` denotes in a response to `base_target` (RFC 3986, 5.2).
[[nodiscard]] std::string resolve_target(std::string_view base_target, std::string_view reference);

}  // namespace lastcall::http_client
