#pragma once

// Converts between HTTP/2 field lists and this library's requests and responses. nghttp2 has already validated the
// syntax of incoming fields.

#include <algorithm>
#include <array>
#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <nghttp2/nghttp2.h>

#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>

#include "http/message/protocol_error.hpp"

namespace lastcall::http {

inline constexpr std::string_view http2_preface{NGHTTP2_CLIENT_MAGIC};

/// Appends a field to `block`. Returns false, and appends nothing, if `block` would exceed `max_size` bytes. The name
/// and the value are each followed by a NUL, which neither can contain.
inline bool append_http2_field(std::string& block, std::string_view name, std::string_view value,
                               std::size_t max_size) {
  const std::size_t start = block.size();
  const std::size_t size = start + name.size() + value.size() + 2;
  if (size > max_size) return false;
  block.resize_and_overwrite(size, [=](char* text, std::size_t) {
    char* const name_end = std::ranges::copy(name, text + start).out;
    *name_end = '\0';
    *std::ranges::copy(value, name_end + 1).out = '\0';
    return size;
  });
  return true;
}

struct http2_head {
  std::uint64_t content_length = 0;
  bool expects_continue = false;
};

/// Fills in `parts` from the fields that `append_http2_field` has stored in `parts.head`. `:authority` becomes `host`,
/// and all `cookie` fields are joined into one.
std::expected<http2_head, protocol_error> read_http2_head(detail::request_parts& parts, head_limits limits);
/// Fills in `parts.trailers` from the fields that are stored in `parts.trailer_section`.
void read_http2_trailers(detail::request_parts& parts);

/// Builds the field lists that nghttp2 sends. Each result is valid until the next call, and only while the argument's
/// headers are unchanged.
class http2_field_list {
 public:
  std::span<const nghttp2_nv> make_response_fields(const response& head, std::string_view date,
                                                   std::optional<std::uint64_t> length);
  std::span<const nghttp2_nv> make_continue_fields();
  std::span<const nghttp2_nv> make_trailer_fields(const header_list& trailers);

 private:
  void add_end_to_end_field(const header_field& field);
  void add_field(std::string_view name, std::string_view value, std::uint8_t flags = NGHTTP2_NV_FLAG_NO_COPY_NAME);

  std::vector<nghttp2_nv> fields_;
  std::array<char, 3> status_digits_{};
  std::array<char, 20> length_digits_{};
};

}  // namespace lastcall::http
