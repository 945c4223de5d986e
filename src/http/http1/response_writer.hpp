#pragma once

#include <cstdint>
#include <ctime>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/http/response.hpp>

namespace lastcall::http {

inline constexpr std::string_view continue_response = "HTTP/1.1 100 Continue\r\n\r\n";

/// Formats the value of the `Date` header, at most once per second.
class date_cache {
 public:
  /// Returns `now` as an HTTP date. The view is valid until the next call.
  std::string_view get_date(std::time_t now) {
    if (now != second_) format_date(now);
    return text_;
  }

 private:
  void format_date(std::time_t now);

  std::time_t second_ = -1;
  std::string text_;
};

constexpr bool may_have_body(int status) noexcept {
  return status >= 200 && status != 204 && status != 304;
}

/// The values of the response headers that the server generates.
struct generated_fields {
  std::string_view date;
  std::string_view connection;  ///< If it is empty, the `Connection` header is omitted.
  std::optional<std::uint64_t> length;
  bool chunked = false;
};

/// Appends the size line for a chunk of `size` bytes to `output`.
void write_chunk_size(std::string& output, std::size_t size);

/// Appends the status line, the headers of `head`, the `generated` headers and the empty line to `output`.
void write_head(std::string& output, const response& head, const generated_fields& generated);

}  // namespace lastcall::http
