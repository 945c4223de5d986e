#pragma once

#include <cstddef>

namespace lastcall::http {

/// The cause of rejecting a request. `reason` is static text, and never quotes the client's input.
struct protocol_error {
  int status = 400;
  const char* reason = "";
  const char* setting = nullptr;  ///< The name of the setting whose limit the request exceeds, if any.
};

struct head_limits {
  /// Limits the request line plus the headers. It also applies to each chunk size line, and to the trailers.
  std::size_t max_head_bytes = 0;
  std::size_t max_target_bytes = 0;
  /// Set for a proxy, whose app validates the target. Any path is then accepted, and `OPTIONS *` is routed as "/".
  bool accepts_any_target = false;
};

inline constexpr protocol_error head_too_large{
    .status = 431, .reason = "the headers are too large", .setting = "MAX_HEADER_BYTES"};
inline constexpr protocol_error target_too_long{
    .status = 414, .reason = "the target is too long", .setting = "MAX_TARGET_BYTES"};
inline constexpr protocol_error body_too_large{
    .status = 413, .reason = "the body is too large", .setting = "MAX_BODY_BYTES"};
inline constexpr protocol_error request_timeout{.status = 408, .reason = "the request took too long to arrive"};
inline constexpr protocol_error out_of_memory{.status = 503, .reason = "the service is overloaded"};
inline constexpr protocol_error invalid_host{.reason = "the Host header is malformed"};
inline constexpr protocol_error unsupported_expectation{.status = 417,
                                                        .reason = "the Expect header must be 100-continue"};

}  // namespace lastcall::http
