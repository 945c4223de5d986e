#include "http/http1/response_head.hpp"

#include <algorithm>
#include <charconv>
#include <forward_list>
#include <ranges>
#include <utility>

#include "http/http1/response_writer.hpp"
#include "http/message/hop_by_hop.hpp"

namespace lastcall::http {
namespace {

constexpr std::string_view http_version_prefix = "HTTP/";

/// Removes the next line from `text`, and returns it without its LF or CRLF.
std::string_view take_head_line(std::string_view& text) noexcept {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  if (line.ends_with('\r')) line.remove_suffix(1);
  return line;
}

bool starts_with_fold(std::string_view text) noexcept {
  return text.starts_with(' ') || text.starts_with('\t');
}

/// Iterates over field lines. It joins folded lines and replaces control characters with spaces (RFC 9112, 5.2 and
/// RFC 9110, 5.5), and skips a line that has no valid name. A field stays valid for the lifetime of the reader.
class lenient_field_reader {
 public:
  explicit lenient_field_reader(std::string_view text) noexcept : text_{text} {}

  std::optional<header_field> read_field() {
    while (!text_.empty()) {
      std::string_view line = take_head_line(text_);
      if (starts_with_fold(text_) || !is_single_line(line)) [[unlikely]] {
        line = normalize_line(line);
      }
      const std::size_t colon = line.find(':');
      if (colon == std::string_view::npos || starts_with_fold(line)) continue;
      const std::string_view name = trim_whitespace(line.substr(0, colon));
      if (is_token(name)) return header_field{.name = name, .value = trim_whitespace(line.substr(colon + 1))};
    }
    return std::nullopt;
  }

 private:
  std::string_view normalize_line(std::string_view first_line) {
    std::string& line = normalized_lines_.emplace_front(first_line);
    while (starts_with_fold(text_)) line.append(" ").append(trim_whitespace(take_head_line(text_)));
    std::ranges::replace_if(line, [](const char& byte) { return !is_single_line({&byte, 1}); }, ' ');
    return line;
  }

  std::string_view text_;
  std::forward_list<std::string> normalized_lines_;
};

struct status_line {
  int status = 0;
  bool is_persistent_by_default = false;
};

status_line parse_status_line(std::string_view line) {
  const std::size_t version_end = std::min(line.find_first_of(" \t"), line.size());
  const std::string_view version =
      line.substr(0, version_end).substr(std::min(http_version_prefix.size(), version_end));
  const std::string_view status_and_reason = trim_whitespace(line.substr(version_end));
  int status = 0;
  const auto* const status_end =
      std::from_chars(status_and_reason.data(), status_and_reason.data() + status_and_reason.size(), status).ptr;
  if (status_end - status_and_reason.data() != 3 || status < 100)
    throw invalid_response{"the status is not a number from 100 to 999"};
  return {.status = status, .is_persistent_by_default = version.starts_with("1.") && version != "1.0"};
}

/// The fields that decide how a body is delimited and whether the connection can be reused.
struct framing_fields {
  connection_options connection;
  std::optional<std::uint64_t> length;
  std::optional<std::chrono::seconds> idle_timeout;
  bool has_invalid_length = false;
  bool has_unknown_coding = false;
  bool is_chunked = false;

  void add_field(const header_field& field) {
    if (equal_ignoring_case(field.name, "Connection")) {
      connection.add_field_value(field.value);
    } else if (equal_ignoring_case(field.name, "Content-Length")) {
      add_lengths(field.value);
    } else if (equal_ignoring_case(field.name, "Transfer-Encoding")) {
      add_codings(field.value);
    } else if (equal_ignoring_case(field.name, "Keep-Alive")) {
      add_idle_timeout(field.value);
    }
  }

  void add_lengths(std::string_view value) {
    if (value.empty()) has_invalid_length = true;
    for (const auto item : std::views::split(value, ',')) {
      const std::string_view digits = trim_whitespace(std::string_view{item});
      std::uint64_t number = 0;
      const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
      const bool is_number = error == std::errc{} && end == digits.data() + digits.size();
      if (!is_number || length.value_or(number) != number) has_invalid_length = true;
      length = number;
    }
  }

