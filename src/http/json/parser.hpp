#pragma once

// Runs Boost.JSON's event parser over a request body.

#include <cstddef>
#include <cstdint>
#include <format>
#include <limits>
#include <string>
#include <string_view>

#include <boost/json/basic_parser_impl.hpp>

#include <lastcall/http/error.hpp>

#include "http/json/text_search.hpp"
#include "os/utf8.hpp"

namespace lastcall::http {

struct json_source {
  std::string_view text;
  std::size_t max_depth = 0;
  /// One vectorised pass is faster than the parser's validation, which is then needed only to locate an error.
  bool is_valid_utf8 = os::find_invalid_utf8(text) == std::string_view::npos;
};

/// A handler for boost::json::basic_parser that ignores every event. A derived class hides the functions it needs.
struct json_null_handler {
  using error_code = boost::system::error_code;
  using string_view = boost::json::string_view;

  static constexpr std::size_t max_object_size = std::numeric_limits<std::size_t>::max();
  static constexpr std::size_t max_array_size = max_object_size;
  static constexpr std::size_t max_key_size = max_object_size;
  static constexpr std::size_t max_string_size = max_object_size;

  static bool on_document_begin(error_code&) { return true; }
  static bool on_document_end(error_code&) { return true; }
  static bool on_key_part(string_view, std::size_t, error_code&) { return true; }
  static bool on_key(string_view, std::size_t, error_code&) { return true; }
  static bool on_string_part(string_view, std::size_t, error_code&) { return true; }
  static bool on_string(string_view, std::size_t, error_code&) { return true; }
  static bool on_number_part(string_view, error_code&) { return true; }
  static bool on_int64(std::int64_t, string_view, error_code&) { return true; }
  static bool on_uint64(std::uint64_t, string_view, error_code&) { return true; }
  static bool on_double(double, string_view, error_code&) { return true; }
  static bool on_bool(bool, error_code&) { return true; }
  static bool on_null(error_code&) { return true; }
  static bool on_comment_part(string_view, error_code&) { return true; }
  static bool on_comment(string_view, error_code&) { return true; }
};

/// Calls `write(chunk, has_more)` with consecutive chunks of `text`, with `\ufffd` for each lone surrogate, which
/// Boost.JSON rejects. Offsets are unchanged. Chunks end only inside strings, so no number is split.
void write_with_valid_surrogates(std::string_view text, const auto& write) {
  constexpr std::string_view replacement = "\\ufffd";
  constexpr std::size_t max_batch_size = 4096;  // Resuming the parser costs time for each level of nesting.
  std::string batch;
  std::size_t offset = 0;
  for (std::size_t next = find_lone_surrogate(text, 0); next != std::string_view::npos;
       next = find_lone_surrogate(text, offset)) {
    const std::string_view unchanged = text.substr(offset, next - offset);
    if (batch.size() + unchanged.size() <= max_batch_size) {
      batch += unchanged;
    } else {
      write(batch, true);
      batch.clear();
      write(unchanged, true);
    }
    batch += replacement;
    offset = next + replacement.size();
  }
  write(batch, true);
  write(text.substr(offset), false);
}

struct json_syntax_error {
  boost::system::error_code code;  ///< It is zero if the text is valid.
  std::size_t offset = 0;
};

/// Sends `text` to `parser` until its end, a syntax error, or an event for which the handler returns false.
json_syntax_error run_json_parser(auto& parser, std::string_view text) {
  json_syntax_error result;
  write_with_valid_surrogates(text, [&](std::string_view chunk, bool has_more) {
    if (result.code || (chunk.empty() && has_more)) return;
    const std::size_t parsed_size = parser.write_some(has_more, chunk.data(), chunk.size(), result.code);
    result.offset += parsed_size;
    if (!result.code && parsed_size != chunk.size()) result.code = boost::json::error::extra_data;
  });
  return result;
}

inline boost::json::parse_options make_parse_options(const json_source& source) {
  boost::json::parse_options options;
  options.max_depth = source.max_depth;
  options.allow_invalid_utf8 = source.is_valid_utf8;
  return options;
}

/// Sends the events of `source` to a `Handler` constructed from `arguments`, and returns its `get_result()`.
/// Throws http_error 400 if the text is empty, malformed or nested deeper than `source.max_depth`.
template <class Handler>
auto parse_json(const json_source& source, const auto&... arguments) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  const std::size_t start = source.text.starts_with(byte_order_mark) ? byte_order_mark.size() : 0;
  if (start == source.text.size()) throw http_error{400, "the body is empty"};

  boost::json::basic_parser<Handler> parser{make_parse_options(source), arguments...};
  const auto [code, offset] = run_json_parser(parser, source.text.substr(start));
  if (code == boost::json::error::too_deep) {
    throw http_error{400, std::format("JSON is nested deeper than {} levels", source.max_depth)};
  }
  if (code) {
    throw http_error{400, std::format("the body is not valid JSON: {} at byte {}", code.message(), start + offset)};
  }
  return parser.handler().get_result();
}

}  // namespace lastcall::http
