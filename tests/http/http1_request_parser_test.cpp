#include <algorithm>
#include <array>
#include <ctime>
#include <format>
#include <string>

#include <gtest/gtest.h>

#include "core/property.hpp"
#include "http/http1/request_parser.hpp"

namespace lastcall::http {
namespace {

struct parse_options {
  std::size_t first_chunk_size = std::string_view::npos;
  std::size_t chunk_size = 1;  ///< It applies to each chunk after the first.
  head_limits limits{.max_head_bytes = 128, .max_target_bytes = 16};
  std::uint64_t max_body_bytes = 20;
};

/// Returns the status of a rejection, "incomplete", or "method target|headers|body|trailers|unconsumed input".
std::string describe_request(std::string_view input, const parse_options& options = {}) {
  detail::request_parts parts;
  http1_parser parser;
  parser.begin_request(parts, options.limits);
  std::size_t consumed_size = 0;
  std::size_t available_size = std::min(options.first_chunk_size, input.size());
  while (!parser.get_framing().done) {
    const std::string_view chunk = input.substr(consumed_size, available_size - consumed_size);
    const auto step_size =
        consumed_size == 0 ? parser.read_head(chunk) : parser.read_body(chunk, options.max_body_bytes, parts.body);
    if (!step_size) return std::to_string(step_size.error().status);
    consumed_size += *step_size;
    if (*step_size > 0) continue;
    if (available_size == input.size()) return "incomplete";
    available_size = std::min(available_size + options.chunk_size, input.size());
  }
  const auto format_fields = [](const std::vector<header_field>& fields) {
    std::string text;
    for (const auto& [name, value] : fields) text += std::format("{}={};", name, value);
    return text;
  };
  return std::format("{} {}|{}|{}|{}|{}", parts.method, parts.target, format_fields(parts.headers), parts.body,
                     format_fields(parts.trailers), input.substr(consumed_size));
}

void expect_parsed(const std::string& input, std::string_view expected) {
  SCOPED_TRACE(testing::PrintToString(input));
  EXPECT_EQ(describe_request(input), expected);
  EXPECT_EQ(describe_request(input, {.first_chunk_size = 0}), expected);
}

std::string make_post(const std::string& remainder) {
  return "POST / HTTP/1.1\r\nHost: h\r\n" + remainder;
}

std::string make_chunked_post(const std::string& body) {
  return make_post("Transfer-Encoding: chunked\r\n\r\n" + body);
}

TEST(RequestParser, ReadsOneRequestAndLeavesTheNextUnconsumed) {
  expect_parsed("GET /a?b HTTP/1.0\r\nX:  y z \r\nE:\r\n\r\nGET", "GET /a?b|X=y z;E=;|||GET");
  expect_parsed(make_post("Content-Length: 3\r\n\r\nabcGET"), "POST /|Host=h;Content-Length=3;|abc||GET");
  expect_parsed(make_post("Content-Length: 3\r\n\r\nab"), "incomplete");
}

TEST(RequestParser, DropsChunkExtensionsAndSeparatesTrailersFromHeaders) {
  expect_parsed(make_chunked_post("2;a=b\r\nab\r\n0A;q=\"x;\\\"\"\r\n0123456789\r\n00;z\r\nHost: other\r\n\r\nGET"),
                "POST /|Host=h;Transfer-Encoding=chunked;|ab0123456789|Host=other;|GET");
  expect_parsed(make_chunked_post("0\r\n\r\n"), "POST /|Host=h;Transfer-Encoding=chunked;|||");
}

TEST(RequestParser, ReportsKeepAliveAndExpectContinue) {
  const auto parse_framing = [](const std::string& head) {
    detail::request_parts parts;
    http1_parser parser;
    parser.begin_request(parts, parse_options{}.limits);
    EXPECT_EQ(parser.read_head(head).value_or(0), head.size());
    return parser.get_framing();
  };
  EXPECT_TRUE(parse_framing(make_post("\r\n")).keep_alive);
  EXPECT_FALSE(parse_framing(make_post("Connection: x, Close\r\n\r\n")).keep_alive);
  EXPECT_FALSE(parse_framing("GET / HTTP/1.0\r\n\r\n").keep_alive);
  EXPECT_TRUE(parse_framing("GET / HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").keep_alive);
  EXPECT_TRUE(parse_framing(make_post("Expect: 100-Continue\r\n\r\n")).expects_continue);
  EXPECT_FALSE(parse_framing("GET / HTTP/1.0\r\nExpect: 100-continue\r\n\r\n").expects_continue);
  expect_parsed(make_post("Expect: more\r\n\r\n"), "417");
}

TEST(RequestParser, RejectsAmbiguousBodyLength) {
  for (const std::string coding : {"gzip", "gzip, chunked", "chunked, gzip", "chunked,", "identity", "chunked;a=b", "",
                                   "chunked\r\nTransfer-Encoding: chunked", "chunked\r\nContent-Length: 5"}) {
    expect_parsed(make_post("Transfer-Encoding: " + coding + "\r\n\r\n0\r\n\r\n"), "400");
  }
  for (const std::string length : {"", "+1", "-1", "0x1", "1, 1", "1 1", "18446744073709551616",
                                   "1\r\nContent-Length: 1", "5\r\nTransfer-Encoding: chunked"}) {
    expect_parsed(make_post("Content-Length: " + length + "\r\n\r\n0\r\n\r\n"), "400");
  }
  expect_parsed("POST / HTTP/1.0\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n", "400");
}

TEST(RequestParser, RejectsMalformedHead) {
  for (const std::string line :
       {"A: b\r\n c", "A: b\r\n\tc", "A: b\nC: d", "A: b\rc", "A : b", ": b", "A", "A: \x01", "Host: h"}) {
    expect_parsed(make_post(line + "\r\n\r\n"), "400");
  }
  for (const std::string start : {"GET / HTTP/1.1", "GET / HTTP/1.1\r\nHost: a b", "GET / HTTP/1.1\r\nHost: a/b",
                                  "GET /", "GET  / HTTP/1.0", "GET / HTTP/2.0", "GET / http/1.0", "\x16\x03\x01"}) {
    expect_parsed(start + "\r\n\r\n", "400");
  }
}

TEST(RequestParser, RejectsMalformedChunks) {
  for (const std::string body : {"1;a=\"\n\"\r\nx", "1;a=\"\r\n\"\r\nx", "1;a=\"\r\"\r\nx", "1\nx", "1\r\nxy", "",
                                 "g\r\nx", "-1\r\nx", "0x1\r\nx", " 1\r\nx", "10000000000000001\r\nx"}) {
    expect_parsed(make_chunked_post(body + "\r\n0\r\n\r\n"), "400");
  }
  for (const std::string trailer : {"A: b\r\n c", "A: b\nC: d", "A", "Content-Length: 1"})
    expect_parsed(make_chunked_post("0\r\n" + trailer + "\r\n\r\n"), "400");
}

TEST(RequestParser, EnforcesEachLimitAtItsExactValue) {
  const auto make_filler = [](std::size_t size) { return std::string(size, 'a'); };
  expect_parsed("GET /" + make_filler(15) + " HTTP/1.0\r\n\r\n", "GET /" + make_filler(15) + "||||");
  expect_parsed("GET /" + make_filler(16) + " HTTP/1.0\r\n\r\n", "414");
  expect_parsed("GET /" + make_filler(200), "414");
  expect_parsed(make_filler(17) + " / HTTP/1.0\r\n\r\n", make_filler(17) + " /||||");

  expect_parsed(make_post("A: " + make_filler(95) + "\r\n\r\n"), "POST /|Host=h;A=" + make_filler(95) + ";|||");
  expect_parsed(make_post("A: " + make_filler(96) + "\r\n\r\n"), "431");
  expect_parsed(make_chunked_post("1;" + make_filler(128)), "431");
  expect_parsed(make_chunked_post("0\r\nA: " + make_filler(128)), "431");

  expect_parsed(make_post("Content-Length: 20\r\n\r\n" + make_filler(20)),
                "POST /|Host=h;Content-Length=20;|" + make_filler(20) + "||");
  expect_parsed(make_post("Content-Length: 21\r\n\r\n" + make_filler(21)), "413");
  expect_parsed(make_chunked_post("14\r\n" + make_filler(20) + "\r\n"), "incomplete");
  expect_parsed(make_chunked_post("14\r\n" + make_filler(20) + "\r\n1\r\n"), "413");
  expect_parsed(make_chunked_post("1\r\na\r\nffffffffffffffff\r\n"), "413");
}

TEST(RequestParser, ReturnsTheSameResultForAnySplitOfTheInput) {
  const std::array samples{std::string{"GET http://h/abcd?e HTTP/1.0\r\nA: b\r\n\r\n"},
                           make_post("Content-Length: 12\r\n\r\n0123456789abGET / HTTP/1.1\r\n"),
                           make_chunked_post("3;a=\"b\"\r\nabc\r\n10\r\n0123456789abcdef\r\n0\r\nT: v\r\n\r\nGET")};
  const std::array<std::string, 12> insertions{"",  "\r", "\n", "\r\n", " ",    ":",
                                               "0", "2",  ";",  "\"",   {'\0'}, std::string(70, 'a')};
  check_property(
      [&] {
        std::string input = samples.at(generate_in_range(0UZ, samples.size()));
        for (int edit_count = generate_in_range(0, 4); edit_count > 0; --edit_count) {
          const std::size_t offset = generate_in_range(0UZ, input.size());
          const std::size_t removed_size = generate_in_range(0UZ, 3UZ);
          input.replace(offset, removed_size, insertions.at(generate_in_range(0UZ, insertions.size())));
        }
        const parse_options split{.first_chunk_size = generate_in_range(0UZ, input.size()),
                                  .chunk_size = generate_in_range(1UZ, 9UZ)};
        RC_ASSERT(describe_request(input, split) == describe_request(input));
      },
      5000);
}

TEST(RequestParser, TakesLinearTimeWhenInputArrivesByteByByte) {
  const auto measure_cpu_time = [](std::size_t size, std::size_t repeat_count) {
    const std::string filler(size, 'a');
    const parse_options options{.first_chunk_size = 0,
                                .limits = {.max_head_bytes = 4 * size, .max_target_bytes = size}};
    const std::clock_t start = std::clock();
    for (std::size_t count = 0; count < repeat_count; ++count) {
      for (const std::string& input : {"GET " + filler + ' ' + filler, make_post("A: " + filler),
                                       make_chunked_post("1;" + filler), make_chunked_post("0\r\nA: " + filler)}) {
        EXPECT_EQ(describe_request(input, options), "incomplete");
      }
    }
    return std::clock() - start;
  };
  // Both runs parse the same number of bytes. Rescanning would make the long lines cost dozens of times as much.
  EXPECT_LT(measure_cpu_time(256'000, 1), 6 * measure_cpu_time(1000, 256));
}

}  // namespace
}  // namespace lastcall::http
