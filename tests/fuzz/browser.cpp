// The first byte selects a parser of what browsers and load balancers send. The rest is that parser's input.

#include <algorithm>
#include <array>
#include <chrono>
#include <format>
#include <optional>
#include <ranges>
#include <stdexcept>
#include <string>
#include <vector>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/error.hpp>

#include "fuzz.hpp"
#include "http/compression/negotiation.hpp"
#include "http/cookie/cookie_header.hpp"
#include "http/cookie/cookie_signature.hpp"
#include "http/message/syntax.hpp"
#include "http/multipart/multipart_headers.hpp"
#include "http/multipart/multipart_parser.hpp"
#include "middleware/origin_pattern.hpp"
#include "os/net/listener_url.hpp"
#include "os/utf8.hpp"
#include "server/request/client_address.hpp"

namespace lastcall::fuzz {
namespace {

void check_cookies(std::string_view input) {
  const std::vector keys{std::string(32, 'k')};
  const std::chrono::sys_seconds now{};
  const std::string encoded = http::encode_cookie_value(input);
  const std::string header = std::format("{}; a={}", input, encoded);
  const std::array headers{header_field{.name = "Cookie", .value = header}};
  const auto values = http::find_cookie_values(headers, "a");
  require(!values.empty() && values.back() == encoded, "no cookie hides a later one", header);
  for (const std::string_view value : values) {
    require(http::decode_cookie_value(value).value_or("").size() <= value.size(), "decoding adds no bytes", value);
    require(!http::verify_cookie_value("a", value, now, keys), "no input is a valid signature", value);
  }
  if (encoded.size() > http::max_cookie_bytes) return;
  require(http::is_single_line(encoded) && !encoded.contains(';'), "a value adds no attribute or header", encoded);
  require_equal(http::decode_cookie_value(encoded).value_or("?"), input, "decoding reverses encoding");
  const std::string signed_value = http::sign_cookie_value("a", input, now + std::chrono::seconds{1}, keys.front());
  require_equal(http::verify_cookie_value("a", signed_value, now, keys).value_or("?"), input, "a signature verifies");
}

void check_filename(std::string_view filename) {
  require(filename.size() <= 255 && !filename.starts_with('.') && http::is_single_line(filename) &&
              filename.find_first_of("/\\") == std::string_view::npos &&
              os::find_invalid_utf8(filename) == std::string_view::npos,
          "a file name is one visible path segment in UTF-8", filename);
}

/// Returns a description of every part, or of the error.
std::string describe_multipart(std::string_view content_type, const std::vector<std::string_view>& chunks) try {
  using enum http::multipart_parser::read_result;
  constexpr multipart_limits part_limits{.max_parts = 4, .max_header_bytes = 200, .max_part_bytes = 100};
  http::multipart_parser parser{content_type, part_limits};
  auto next_chunk = chunks.begin();
  const auto read_item = [&](auto read_function, auto& item) {
    auto result = (parser.*read_function)(item);
    for (; result == need_input; result = (parser.*read_function)(item)) {
      const auto chunk = next_chunk == chunks.end() ? std::nullopt : std::optional{*next_chunk++};
      parser.append_input(chunk);
      require(!chunk || parser.get_buffered_size() <= chunk->size() + part_limits.max_header_bytes,
              "the buffer has at most one chunk and one header section");
    }
    return result == ready;
  };
  std::string description;
  for (multipart_part part; read_item(&http::multipart_parser::read_next_part, part);) {
    check_filename(part.filename.value_or(""));
    require(http::is_single_line(part.content_type), "a media type is a valid header value", part.content_type);
    description += std::format("\n{}|{}|{}|", part.name, part.filename.value_or("-"), part.content_type);
    for (std::string_view content; read_item(&http::multipart_parser::read_content, content);) description += content;
  }
  return description;
} catch (const http_error& failure) {
  require(failure.status() == 400 || failure.status() == 413 || failure.status() == 415, "an error is a 4xx");
  return failure.what();
}

/// The input is a byte that selects the chunk sizes, a line with the `Content-Type`, and the body.
void check_multipart(std::string_view input) {
  check_filename(http::sanitize_filename(input));
  const std::uint8_t seed = consume_byte(input);
  const std::string_view content_type = consume_until(input, '\n');
  require_equal(describe_multipart(content_type, {input}),
                describe_multipart(content_type, split_into_chunks(input, seed)), "splitting changes no result");
}

void check_accept_encoding(std::string_view input) {
  using enum http::content_coding;
  const std::array headers{header_field{.name = "Accept-Encoding", .value = input}};
  require(!http::select_coding(headers, {}), "only an available coding is selected", input);
  const auto selected = http::select_coding(headers, std::array{brotli, zstd, gzip});
  if (!selected) return;
  require(http::select_coding(headers, std::array{*selected}) == selected, "the best coding is acceptable", input);
  const std::string_view name = http::get_coding_name(*selected);
  const auto is_name = [name](auto window) { return equal_ignoring_case(std::string_view{window}, name); };
  require(input.contains('*') || std::ranges::any_of(std::views::slide(input, std::ssize(name)), is_name),
          "the client named the selected coding", input);
}

/// The input is a line with an entry of `cors_options::origins`, and an `Origin`.
void check_origin_pattern(std::string_view input) try {
  const std::string_view entry = consume_until(input, '\n');
  const auto origin = http::parse_origin(input);
  for (const origin_pattern& pattern : parse_origin_patterns(entry)) {
    if (!origin || !pattern.matches(*origin)) continue;
    require(http::is_single_line(input), "an allowed origin is a valid header value", input);
    require(entry.contains('*') || equal_ignoring_case(origin->host, pattern.host), "only * matches other hosts",
            entry);
  }
} catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): it is the result for an invalid entry.
}

void check_addresses(std::string_view input) {
  (void)os::parse_listener_url(input, "127.0.0.1");
  (void)os::address_set::parse(std::array{std::string{input}});
  const auto trusted_proxies = os::address_set::parse(std::array{std::string{"10.0.0.0/8"}}).value();
  const auto find_client = [&](std::string_view list) {
    const std::array headers{header_field{.name = "X-Forwarded-For", .value = list}};
    return find_client_address(headers, os::parse_ip_address("10.0.0.1").value(), trusted_proxies);
  };
  (void)find_client(input);
  require(os::address_set::parse(std::array{std::string{"192.0.2.1"}})
              .value()
              .contains(find_client(std::format("{}, 192.0.2.1, 10.0.0.2", input))),
          "a client's own items do not change its address", input);
}

}  // namespace

void fuzz_browser(std::string_view input) {
  constexpr std::array checks{check_cookies, check_multipart, check_accept_encoding, check_origin_pattern,
                              check_addresses};
  const std::size_t index = consume_byte(input) % checks.size();
  checks.at(index)(input);
}

}  // namespace lastcall::fuzz
