#include <format>
#include <string>

#include <gtest/gtest.h>

#include "http/http1/response_parser.hpp"

namespace lastcall::http {
namespace {

/// Parses `input` in chunks of `step` bytes, and returns "STATUS|FIELDS|BODY|TRAILERS|STATE" or "rejected".
std::string describe_response_in_steps(std::string_view input, std::size_t step) try {
  http1_response_parser parser;
  parser.begin_response(false);
  std::string unparsed;
  std::string body;
  for (std::size_t offset = 0; offset < input.size(); offset += step) {
    unparsed += input.substr(offset, step);
    unparsed.erase(0, parser.parse_input(unparsed, body));
  }
  const response head = parser.take_head();
  const response_framing& framing = parser.get_framing();
  return std::format("{}|{}|{}|{}|{}", head.status(), head.headers().get_field_lines(), body,
                     parser.get_trailers().get_field_lines(),
                     !framing.done        ? "open"
                     : framing.keep_alive ? "reusable"
                                          : "done");
} catch (const invalid_response&) {
  return "rejected";
}

std::string describe_response(const std::string& input) {
  std::string description = describe_response_in_steps(input, input.size());
  EXPECT_TRUE(describe_response_in_steps(input, 1) == description) << input.substr(0, 100);
  return description;
}

const std::string ok_status_line = "HTTP/1.1 200 OK\r\n";
const std::string sized_ok_body = "Content-Length: 2\r\n\r\nok";
const std::string chunked_field = "Transfer-Encoding: chunked\r\n";

TEST(ResponseParser, AcceptsIrregularStatusLines) {
  for (const char* line : {"HTTP/1.1 200\r\n", "HTTP/1.1 200 \n", "HTTP/1.1  200  OK\r\n", "HTTP/1.1\t200\tOK\r\n",
                           "HTTP/1.1 200OK\r\n", "http/1.2 200 \xc3\xa9\r\n", "\r\nHTTP/1.1 200 OK\r\n"}) {
    EXPECT_EQ(describe_response(line + sized_ok_body), "200||ok||reusable") << line;
  }
  EXPECT_EQ(describe_response("HTTP/1.1 999 Denied\nContent-Length: 2\n\nok"), "999||ok||reusable");
  EXPECT_EQ(describe_response("HTTP/1.0 200 OK\r\n" + sized_ok_body), "200||ok||done");
  EXPECT_EQ(describe_response("HTTP/1.0 200 OK\r\nConnection: Keep-Alive\r\n" + sized_ok_body), "200||ok||reusable");
  EXPECT_EQ(describe_response("HTTP/1.0 200 OK\r\n\r\nok"), "200||ok||open");
}

TEST(ResponseParser, NormalizesIrregularFields) {
  using namespace std::string_literals;
  for (const std::string& lines : {"A:b c\n"s, "A : \tb c \r\n"s, "A: b\r\n \t c\r\n"s, "A:\r\n b\r\n c\r\n"s,
                                   "A: b\rc\r\r\n"s, "A: b\0c\r\n"s, "no colon\r\nBad Name: 1\r\n: 2\r\nA: b c\r\n"s,
                                   "X: 1\r\nA: b c\r\nConnection: y, x\r\nDate: now\r\nY: 2\r\n"s}) {
    EXPECT_EQ(describe_response(ok_status_line + lines + sized_ok_body), "200|A: b c\r\n|ok||reusable") << lines;
  }
}

TEST(ResponseParser, AcceptsRedundantFramingAndReusesOnlyAnUnambiguousConnection) {
  for (const char* line : {"Content-Length: 2\r\n", "Content-Length : 002, 2\r\n", "Transfer-Encoding: identity\r\n"}) {
    EXPECT_EQ(describe_response(ok_status_line + line + sized_ok_body), "200||ok||reusable") << line;
  }
  const std::string chunks = "\r\n2\r\nok\r\n0\r\n\r\n";
  EXPECT_EQ(describe_response(ok_status_line + chunked_field + chunked_field + chunks), "200||ok||reusable");
  EXPECT_EQ(describe_response(ok_status_line + "Content-Length: 7\r\n" + chunked_field + chunks), "200||ok||done");
  EXPECT_EQ(describe_response("HTTP/1.0 200 OK\r\n" + chunked_field + chunks), "200||ok||done");
}

TEST(ResponseParser, AcceptsIrregularChunksAndKeepsTrailers) {
  const std::string head = ok_status_line + chunked_field + "\r\n";
  for (const char* chunks :
       {"2\nok\n0\n\n", "2 \r\nok\r\n0 \r\n\r\n", "1;a=\"b\"\r\no\r\n0000000000000000001\r\nk\r\n0\r\n\r\n"}) {
    EXPECT_EQ(describe_response(head + chunks), "200||ok||reusable") << chunks;
  }
  EXPECT_EQ(describe_response(head + "0\r\nSum:1\r\nContent-Length: 2\r\n\r\n"), "200|||Sum: 1\r\n|reusable");
  EXPECT_EQ(describe_response(head + "2\r\nok\r\n0\r\n"), "200||ok||open");
}

TEST(ResponseParser, RejectsInvalidStatusLineOrFraming) {
  const std::string head = ok_status_line + chunked_field + "\r\n";
  for (const std::string& input :
       {std::string{"SSH-2.0"}, "HTTP/1.1 099 X\r\n" + sized_ok_body, "HTTP/1.1 2000\r\n" + sized_ok_body,
        "HTTP/\r\n" + sized_ok_body, ok_status_line + "Content-Length: 3\r\n" + sized_ok_body,
        ok_status_line + "Content-Length: -2\r\n\r\n", ok_status_line + "Content-Length:\r\n\r\n",
        ok_status_line + "Transfer-Encoding: gzip, chunked\r\n\r\n", head + "0x2\r\n", head + "\r\n",
        head + "10000000000000000\r\n", head + "1\r\nok\r\n"}) {
    EXPECT_EQ(describe_response(input), "rejected") << input;
  }
}

// The input arrives byte by byte, and `Connection` names every field, so quadratic work would take minutes.
TEST(ResponseParser, ReadsALargeHeadInLinearTimeUpToItsLimit) {
  std::string fields;
  std::string connection = "Connection: close";
  for (int index = 0; index < 15'000; ++index) {
    fields += std::format("n{}:\r\n", index);
    connection += std::format(",N{}", index);
  }
  EXPECT_EQ(describe_response(ok_status_line + fields + connection + "\r\n" + sized_ok_body), "200||ok||done");
  EXPECT_EQ(describe_response(ok_status_line + fields + fields + fields), "rejected");
}

TEST(ResponseParser, CollectsInterimResponsesExceptContinue) {
  http1_response_parser parser;
  parser.begin_response(false);
  std::string body;
  parser.parse_input("HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\nLink: a\r\n\r\n", body);
  const std::vector<response> interim = parser.take_interim_responses();
  ASSERT_EQ(interim.size(), 1);
  EXPECT_EQ(interim.front().status(), 103);
  EXPECT_EQ(interim.front().header("Link"), "a");
  EXPECT_FALSE(parser.get_framing().has_head);
}

}  // namespace
}  // namespace lastcall::http
