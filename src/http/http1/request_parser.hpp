#pragma once

#include <cstddef>
#include <cstdint>
#include <expected>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/http/request.hpp>

#include "http/message/protocol_error.hpp"

namespace lastcall::http {

/// The framing of a request, which its head determines.
struct http1_framing {
  std::uint64_t content_length = 0;
  bool is_http10 = false;
  bool keep_alive = false;
  bool expects_continue = false;
  bool done = false;  ///< The whole request has been read.
};

/// The position of the parser in a body. A segment is a chunk, or a whole body that has a `Content-Length`.
struct body_progress {
  std::uint64_t decoded_size = 0;
  std::uint64_t segment_size = 0;    ///< The size of the latest segment.
  std::uint64_t remaining_size = 0;  ///< The unread part of that segment.
};

/// Parses consecutive HTTP/1 requests. It is stricter than Beast's parser, which it wraps: it rejects any request whose
/// framing is ambiguous.
///
/// Each read function returns the number of bytes that it consumed. The caller passes the remainder again, followed by
/// any new input.
class http1_parser {
 public:
  using result = std::expected<std::size_t, protocol_error>;

  http1_parser();
  http1_parser(const http1_parser&) = delete;
  http1_parser& operator=(const http1_parser&) = delete;
  ~http1_parser();

  /// Starts parsing a request into `parts`, which must be empty and must not move until the request is complete.
  void begin_request(detail::request_parts& parts, head_limits limits) noexcept;

  /// Returns 0 until `input` contains the complete head.
  result read_head(std::string_view input);
  /// Appends the decoded body to `body`. Returns a 413 error if its total size would exceed `max_body_bytes`.
  result read_body(std::string_view input, std::uint64_t max_body_bytes, std::string& body);

  [[nodiscard]] body_progress get_body_progress() const noexcept;
  /// Accounts for `size` bytes of the current segment that the caller has read itself.
  void skip_body_data(std::size_t size);

  [[nodiscard]] const http1_framing& get_framing() const noexcept { return framing_; }

 private:
  class reader;
  http1_framing framing_;
  std::unique_ptr<std::optional<reader>> reader_;
};

}  // namespace lastcall::http
