// The input is a byte of flags and a split seed, followed by the bytes that an app sends to the proxy.

#include "fuzz.hpp"
#include "http/http1/response_parser.hpp"
#include "http/message/hop_by_hop.hpp"
#include "http/message/syntax.hpp"

namespace lastcall::fuzz {
namespace {

void check_forwarded_fields(std::string_view lines, bool allows_upgrade) {
  while (!lines.empty()) {
    std::string_view line = consume_until(lines, '\n');
    require(line.ends_with('\r') && line.contains(": "), "a forwarded line is a whole field", line);
    line.remove_suffix(1);
    const std::string_view name = consume_until(line, ':');
    require(http::is_token(name) && http::is_single_line(line), "a forwarded field cannot split a response", line);
    if (allows_upgrade && equal_ignoring_case(name, "Upgrade")) continue;
    require(!http::is_hop_by_hop(name) && !equal_ignoring_case(name, "Date"), "a hop-by-hop field is dropped", name);
  }
}

/// Parses a response from `chunks`, and returns a summary of everything that the proxy would act on.
std::string parse_response(const std::vector<std::string_view>& chunks, bool is_head_request, bool skips_raw_body) {
  http::http1_response_parser parser;
  parser.begin_response(is_head_request);
  std::string body;
  std::string unparsed;
  try {
    for (std::string_view chunk : chunks) {
      if (const auto raw_size = std::min<std::uint64_t>(parser.get_raw_body_size(), chunk.size());
          skips_raw_body && raw_size > 0) {
        require(unparsed.empty(), "no unparsed input precedes raw body bytes");
        body += chunk.substr(0, raw_size);
        chunk.remove_prefix(raw_size);
        parser.skip_raw_body(raw_size);
      }
      unparsed += chunk;
      const std::vector<char> exact_size_copy{unparsed.begin(), unparsed.end()};  // ASan detects a read past this copy.
      unparsed.erase(0, parser.parse_input({exact_size_copy.data(), exact_size_copy.size()}, body));
    }
  } catch (const http::invalid_response&) {
    return "invalid";
  }

  const http::response_framing& framing = parser.get_framing();
  if (!framing.has_head) return "no head yet";
  const response head = parser.take_head();
  check_forwarded_fields(head.headers().get_field_lines(), head.status() == 101 || head.status() == 426);
  require(!framing.chunked || !framing.length, "a body has one framing");
  if (head.status() != 101 && (is_head_request || head.status() == 204 || head.status() == 304)) {
    require(framing.done && body.empty(), "a response to HEAD, a 204 and a 304 have no body", body);
  } else if (framing.length) {
    require(body.size() <= *framing.length && framing.done == (body.size() == *framing.length),
            "the body matches Content-Length");
  } else if (!framing.chunked) {
    require(!framing.done && !framing.keep_alive, "a body with no framing ends with the connection");
  }
  return std::to_string(head.status()) + (framing.keep_alive ? " open " : " last ") +
         std::to_string(framing.idle_timeout.value_or(std::chrono::seconds{-1}).count()) + '\n' +
         std::string{head.headers().get_field_lines()} + '\n' + std::string{parser.get_trailers().get_field_lines()} +
         body + (framing.done ? "\nremaining input: " + unparsed : "");
}

}  // namespace

void fuzz_upstream(std::string_view input) {
  const unsigned flags = consume_byte(input);
  const std::uint8_t seed = consume_byte(input);
  const bool is_head_request = (flags & 1U) != 0;
  require_equal(parse_response({input}, is_head_request, false),
                parse_response(split_into_chunks(input, seed), is_head_request, (flags & 2U) != 0),
                "splitting the input does not change the result");
}

}  // namespace lastcall::fuzz
