#include "http/http1/response_parser.hpp"

#include <algorithm>
#include <charconv>
#include <format>
#include <limits>

namespace lastcall::http {

void http1_response_parser::begin_response(bool is_head_request) {
  head_.framing = {};
  interim_responses_.clear();
  trailers_ = {};
  is_head_request_ = is_head_request;
  segment_size_ = 0;
  set_state(state::head);
}

void http1_response_parser::set_state(state next) noexcept {
  state_ = next;
  scanned_bytes_ = 0;
  head_.framing.done = next == state::done;
}

std::size_t http1_response_parser::parse_input(std::string_view input, std::string& body) {
  const std::size_t input_size = input.size();
  while (!input.empty()) {
    const std::size_t consumed = read_element(input, body);
    if (consumed == 0) break;
    input.remove_prefix(consumed);
  }
  return input_size - input.size();
}

std::size_t http1_response_parser::read_element(std::string_view input, std::string& body) {
  switch (state_) {
    case state::head:
      return read_head(input);
    case state::raw_body:
    case state::chunk_data: {
      const auto count = static_cast<std::size_t>(std::min<std::uint64_t>(remaining_bytes_, input.size()));
      body.append(input.substr(0, count));
      skip_raw_body(count);
      return count;
    }
    case state::chunk_size:
      return read_chunk_size(input);
    case state::chunk_end:
      return read_chunk_end(input);
    case state::trailers:
      return read_trailers(input);
    case state::done:
      break;
  }
  return 0;
}

void http1_response_parser::skip_raw_body(std::size_t count) noexcept {
  remaining_bytes_ -= count;
  if (remaining_bytes_ == 0) set_state(state_ == state::chunk_data ? state::chunk_end : state::done);
}

std::size_t http1_response_parser::read_head(std::string_view input) {
  if (input.starts_with('\r') || input.starts_with('\n')) return 1;
  validate_status_line_prefix(input);
  const std::size_t size = find_section_end(input);
  if (size == 0) return 0;
  response_head parsed = parse_response_head(input.substr(0, size), is_head_request_, keeps_date_);

  if (const int status = parsed.message.status(); status < 200 && status != 101) {
    // The limit bounds the memory of a caller that never takes them.
    constexpr std::size_t max_interim_responses = 100;
    if (status != 100 && interim_responses_.size() < max_interim_responses) {
      interim_responses_.push_back(std::move(parsed.message));
    }
    set_state(state::head);
    return size;
  }
  head_ = std::move(parsed);
  remaining_bytes_ = get_framing().length.value_or(std::numeric_limits<std::uint64_t>::max());
  segment_size_ = get_framing().chunked ? 0 : remaining_bytes_;
  set_state(get_framing().done ? state::done : get_framing().chunked ? state::chunk_size : state::raw_body);
  return size;
}

std::size_t http1_response_parser::read_chunk_size(std::string_view input) {
  const std::size_t size = find_line_end(input);
  if (size == 0) return 0;
  const auto [end, error] = std::from_chars(input.data(), input.data() + size, remaining_bytes_, 16);
  if (error != std::errc{} || !std::string_view{"\r\n; \t"}.contains(*end)) {
    throw invalid_response{"a chunk size is not a hexadecimal number"};
  }
  segment_size_ = remaining_bytes_;
  set_state(remaining_bytes_ == 0 ? state::trailers : state::chunk_data);
  return size;
}

std::size_t http1_response_parser::read_chunk_end(std::string_view input) {
  const std::size_t size = input.starts_with('\r') ? 2 : 1;
  if (input.size() < size) return 0;
  if (input[size - 1] != '\n') throw invalid_response{"a chunk is longer than its size"};
  set_state(state::chunk_size);
  return size;
}

std::size_t http1_response_parser::read_trailers(std::string_view input) {
  const std::size_t size = find_section_end(input);
  if (size == 0) return 0;
  trailers_ = parse_trailers(input.substr(0, size));
  set_state(state::done);
  return size;
}

std::size_t http1_response_parser::find_line_end(std::string_view input) {
  const std::size_t line_feed = input.substr(0, max_head_bytes).find('\n', scanned_bytes_);
  if (line_feed != std::string_view::npos) return scanned_bytes_ = line_feed + 1;
  if (input.size() >= max_head_bytes) {
    throw invalid_response{std::format("its head, trailers or a chunk size line exceed {} KiB", max_head_bytes >> 10U)};
  }
  scanned_bytes_ = input.size();
  return 0;
}

std::size_t http1_response_parser::find_section_end(std::string_view input) {
  while (const std::size_t size = find_line_end(input)) {
    std::string_view preceding = input.substr(0, size - 1);
    if (preceding.ends_with('\r')) preceding.remove_suffix(1);
    if (preceding.empty() || preceding.ends_with('\n')) return size;
  }
  return 0;
}

}  // namespace lastcall::http
