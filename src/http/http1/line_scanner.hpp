#pragma once

#include <cstddef>
#include <expected>
#include <string_view>

#include "http/message/protocol_error.hpp"

namespace lastcall::http {

/// Finds the end of a line or of a field section in input that grows between calls, and examines each byte once. It
/// rejects a bare line feed and a folded line, because parsers disagree on their meaning.
class line_scanner {
 public:
  /// Returns the offset after the next CRLF, or 0 if `input` does not contain it yet.
  std::expected<std::size_t, protocol_error> find_line_end(std::string_view input) noexcept {
    const std::size_t line_feed = input.find('\n', search_offset_);
    if (line_feed == std::string_view::npos) {
      search_offset_ = input.size();
      return 0;
    }
    if (line_feed == 0 || input[line_feed - 1] != '\r')
      return std::unexpected{protocol_error{.reason = "a line ends in a bare line feed"}};
    return line_start_ = search_offset_ = line_feed + 1;
  }

  /// Returns the offset after the next empty line, or 0 if `input` does not contain it yet.
  std::expected<std::size_t, protocol_error> find_section_end(std::string_view input) noexcept {
    while (true) {
      const std::string_view line = input.substr(line_start_);
      if (line.starts_with("\r\n")) return line_start_ + 2;
      if (line.starts_with(' ') || line.starts_with('\t'))
        return std::unexpected{protocol_error{.reason = "a header line is folded"}};
      if (const auto end = find_line_end(input); !end || *end == 0) return end;
    }
  }

  /// Returns the total size of the complete lines that have been found.
  [[nodiscard]] std::size_t get_scanned_size() const noexcept { return line_start_; }

 private:
  std::size_t line_start_ = 0;
  std::size_t search_offset_ = 0;
};

}  // namespace lastcall::http
