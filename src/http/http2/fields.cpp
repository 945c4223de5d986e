#include "http/http2/fields.hpp"

#include <charconv>

#include "http/http1/response_writer.hpp"
#include "http/message/hop_by_hop.hpp"
#include "http/message/read_target.hpp"
#include "http/message/syntax.hpp"
#include "http/message/target.hpp"

namespace lastcall::http {
namespace {

void for_each_stored_field(const std::string& block, auto visit) {
  for (const char* cursor = block.c_str(); cursor != std::to_address(block.end());) {
    const std::string_view name{cursor};
    const std::string_view value{cursor + name.size() + 1};
    cursor += name.size() + value.size() + 2;
    visit(header_field{.name = name, .value = value});
  }
}

constexpr std::string_view cookie_separator = "; ";

// A client may split its cookies over many fields, and a handler must see one (RFC 9113, 8.2.3). The joined value is
// appended to `parts.head`, which must have the capacity for it, because the other fields are views of that string.
void join_cookies(detail::request_parts& parts) {
  const auto is_cookie = [](const header_field& field) { return field.name == "cookie"; };
  const std::size_t start = parts.head.size();
  for (const header_field& field : parts.headers) {
    if (!is_cookie(field)) continue;
    if (parts.head.size() > start) parts.head += cookie_separator;
    parts.head += field.value;
  }
  std::erase_if(parts.headers, is_cookie);
  parts.headers.push_back({.name = "cookie", .value = std::string_view{parts.head}.substr(start)});
}

/// Writes the decimal digits of `number` to `buffer`, which must be large enough, and returns them.
std::string_view format_field_number(std::span<char> buffer, std::uint64_t number) noexcept {
  return {buffer.data(), std::to_chars(buffer.data(), std::to_address(buffer.end()), number).ptr};
}

struct http2_head_reader {
  void read_field(const header_field& field) {
    if (field.name.starts_with(':')) return read_pseudo_field(field);
    if (field.name == "host") return read_host(field.value);
    parts.headers.push_back(field);
    if (field.name == "cookie") {
      ++cookie_count;
      max_joined_cookie_size += field.value.size() + cookie_separator.size();
    } else if (field.name == "content-length") {
      head.content_length = from_text<std::uint64_t>::parse(field.value).value_or(0);
    } else if (field.name == "expect") {
      head.expects_continue = true;
      if (!equal_ignoring_case(field.value, "100-continue")) error = unsupported_expectation;
    }
  }

  void read_pseudo_field(const header_field& field) {
    if (field.name == ":authority") read_host(field.value);
    if (field.name == ":method") parts.method = field.value;
    if (field.name == ":path") parts.target = field.value;
  }

  void read_host(std::string_view name) {
    if (!is_host(name) || (host && !equal_ignoring_case(*host, name))) error = invalid_host;
    if (!host) parts.headers.push_back({.name = "host", .value = name});
    host = name;
  }

  detail::request_parts& parts;
  http2_head head;
  std::optional<protocol_error> error;
  std::optional<std::string_view> host;
  int cookie_count = 0;
  std::size_t max_joined_cookie_size = 0;
};

}  // namespace

[[gnu::flatten]] std::expected<http2_head, protocol_error> read_http2_head(detail::request_parts& parts,
                                                                           head_limits limits) {
  http2_head_reader reader{.parts = parts};
  for_each_stored_field(parts.head, [&](const header_field& field) { reader.read_field(field); });
  if (reader.cookie_count > 1) {
    if (const std::size_t size = parts.head.size() + reader.max_joined_cookie_size; size > parts.head.capacity()) {
      parts.headers.clear();
      parts.head.reserve(size);
      return read_http2_head(parts, limits);
    }
    join_cookies(parts);
  }
  parts.version = 20;
  std::optional<protocol_error> error = reader.error;
  if (!error && parts.target.size() > limits.max_target_bytes) error = target_too_long;
  if (!error) error = read_target(parts, limits);
  if (error) return std::unexpected{*error};
  return reader.head;
}

void read_http2_trailers(detail::request_parts& parts) {
  for_each_stored_field(parts.trailer_section, [&](const header_field& field) { parts.trailers.push_back(field); });
}

void http2_field_list::add_field(std::string_view name, std::string_view value, std::uint8_t flags) {
  // nghttp2 does not modify the bytes. Without a NO_COPY flag it copies them, and converts the name to lower case.
  const auto to_bytes = [](std::string_view text) {
    return reinterpret_cast<std::uint8_t*>(const_cast<char*>(text.data()));
  };
  fields_.push_back({.name = to_bytes(name),
                     .value = to_bytes(value),
                     .namelen = name.size(),
                     .valuelen = value.size(),
                     .flags = flags});
}

[[gnu::flatten]] std::span<const nghttp2_nv> http2_field_list::make_response_fields(
    const response& head, std::string_view date, std::optional<std::uint64_t> length) {
  fields_.clear();
  add_field(":status", format_field_number(status_digits_, static_cast<std::uint64_t>(head.status())));
  add_field("date", date);
  const header_list& headers = head.headers();
  std::size_t index = 0;
  if (const std::string_view type = headers.get_static_content_type(); !type.empty()) {
    add_field("content-type", type, NGHTTP2_NV_FLAG_NO_COPY_NAME | NGHTTP2_NV_FLAG_NO_COPY_VALUE);
    ++index;
  }
  if (length && may_have_body(head.status())) add_field("content-length", format_field_number(length_digits_, *length));
  for (; index < headers.size(); ++index) add_end_to_end_field(headers[index]);
  return fields_;
}

std::span<const nghttp2_nv> http2_field_list::make_trailer_fields(const header_list& trailers) {
  fields_.clear();
  for (const header_field field : trailers) add_end_to_end_field(field);
  return fields_;
}

void http2_field_list::add_end_to_end_field(const header_field& field) {
  if (!is_forbidden_in_http2(field.name)) add_field(field.name, trim_whitespace(field.value), NGHTTP2_NV_FLAG_NONE);
}

std::span<const nghttp2_nv> http2_field_list::make_continue_fields() {
  fields_.clear();
  add_field(":status", "100");
  return fields_;
}

}  // namespace lastcall::http