  void add_codings(std::string_view value) {
    is_chunked = is_chunked || list_contains(value, "chunked");
    has_unknown_coding =
        has_unknown_coding || has_matching_item(value, [](std::string_view coding) {
          return !coding.empty() && !equal_ignoring_case(coding, "chunked") && !equal_ignoring_case(coding, "identity");
        });
  }

  void add_idle_timeout(std::string_view value) {
    for (const auto item : std::views::split(value, ',')) {
      const std::string_view parameter{item};
      const std::size_t separator = parameter.find('=');
      if (separator == std::string_view::npos) continue;
      if (!equal_ignoring_case(trim_whitespace(parameter.substr(0, separator)), "timeout")) continue;
      const std::string_view digits = trim_whitespace(parameter.substr(separator + 1));
      std::uint32_t seconds = 0;
      if (std::from_chars(digits.data(), digits.data() + digits.size(), seconds).ec == std::errc{}) {
        idle_timeout = std::chrono::seconds{seconds};
      }
    }
  }
};

response_framing decide_framing(const status_line& line, const framing_fields& fields, bool is_head_request) {
  response_framing framing{.idle_timeout = fields.idle_timeout, .has_head = true};
  if (line.status == 101) return framing;
  const bool has_body = !is_head_request && may_have_body(line.status);
  if (has_body && fields.has_unknown_coding)
    throw invalid_response{"Transfer-Encoding has a coding other than chunked"};
  if (has_body && fields.has_invalid_length && !fields.is_chunked) {
    throw invalid_response{"Content-Length is not a number, or has different values"};
  }
  framing.chunked = fields.is_chunked;
  if (!fields.is_chunked && !fields.has_invalid_length) framing.length = fields.length;
  framing.done = !has_body || framing.length == 0U;
  // After ambiguous framing, the app may not agree on where the next response starts (RFC 9112, 6.1).
  const bool is_ambiguous =
      fields.has_invalid_length || (fields.is_chunked && (fields.length || !line.is_persistent_by_default));
  framing.keep_alive = (line.is_persistent_by_default || fields.connection.has_keep_alive()) &&
                       !fields.connection.has_close() && !is_ambiguous &&
                       (framing.done || !framing.ends_with_connection());
  return framing;
}

header_list remove_connection_fields(const header_list& fields, const connection_options& connection) {
  header_list remaining;
  for (const header_field field : fields) {
    if (!connection.contains(field.name)) remaining.append_field(field.name, field.value);
  }
  return remaining;
}

}  // namespace

void validate_status_line_prefix(std::string_view input) {
  const std::string_view prefix = input.substr(0, http_version_prefix.size());
  if (!equal_ignoring_case(prefix, http_version_prefix.substr(0, prefix.size()))) {
    throw invalid_response{"it does not start with an HTTP status line"};
  }
}

response_head parse_response_head(std::string_view text, bool is_head_request, bool keeps_date) {
  const status_line line = parse_status_line(take_head_line(text));
  constexpr std::size_t typical_field_count = 16;
  header_list headers;
  headers.reserve(text.size(), typical_field_count);
  header_list upgrade_headers;
  lenient_field_reader reader{text};
  framing_fields fields;
  while (const auto field = reader.read_field()) {
    if (!is_hop_by_hop(field->name)) {
      if (keeps_date || !equal_ignoring_case(field->name, "Date")) headers.append_field(field->name, field->value);
    } else if (!equal_ignoring_case(field->name, "Upgrade")) {
      fields.add_field(*field);
    } else if (line.status == 101 || line.status == 426) {
      upgrade_headers.append_field(field->name, field->value);
    }
  }
  if (fields.connection.has_field_names()) headers = remove_connection_fields(headers, fields.connection);
  for (const header_field field : upgrade_headers) headers.append_field(field.name, field.value);

  return {.message = response{detail::unchecked_status{line.status}, std::move(headers)},
          .framing = decide_framing(line, fields, is_head_request)};
}

header_list parse_trailers(std::string_view text) {
  header_list trailers;
  for (lenient_field_reader reader{text}; const auto field = reader.read_field();) {
    if (!is_hop_by_hop(field->name)) trailers.append_field(field->name, field->value);
  }
  return trailers;
}

}  // namespace lastcall::http
