#pragma once

#include <string>
#include <string_view>

#include "http/http1/response_parser.hpp"

namespace lastcall::http_client {

/// Feeds a response parser with input that is split at arbitrary points, and buffers the bytes that the parser cannot
/// consume yet. It performs no I/O.
class response_reader {
 public:
  /// Parses `input`, and appends the body bytes in it to `body`. Throws `http::invalid_response` if it is malformed.
  void consume(std::string_view input, std::string& body) {
    if (unparsed_.empty()) {
      const std::size_t consumed_size = parser_.parse_input(input, body);
      if (consumed_size < input.size()) unparsed_ = input.substr(consumed_size);
      return;
    }
    unparsed_.append(input);
    unparsed_.erase(0, parser_.parse_input(unparsed_, body));
    if (unparsed_.empty()) unparsed_.shrink_to_fit();
  }

  /// Returns true if part of a line, or bytes after the end of the response, are buffered.
  [[nodiscard]] bool has_unparsed_input() const noexcept { return !unparsed_.empty(); }
  [[nodiscard]] http::http1_response_parser& get_parser() noexcept { return parser_; }
  [[nodiscard]] const http::response_framing& get_framing() const noexcept { return parser_.get_framing(); }

 private:
  http::http1_response_parser parser_;
  std::string unparsed_;
};

}  // namespace lastcall::http_client
