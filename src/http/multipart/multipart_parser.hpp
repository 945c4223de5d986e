#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/http/multipart_part.hpp>

namespace lastcall::http {

/// An incremental parser of `multipart/form-data` with no I/O. It takes linear time, and buffers at most one chunk and
/// `max_header_bytes`. It throws an `http_error` for invalid input, and throws it again if the call is repeated.
class multipart_parser {
 public:
  enum class read_result : std::uint8_t {
    ready,       ///< The output parameter has been set.
    ended,       ///< There is no further part, or the current part has no further content.
    need_input,  ///< Call `append_input`, and repeat the call.
  };

  /// Takes the boundary from `content_type`, and throws as `parse_multipart_boundary` does.
  multipart_parser(std::string_view content_type, const multipart_limits& limits);

  /// Appends `chunk`, or marks the end of the body if it is `std::nullopt`. Call it only after `need_input`.
  void append_input(std::optional<std::string_view> chunk);
  /// Skips the rest of the current part, and reads the headers of the next one into `part`.
  read_result read_next_part(multipart_part& part);
  /// Sets `content` to the next non-empty chunk of the current part. The view is valid until `append_input`.
  read_result read_content(std::string_view& content);

  [[nodiscard]] const multipart_limits& get_limits() const noexcept { return limits_; }
  [[nodiscard]] std::size_t get_buffered_size() const noexcept { return buffer_.size(); }

 private:
  /// The states follow each other in this order, except that `content` returns to `headers` for each further part.
  enum class parse_state : std::uint8_t { preamble, headers, content, epilogue, complete };

  struct delimiter_search {
    std::size_t text_size = 0;  ///< The number of unread bytes that certainly precede the next delimiter.
    bool is_found = false;      ///< True if a delimiter follows those bytes.
  };

  [[nodiscard]] std::string_view get_unread_input() const noexcept;
  [[nodiscard]] delimiter_search find_delimiter() const noexcept;
  /// Reads the preamble or a part's content. At a delimiter, it enters the next state and returns `ended`.
  read_result read_section(std::string_view& section_text);
  read_result read_headers(multipart_part& part);
  void skip_epilogue();
  /// Consumes `byte_count` bytes of the current section, or throws if the section then exceeds its limit.
  void consume_section_bytes(std::size_t byte_count);

  multipart_limits limits_;
  std::string delimiter_;
  /// A delimiter begins with CRLF, which the first one can omit.
  std::string buffer_ = "\r\n";
  std::size_t read_offset_ = 0;
  parse_state state_ = parse_state::preamble;
  /// The number of bytes that have been consumed in this state, or that have been searched in `headers`.
  std::uint64_t section_size_ = 0;
  std::size_t part_count_ = 0;
};

}  // namespace lastcall::http
