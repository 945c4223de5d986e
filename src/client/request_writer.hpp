#pragma once

// Serialization of HTTP/1.1 requests, with no I/O.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace lastcall::http_client {

/// Appends the parts of a request to a buffer that the caller owns. It does not validate its arguments, so they must
/// come from a parser or from `format_request`.
///
/// A head is `write_request_line`, any number of fields, `write_framing` and `end_fields`. A chunked body is
/// `write_chunk` for each chunk, `write_last_chunk`, any number of trailer fields and `end_fields`.
class request_writer {
 public:
  explicit request_writer(std::string& output) noexcept : output_{output} {}

  /// Writes "/" before a `target` that has an empty path.
  void write_request_line(std::string_view method, std::string_view target);
  void write_field(std::string_view name, std::string_view value) { append_parts(name, ": ", value, "\r\n"); }
  /// Writes `Content-Length`, or `Transfer-Encoding: chunked` if `body_length` is nullopt. Writes neither for a GET or
  /// HEAD with an empty body.
  void write_framing(std::string_view method, std::optional<std::uint64_t> body_length);
  /// Writes the empty line that ends the head or the trailers.
  void end_fields() { output_ += "\r\n"; }

  /// Writes nothing if `data` is empty, because an empty chunk would end the body.
  void write_chunk(std::string_view data);
  void write_last_chunk() { output_ += "0\r\n"; }

 private:
  /// Checks the capacity once, instead of once for each part.
  template <class... Parts>
  void append_parts(const Parts&... parts) {
    const std::size_t offset = output_.size();
    const std::size_t size = (offset + ... + std::string_view{parts}.size());
    output_.resize_and_overwrite(size, [&](char* data, std::size_t) {
      char* next = data + offset;
      ((next += std::string_view{parts}.copy(next, std::string_view::npos)), ...);
      return size;
    });
  }

  std::string& output_;
};

/// Throws `std::invalid_argument` if `name` is not a token, or if `value` contains a control character.
void validate_field(std::string_view name, std::string_view value);
/// Throws `std::invalid_argument` if `method` is not a token.
void validate_method(std::string_view method);

/// A request whose body is in memory.
struct request_message {
  std::string method = "GET";
  std::string target = "/";
  std::vector<std::pair<std::string, std::string>> headers;
  std::string body;
  std::string default_host = "localhost";  ///< The value of `Host`, unless `headers` has that field.
  bool keep_alive = false;                 ///< If false, the request has `Connection: close`.

  /// Returns true if `headers` has a field called `name`, ignoring case.
  [[nodiscard]] bool has_header(std::string_view name) const noexcept;
};

/// Returns the head and body of `message`. Throws `std::invalid_argument` if the method or a header name is not a
/// token, or if the target or a header value contains a control character.
[[nodiscard]] std::string format_request(const request_message& message);

}  // namespace lastcall::http_client
