#pragma once

// Parses the head and the trailers of an HTTP/1 response as leniently as curl or HAProxy does. Beast's parser rejects
// many responses that real apps send. Leniency is safe here, because the proxy serializes the fields and the framing
// again.

#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <lastcall/http/response.hpp>

namespace lastcall::http {

/// Reports a malformed or incomplete response. The message names the cause, and never quotes the peer's input.
class invalid_response : public std::runtime_error {
 public:
  explicit invalid_response(const std::string& cause) : std::runtime_error{std::string{prefix} + cause} {}

  [[nodiscard]] std::string_view get_cause() const noexcept { return std::string_view{what()}.substr(prefix.size()); }

 private:
  static constexpr std::string_view prefix = "no valid response from the app: ";
};

struct response_framing {
  std::optional<std::uint64_t> length;
  std::optional<std::chrono::seconds> idle_timeout;  ///< The `timeout` parameter of `Keep-Alive`.
  bool has_head = false;
  bool chunked = false;
  bool keep_alive = false;
  bool done = false;  ///< It stays false for a body that ends with the connection, or after a 101.

  [[nodiscard]] bool ends_with_connection() const noexcept { return has_head && !chunked && !length; }
};

struct response_head {
  response message;  ///< It has no hop-by-hop field, except the `Upgrade` of a 101 or 426.
  response_framing framing;
};

/// Throws `invalid_response` unless `input` can be the start of a status line.
void validate_status_line_prefix(std::string_view input);

/// Parses `text`, which extends from the status line through the empty line. Throws `invalid_response`. `Date` is
/// removed unless `keeps_date` is true, because the server generates it for a forwarded response.
[[nodiscard]] response_head parse_response_head(std::string_view text, bool is_head_request, bool keeps_date = false);

/// Returns the end-to-end fields of the trailer section `text`.
[[nodiscard]] header_list parse_trailers(std::string_view text);

}  // namespace lastcall::http
