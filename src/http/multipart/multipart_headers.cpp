#include "http/multipart/multipart_headers.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <optional>
#include <ranges>
#include <utility>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/error.hpp>

#include "http/message/syntax.hpp"
#include "http/message/target.hpp"
#include "os/utf8.hpp"

namespace lastcall::http {
namespace {

/// Removes and returns the start of `input` up to the first of `delimiters`, without surrounding whitespace.
std::string_view consume_until_any(std::string_view& input, std::string_view delimiters) {
  const std::string_view prefix = input.substr(0, input.find_first_of(delimiters));
  input.remove_prefix(prefix.size());
  return trim_whitespace(prefix);
}

/// Removes the quoted string at the start of `input`, and returns its content.
///
/// Browsers send a backslash literally, whereas Go and older versions of curl use it to escape a quote. It is therefore
/// an escape only before a quote that does not end the parameter.
std::string consume_quoted_parameter(std::string_view& input) {
  std::string value;
  for (input.remove_prefix(1); !input.starts_with('"'); input.remove_prefix(1)) {
    if (input.empty()) reject_multipart_body("a header parameter has no closing quote");
    if (input.size() > 2 && input.starts_with("\\\"") && input[2] != ';') input.remove_prefix(1);
    value += input.front();
  }
  input.remove_prefix(1);
  if (!consume_until_any(input, ";").empty()) reject_multipart_body("a header parameter has text after its quotes");
  return value;
}

/// Returns the parameter `name` in `header_value`, such as `form-data; name="a"`, or `std::nullopt` if it is absent.
std::optional<std::string> find_header_parameter(std::string_view header_value, std::string_view name) {
  std::optional<std::string> result;
  consume_until_any(header_value, ";");
  while (!header_value.empty()) {
    header_value.remove_prefix(1);
    const std::string_view key = consume_until_any(header_value, "=;");
    if (!header_value.starts_with('=')) continue;
    header_value.remove_prefix(std::min(header_value.find_first_not_of(" \t", 1), header_value.size()));
    std::string value = header_value.starts_with('"') ? consume_quoted_parameter(header_value)
                                                      : std::string{consume_until_any(header_value, ";")};
    if (!equal_ignoring_case(key, name)) continue;
    if (result) reject_multipart_body(std::format("the header parameter \"{}\" is repeated", name));
    result = std::move(value);
  }
  return result;
}

bool has_header_type(std::string_view header_value, std::string_view type) {
  return equal_ignoring_case(consume_until_any(header_value, ";"), type);
}

/// Decodes the only three escapes that browsers use in a field name or a file name.
std::string decode_form_data_name(std::string_view encoded) {
  std::string decoded;
  while (!encoded.empty()) {
    const std::string_view escape = encoded.substr(0, 3);
    const bool is_escape = escape == "%22" || escape == "%0D" || escape == "%0A";
    decoded += is_escape ? decode_query(escape).front() : encoded.front();
    encoded.remove_prefix(is_escape ? escape.size() : 1);
  }
  return decoded;
}

/// Prefers `filename*` in UTF-8 (RFC 8187), which .NET sends although RFC 7578 forbids it.
std::optional<std::string> find_part_filename(std::string_view disposition) {
  auto filename = find_header_parameter(disposition, "filename").transform(decode_form_data_name);
  const auto extended = find_header_parameter(disposition, "filename*");
  if (!extended) return filename;
  if (equal_ignoring_case(extended->substr(0, 6), "utf-8'")) {
    if (auto decoded = decode_path(extended->substr(extended->rfind('\'') + 1))) return decoded;
  }
  if (!filename) reject_multipart_body("the parameter filename* is not percent-encoded UTF-8");
  return filename;
}

/// Returns the size of the character at the start of the valid UTF-8 `characters` if it is a control character, a line
/// separator or a bidirectional override, and otherwise 0.
std::size_t get_control_character_size(std::string_view characters) {
  // NOLINTBEGIN(misc-misleading-bidirectional): they are escaped.
  constexpr auto control_ranges = std::to_array<std::pair<std::string_view, std::string_view>>({
      {{"\0", 1}, "\x1f"},
      {"\x7f", "\x7f"},
      {"\xc2\x80", "\xc2\x9f"},          // U+0080 to U+009F
      {"\xe2\x80\xa8", "\xe2\x80\xae"},  // U+2028 to U+202E
      {"\xe2\x81\xa6", "\xe2\x81\xa9"},  // U+2066 to U+2069
  });
  // NOLINTEND(misc-misleading-bidirectional)
  for (const auto& [first, last] : control_ranges) {
    const std::string_view character = characters.substr(0, first.size());
    if (character >= first && character <= last) return first.size();
  }
  return 0;
}

void store_unique_header(std::optional<std::string_view>& stored, std::string_view name, std::string_view value) {
  if (stored) reject_multipart_body(std::format("a part has more than one {} header", name));
  stored = value;
}

void require_identity_transfer_encoding(std::string_view encoding) {
  for (const std::string_view identity : {"7bit", "8bit", "binary"}) {
    if (equal_ignoring_case(encoding, identity)) return;
  }
  reject_multipart_body("a part's Content-Transfer-Encoding must be 7bit, 8bit or binary");
}

}  // namespace

void reject_multipart_body(std::string_view reason) {
  throw http_error{400, std::format("malformed multipart body: {}", reason)};
}

std::string parse_multipart_boundary(std::string_view content_type) {
  if (!has_header_type(content_type, "multipart/form-data")) {
    throw http_error{415, "Content-Type must be multipart/form-data"};
  }
  auto boundary = find_header_parameter(content_type, "boundary");
  if (!boundary) reject_multipart_body("Content-Type has no boundary parameter");
  const auto is_printable = [](char byte) { return byte >= ' ' && byte <= '~'; };
  if (boundary->empty() || boundary->size() > 70 || !std::ranges::all_of(*boundary, is_printable)) {
    reject_multipart_body("the boundary must have 1 to 70 printable ASCII characters");
  }
  return std::move(*boundary);
}

multipart_part parse_part_headers(std::string_view lines) {
  std::optional<std::string_view> disposition;
  std::optional<std::string_view> content_type;
  for (const auto characters : std::views::split(lines, std::string_view{"\r\n"})) {
    const std::string_view line{characters};
    const std::string_view name = line.substr(0, line.find(':'));
    if (name.size() == line.size() || !is_token(name)) reject_multipart_body("a part's header is not \"Name: value\"");
    const std::string_view value = trim_whitespace(line.substr(name.size() + 1));
    if (value.find_first_of("\r\n") != std::string_view::npos) {
      reject_multipart_body("a part's header lines must end with CRLF");
    }
    if (equal_ignoring_case(name, "Content-Disposition")) store_unique_header(disposition, name, value);
    if (equal_ignoring_case(name, "Content-Type")) store_unique_header(content_type, name, value);
    if (equal_ignoring_case(name, "Content-Transfer-Encoding")) require_identity_transfer_encoding(value);
  }
  if (!disposition || !has_header_type(*disposition, "form-data")) {
    reject_multipart_body("a part has no \"Content-Disposition: form-data\" header");
  }
  const auto field_name = find_header_parameter(*disposition, "name");
  if (!field_name) reject_multipart_body("a part's Content-Disposition has no name parameter");

  multipart_part part{.name = os::replace_invalid_utf8(decode_form_data_name(*field_name)),
                      .filename = find_part_filename(*disposition).transform(sanitize_filename)};
  if (content_type && !content_type->empty()) part.content_type = os::replace_invalid_utf8(*content_type);
  if (!is_single_line(part.content_type)) reject_multipart_body("a part's Content-Type has a control character");
  return part;
}

std::string sanitize_filename(std::string_view filename) {
  constexpr std::size_t max_filename_bytes = 255;
  if (filename.empty()) return {};
  const std::string segment = os::replace_invalid_utf8(filename.substr(filename.find_last_of("/\\") + 1));
  std::string sanitized;
  for (std::string_view rest = segment; !rest.empty() && sanitized.size() < max_filename_bytes;) {
    const std::size_t control_size = get_control_character_size(rest);
    sanitized += control_size > 0 ? '_' : rest.front();
    rest.remove_prefix(std::max<std::size_t>(control_size, 1));
  }
  // The size limit can split the last character.
  sanitized.resize(std::min(sanitized.size(), os::find_invalid_utf8(sanitized)));
  if (sanitized.empty() || sanitized.starts_with('.')) sanitized.replace(0, 1, "_");
  return sanitized;
}

}  // namespace lastcall::http
