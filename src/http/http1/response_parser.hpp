#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "http/http1/response_head.hpp"

namespace lastcall::http {

/// Parses an HTTP/1 response incrementally, and examines each byte a bounded number of times.
class http1_response_parser {
 public:
  /// This limit also applies to the trailer section and to each chunk size line.
  static constexpr std::size_t max_head_bytes = std::size_t{256} << 10U;

  /// Resets the parser for the next response. A response to a HEAD request has no body, whatever its headers say.
  void begin_response(bool is_head_request);
  /// Keeps the `Date` field in all later responses.
  void keep_date() noexcept { keeps_date_ = true; }

  /// Appends the decoded body to `body`, and returns the number of bytes consumed. The caller passes the remainder
  /// again, followed by any new input. Throws `invalid_response`.
  std::size_t parse_input(std::string_view input, std::string& body);
  /// Returns the number of upcoming bytes that are body data with no framing. The caller can read those directly into
  /// its buffer, and report them with `skip_raw_body`.
  [[nodiscard]] std::uint64_t get_raw_body_size() const noexcept {
    return state_ == state::raw_body ? remaining_bytes_ : 0;
  }
  /// As `get_raw_body_size`, but it also applies within a chunk.
  [[nodiscard]] std::uint64_t get_remaining_data_size() const noexcept {
    return state_ == state::raw_body || state_ == state::chunk_data ? remaining_bytes_ : 0;
  }
  /// Returns the size of the latest chunk or of a body without chunks, or 0 if no more body data can follow.
  [[nodiscard]] std::uint64_t get_segment_size() const noexcept { return state_ == state::done ? 0 : segment_size_; }
  void skip_raw_body(std::size_t count) noexcept;

  [[nodiscard]] const response_framing& get_framing() const noexcept { return head_.framing; }
  /// Moves the head out of the parser. Call it once, after `get_framing().has_head` has become true.
  [[nodiscard]] response take_head() noexcept { return std::move(head_.message); }
  /// Returns the 1xx responses that were parsed since the last call, except 100 and 101.
  [[nodiscard]] std::vector<response> take_interim_responses() noexcept {
    return std::exchange(interim_responses_, {});
  }
  /// Returns the end-to-end trailer fields. The list is final once the response is complete.
  [[nodiscard]] const header_list& get_trailers() const noexcept { return trailers_; }

 private:
  /// head -> raw_body -> done, or head -> (chunk_size -> chunk_data -> chunk_end)* -> chunk_size -> trailers -> done.
  enum class state : std::uint8_t { head, raw_body, chunk_size, chunk_data, chunk_end, trailers, done };

  // Each of these functions returns the number of bytes consumed, or 0 if it needs more input.
  std::size_t read_element(std::string_view input, std::string& body);
  std::size_t read_head(std::string_view input);
  std::size_t read_chunk_size(std::string_view input);
  std::size_t read_chunk_end(std::string_view input);
  std::size_t read_trailers(std::string_view input);

  /// Returns the offset after the next LF, or 0 if `input` does not contain it yet.
  std::size_t find_line_end(std::string_view input);
  /// Returns the offset after the next empty line, or 0 if `input` does not contain it yet.
  std::size_t find_section_end(std::string_view input);
  void set_state(state next) noexcept;

  response_head head_;
  std::vector<response> interim_responses_;
  header_list trailers_;
  std::uint64_t segment_size_ = 0;
  std::uint64_t remaining_bytes_ = 0;  ///< The unread size of the body or of the current chunk.
  std::size_t scanned_bytes_ = 0;      ///< The size of the incomplete element that has been searched.
  state state_ = state::head;
  bool is_head_request_ = false;
  bool keeps_date_ = false;
};

}  // namespace lastcall::http
