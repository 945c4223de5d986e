#include "http/multipart/multipart_parser.hpp"

#include <algorithm>
#include <cassert>
#include <format>

#include <lastcall/http/error.hpp>

#include "http/message/syntax.hpp"
#include "http/multipart/multipart_headers.hpp"

namespace lastcall::http {
namespace {

/// The number of bytes after a boundary that show whether it is a delimiter: "--", CRLF, or padding.
constexpr std::size_t delimiter_suffix_size = 2;

[[noreturn]] void reject_multipart_size(std::string_view subject, std::string_view limit_name, std::uint64_t limit) {
  throw http_error{413, std::format("{} exceeds {} of {}", subject, limit_name, limit)};
}

}  // namespace

multipart_parser::multipart_parser(std::string_view content_type, const multipart_limits& limits)
    : limits_{limits}, delimiter_{"\r\n--" + parse_multipart_boundary(content_type)} {}

void multipart_parser::append_input(std::optional<std::string_view> chunk) {
  assert(state_ != parse_state::complete);
  if (chunk) {
    buffer_.erase(0, read_offset_).append(*chunk);
    read_offset_ = 0;
    return;
  }
  if (state_ == parse_state::preamble) reject_multipart_body("it has no boundary line that ends with CRLF");
  if (state_ != parse_state::epilogue) reject_multipart_body("it ends before its closing boundary");
  state_ = parse_state::complete;
}

multipart_parser::read_result multipart_parser::read_next_part(multipart_part& part) {
  while (state_ == parse_state::preamble || state_ == parse_state::content) {
    std::string_view skipped;
    if (read_section(skipped) == read_result::need_input) return read_result::need_input;
  }
  if (state_ == parse_state::headers) return read_headers(part);
  if (state_ == parse_state::complete) return read_result::ended;
  skip_epilogue();
  return read_result::need_input;
}

multipart_parser::read_result multipart_parser::read_content(std::string_view& content) {
  return state_ == parse_state::content ? read_section(content) : read_result::ended;
}

std::string_view multipart_parser::get_unread_input() const noexcept {
  return std::string_view{buffer_}.substr(read_offset_);
}

// Only the first byte of a delimiter is a CR, so partial matches cannot overlap and the search is linear.
multipart_parser::delimiter_search multipart_parser::find_delimiter() const noexcept {
  const std::string_view input = get_unread_input();
  for (auto start = input.find('\r'); start != std::string_view::npos; start = input.find('\r', start + 1)) {
    const std::string_view candidate = input.substr(start, delimiter_.size());
    if (!delimiter_.starts_with(candidate)) continue;
    const std::string_view suffix = input.substr(start + candidate.size(), delimiter_suffix_size);
    if (suffix.size() < delimiter_suffix_size) return {.text_size = start};
    if (suffix == "--" || suffix == "\r\n" || suffix.front() == ' ' || suffix.front() == '\t') {
      return {.text_size = start, .is_found = true};
    }
  }
  return {.text_size = input.size()};
}

multipart_parser::read_result multipart_parser::read_section(std::string_view& section_text) {
  const delimiter_search search = find_delimiter();
  if (search.text_size > 0) {
    section_text = get_unread_input().substr(0, search.text_size);
    consume_section_bytes(search.text_size);
    return read_result::ready;
  }
  if (!search.is_found) return read_result::need_input;
  read_offset_ += delimiter_.size();
  section_size_ = 0;
  state_ = get_unread_input().starts_with("--") ? parse_state::epilogue : parse_state::headers;
  if (state_ == parse_state::epilogue) read_offset_ += delimiter_suffix_size;
  return read_result::ended;
}

multipart_parser::read_result multipart_parser::read_headers(multipart_part& part) {
  constexpr std::string_view terminator = "\r\n\r\n";
  if (part_count_ == limits_.max_parts) {
    reject_multipart_size("the number of multipart parts", "max_parts", limits_.max_parts);
  }
  // The input begins with the rest of the boundary line.
  const std::string_view input = get_unread_input().substr(0, limits_.max_header_bytes);
  const std::size_t end = input.find(terminator, section_size_);
  if (end == std::string_view::npos) {
    if (input.size() == limits_.max_header_bytes) {
      reject_multipart_size("the header section of a multipart part", "max_header_bytes", limits_.max_header_bytes);
    }
    section_size_ = input.size() - std::min(input.size(), terminator.size());
    return read_result::need_input;
  }
  const std::string_view padding = input.substr(0, input.find("\r\n"));
  if (!trim_whitespace(padding).empty()) reject_multipart_body("a boundary line has trailing text");
  part = parse_part_headers(input.substr(0, end).substr(std::min(padding.size() + 2, end)));
  read_offset_ += end + terminator.size();
  section_size_ = 0;
  state_ = parse_state::content;
  ++part_count_;
  return read_result::ready;
}

void multipart_parser::skip_epilogue() {
  const std::string_view input = get_unread_input();
  if (section_size_ == 0 && !input.empty() && !std::string_view{" \t\r\n"}.contains(input.front())) {
    reject_multipart_body("the closing boundary has trailing text");
  }
  consume_section_bytes(input.size());
}

void multipart_parser::consume_section_bytes(std::size_t byte_count) {
  const std::uint64_t new_size = section_size_ + byte_count;
  if (state_ == parse_state::content && new_size > limits_.max_part_bytes) {
    reject_multipart_size("a multipart part", "max_part_bytes", limits_.max_part_bytes);
  }
  if (state_ == parse_state::preamble && new_size > limits_.max_header_bytes) {
    reject_multipart_body(std::format("its first {} bytes have no boundary line", limits_.max_header_bytes));
  }
  if (state_ == parse_state::epilogue && new_size > limits_.max_header_bytes) {
    reject_multipart_size("the text after the closing boundary", "max_header_bytes", limits_.max_header_bytes);
  }
  section_size_ = new_size;
  read_offset_ += byte_count;
}

}  // namespace lastcall::http
