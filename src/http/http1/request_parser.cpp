#include "http/http1/request_parser.hpp"

#include <algorithm>
#include <array>
#include <cassert>
#include <limits>
#include <utility>

#include <boost/beast/http/basic_parser.hpp>

#include "http/http1/line_scanner.hpp"
#include "http/message/read_target.hpp"
#include "http/message/syntax.hpp"
#include "http/message/target.hpp"

namespace lastcall::http {

namespace beast = boost::beast;

// Beast gets only complete heads, chunk size lines and trailer sections, so its result cannot depend on where the
// network split the input.
class http1_parser::reader final : beast::http::basic_parser<true> {
 public:
  reader(detail::request_parts& parts, head_limits limits, http1_framing& framing) noexcept
      : parts_{parts}, limits_{limits}, framing_{framing} {
    header_limit(std::numeric_limits<std::uint32_t>::max());
    body_limit(boost::none);
  }

  result read_head(std::string_view input) {
    const std::string_view window = input.substr(0, limits_.max_head_bytes);
    if (scanner_.get_scanned_size() == 0) {
      if (!token_characters(input.front())) return make_error("this is not an HTTP request");
      const auto line = scanner_.find_line_end(window);
      if (!line) return line;
      if (*line == 0 && window.size() == limits_.max_head_bytes) {
        return std::unexpected{
            protocol_error{.status = 414, .reason = "the request line is too long", .setting = head_too_large.setting}};
      }
      if (*line == 0) return 0;
      if (is_target_too_long(window.substr(0, *line))) return std::unexpected{target_too_long};
    }
    const auto size = scanner_.find_section_end(window);
    if (size && *size == 0 && window.size() == limits_.max_head_bytes) return std::unexpected{head_too_large};
    if (!size || *size == 0) return size;

    scanner_ = {};
    parts_.head.append(input.data(), *size);
    if (const auto consumed_size = parse_unit(parts_.head); !consumed_size) return consumed_size;
    if (host_count_ > 1 || (host_count_ == 0 && !framing_.is_http10))
      return make_error("there must be exactly one Host header");
    if (const auto error = read_target(parts_, limits_)) return std::unexpected{*error};
    framing_.keep_alive = keep_alive();
    framing_.content_length = segment_size_ = remaining_data_size_ = content_length().value_or(0);
    return size;
  }

  result read_body(std::string_view input, std::uint64_t max_body_bytes, std::string& body) {
    body_ = &body;
    std::size_t consumed_size = 0;
    while (consumed_size < input.size() && !framing_.done) {
      const std::string_view remaining = input.substr(consumed_size);
      const auto step_size = remaining_data_size_ > 0 ? parse_unit(remaining) : read_chunk_line(remaining);
      if (!step_size) return step_size;
      if (body_size_ > max_body_bytes || remaining_data_size_ > max_body_bytes - body_size_)
        return std::unexpected{body_too_large};
      if (*step_size == 0) break;
      consumed_size += *step_size;
    }
    return consumed_size;
  }

  [[nodiscard]] body_progress get_body_progress() const noexcept {
    return {.decoded_size = body_size_, .segment_size = segment_size_, .remaining_size = remaining_data_size_};
  }

  // Beast counts body data without examining it, so it gets placeholder bytes.
  void skip_body_data(std::size_t size) {
    static std::array<char, std::size_t{64} << 10U> placeholder;  // A constant would enlarge the program's file.
    assert(size <= remaining_data_size_);
    body_ = nullptr;
    while (size > 0) size -= parse_unit({placeholder.data(), std::min(size, placeholder.size())}).value();
  }

 private:
  static std::unexpected<protocol_error> make_error(const char* reason, int status = 400) {
    return std::unexpected{protocol_error{.status = status, .reason = reason}};
  }

  [[nodiscard]] bool is_target_too_long(std::string_view line) const {
    if (line.size() <= limits_.max_target_bytes) return false;
    line.remove_prefix(line.find(' ') + 1);
    return std::min(line.find(' '), line.size()) > limits_.max_target_bytes;
  }

  /// Passes a complete head, chunk size line or trailer section, or any body data, to Beast.
  result parse_unit(std::string_view unit) {
    beast::error_code error;
    const std::size_t consumed_size = put(boost::asio::const_buffer{unit.data(), unit.size()}, error);
    if (field_error_) return std::unexpected{*field_error_};
    if (error)
      return make_error(is_head_complete_ ? "the chunked body is malformed"
                                          : "the request line or a header is malformed");
    return consumed_size;
  }

  /// Reads the CRLF after a chunk's data and the next size line. After the last chunk it also reads the trailers.
  result read_chunk_line(std::string_view input) {
    const std::string_view window = input.substr(0, limits_.max_head_bytes);
    const auto report_incomplete = [&](const result& scan) -> result {
      if (scan && window.size() == limits_.max_head_bytes)
        return make_error("a chunk's size line or the trailers are too large", 431);
      return scan;
    };
    const std::size_t start = body_size_ > 0 ? 2 : 0;
    if (start > 0 && !std::string_view{"\r\n"}.starts_with(window.substr(0, 2)))
      return make_error("a chunk is longer than its size");
    while (!is_last_chunk_ && scanner_.get_scanned_size() <= start) {
      if (const auto line = scanner_.find_line_end(window); !line || *line == 0) return report_incomplete(line);
    }
    if (!is_last_chunk_) {
      const std::string_view line = window.substr(start, scanner_.get_scanned_size() - start - 2);
      if (!is_single_line(line)) return make_error("a chunk extension contains a control character");
      // Extensions and leading zeros count towards no other limit, so `padding_size_` bounds them.
      constexpr std::size_t max_size_digit_count = 16;
      padding_size_ += line.size() - std::min(line.size(), max_size_digit_count);
      if (padding_size_ > limits_.max_head_bytes + body_size_)
        return make_error("the chunk extensions are too large", 413);
      const std::size_t digit_count = std::min(line.find_first_not_of("0123456789abcdefABCDEF"), line.size());
      is_last_chunk_ = digit_count > 0 && line.find_first_not_of('0') >= digit_count;
    }
    if (!is_last_chunk_) return parse_unit(window.substr(0, std::exchange(scanner_, {}).get_scanned_size()));

    const auto size = scanner_.find_section_end(window);
    if (!size || *size == 0) return report_incomplete(size);
    parts_.trailer_section.assign(input.data(), *size);
    return parse_unit(parts_.trailer_section);
  }

