#include "http/message/file_headers.hpp"

#include <algorithm>
#include <chrono>
#include <format>
#include <sstream>
#include <utility>

#include <lastcall/core/from_text.hpp>

#include "http/http1/response_writer.hpp"
#include "http/message/field_lists.hpp"

namespace lastcall::http {
namespace {

/// Parses any of the three date formats of RFC 9110, 5.6.7.
std::optional<std::time_t> parse_http_date(std::string_view text) {
  for (const char* pattern : {"%a, %d %b %Y %T GMT", "%a, %d-%b-%y %T GMT", "%a %b %e %T %Y"}) {
    std::istringstream source{std::string{text}};
    source.imbue(std::locale::classic());
    std::chrono::sys_seconds parsed_time;
    if (std::chrono::from_stream(source, pattern, parsed_time) &&
        source.peek() == std::istringstream::traits_type::eof()) {
      return parsed_time.time_since_epoch().count();
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<byte_range> parse_range(std::string_view header, std::uint64_t size) noexcept {
  constexpr std::string_view unit = "bytes=";
  if (!equal_ignoring_case(header.substr(0, unit.size()), unit) || !header.contains('-') || size == 0)
    return std::nullopt;
  header.remove_prefix(unit.size());
  const std::string_view first_text = header.substr(0, header.find('-'));
  const std::string_view last_text = header.substr(first_text.size() + 1);
  const auto first = from_text<std::uint64_t>::parse(first_text);
  const auto last = from_text<std::uint64_t>::parse(last_text);
  if (first_text.empty() && last)
    return byte_range{.first = size - std::min(size, *last), .count = std::min(size, *last)};
  if (!first || (!last_text.empty() && (!last || *last < *first))) return std::nullopt;
  if (*first >= size) return byte_range{};
  return byte_range{.first = *first, .count = std::min(last.value_or(size), size - 1) - *first + 1};
}

file_version::file_version(file_validators validators, std::uint64_t size, std::time_t now)
    : validators_{std::move(validators)}, size_{size} {
  validators_.modification_time = std::min(validators_.modification_time, now);
  last_modified_ = date_cache{}.get_date(validators_.modification_time);
}

file_version::precondition_result file_version::evaluate_preconditions(const request& incoming) const {
  if (incoming.method() != "GET" && incoming.method() != "HEAD") return precondition_result::passed;
  if (!is_expected_version(incoming)) return precondition_result::failed;
  return is_cached_version(incoming) ? precondition_result::not_modified : precondition_result::passed;
}

bool file_version::is_expected_version(const request& incoming) const {
  if (incoming.header("If-Match")) {
    return has_matching_item(incoming.headers(), "If-Match",
                             [this](std::string_view item) { return item == "*" || item == validators_.entity_tag; });
  }
  const auto limit = incoming.header("If-Unmodified-Since").and_then(parse_http_date);
  return !limit || validators_.modification_time <= *limit;
}

bool file_version::is_cached_version(const request& incoming) const {
  if (!incoming.header("If-None-Match")) return matches_date(incoming.header("If-Modified-Since"));
  return has_matching_item(incoming.headers(), "If-None-Match", [this](std::string_view item) {
    return item == "*" || item.substr(item.starts_with("W/") ? 2 : 0) == validators_.entity_tag;
  });
}

// Only the exact date matches, because a rollback restores a file that is older than the client's copy.
bool file_version::matches_date(std::optional<std::string_view> date) const {
  return validators_.is_time_reliable && date == last_modified_;
}

std::optional<byte_range> file_version::select_range(const request& incoming) const {
  if (incoming.method() != "GET") return std::nullopt;
  if (const auto validator = incoming.header("If-Range")) {
    if (validator != validators_.entity_tag && !matches_date(validator)) return std::nullopt;
  } else if (!validators_.is_time_reliable && !incoming.header("If-Match")) {
    // A client that echoes Last-Modified here is resuming, and every version may have had that date.
    if (incoming.header("If-Unmodified-Since") == last_modified_) return std::nullopt;
  }
  return parse_range(incoming.header("Range").value_or(""), size_);
}

}  // namespace lastcall::http