  void on_request_impl(beast::http::verb /*verb*/, beast::string_view method, beast::string_view target, int version,
                       beast::error_code& /*error*/) override {
    parts_.method = method;
    parts_.target = target;
    parts_.version = version;
    framing_.is_http10 = version < 11;
  }

  [[gnu::flatten]] void on_field_impl(beast::http::field field_id, beast::string_view name, beast::string_view value,
                                      beast::error_code& error) override {
    if (is_head_complete_) {
      on_trailer_field_impl(field_id, name, value, error);
      return;
    }
    parts_.headers.push_back({.name = name, .value = value});
    using enum beast::http::field;
    if (field_id == host) {
      ++host_count_;
      if (!is_host(value)) field_error_ = invalid_host;
    } else if (field_id == content_length || field_id == transfer_encoding) {
      validate_length_field(field_id == transfer_encoding, value);
    } else if (field_id == expect && !framing_.is_http10) {
      framing_.expects_continue = true;
      if (!equal_ignoring_case(value, "100-continue")) field_error_ = unsupported_expectation;
    }
  }

  void validate_length_field(bool is_transfer_encoding, std::string_view value) {
    const bool is_duplicate = std::exchange(has_length_field_, true);
    if (is_duplicate || value.contains(',')) {
      field_error_ = protocol_error{.reason = "the body's length is specified more than once"};
    } else if (is_transfer_encoding && framing_.is_http10) {
      field_error_ = protocol_error{.reason = "Transfer-Encoding is not allowed in HTTP/1.0"};
    } else if (is_transfer_encoding && !equal_ignoring_case(value, "chunked")) {
      field_error_ = protocol_error{.reason = "Transfer-Encoding must be chunked"};
    }
  }

  // Newer Boost releases call this function directly. Older ones do not declare it, so it cannot be marked `override`.
  void on_trailer_field_impl(beast::http::field /*field_id*/, beast::string_view name, beast::string_view value,
                             beast::error_code& /*error*/) {
    parts_.trailers.push_back({.name = name, .value = value});
  }

  void on_header_impl(beast::error_code& /*error*/) override { is_head_complete_ = true; }

  void on_chunk_header_impl(std::uint64_t size, beast::string_view /*extensions*/,
                            beast::error_code& /*error*/) override {
    segment_size_ = remaining_data_size_ = size;
  }

  std::size_t on_body_impl(beast::string_view data, beast::error_code& /*error*/) override {
    if (body_ != nullptr) body_->append(data.data(), data.size());
    remaining_data_size_ -= data.size();
    body_size_ += data.size();
    return data.size();
  }

  std::size_t on_chunk_body_impl(std::uint64_t /*remaining_size*/, beast::string_view data,
                                 beast::error_code& error) override {
    return on_body_impl(data, error);
  }

  void on_finish_impl(beast::error_code& /*error*/) override { framing_.done = true; }
  void on_body_init_impl(const boost::optional<std::uint64_t>& /*size*/, beast::error_code& /*error*/) override {}
  void on_response_impl(int /*status*/, beast::string_view /*reason*/, int /*version*/,
                        beast::error_code& /*error*/) override {}

  detail::request_parts& parts_;
  head_limits limits_;
  http1_framing& framing_;
  std::string* body_ = nullptr;
  line_scanner scanner_;
  std::optional<protocol_error> field_error_;
  std::uint64_t segment_size_ = 0;
  std::uint64_t remaining_data_size_ = 0;
  std::uint64_t body_size_ = 0;
  std::uint64_t padding_size_ = 0;
  unsigned host_count_ = 0;
  bool has_length_field_ = false;
  bool is_head_complete_ = false;
  bool is_last_chunk_ = false;
};

http1_parser::http1_parser() : reader_{std::make_unique<std::optional<reader>>()} {}
http1_parser::~http1_parser() = default;

void http1_parser::begin_request(detail::request_parts& parts, head_limits limits) noexcept {
  framing_ = {};
  reader_->emplace(parts, limits, framing_);
}

// Beast's helpers advance their position through a reference, which stays in a register only if they are inlined.
// Without `hot`, GCC predicts that the code after so many error checks rarely runs, and optimizes it for size.
[[gnu::flatten, gnu::hot]] http1_parser::result http1_parser::read_head(std::string_view input) {
  return input.empty() ? 0 : (*reader_)->read_head(input);
}

http1_parser::result http1_parser::read_body(std::string_view input, std::uint64_t max_body_bytes, std::string& body) {
  return (*reader_)->read_body(input, max_body_bytes, body);
}

body_progress http1_parser::get_body_progress() const noexcept {
  return (*reader_)->get_body_progress();
}

void http1_parser::skip_body_data(std::size_t size) {
  (*reader_)->skip_body_data(size);
}

}  // namespace lastcall::http
