#include <memory>
#include <stdexcept>
#include <string>

#include <gtest/gtest.h>

#include <lastcall/http/response.hpp>

#include "http/http1/response_writer.hpp"

namespace lastcall::http {
namespace {

std::string format_head(const response& result, std::string_view connection = "") {
  std::string output;
  write_head(output, result, {.date = "today", .connection = connection, .length = result.body().size()});
  return output;
}

TEST(Response, RejectsHeadersThatWouldSplitTheResponse) {
  response result;
  for (const std::string& value : {std::string{"a\r\nB: c"}, {"a\n"}, {"a\r"}, {"a\x7f"}, std::string(1, '\0')}) {
    EXPECT_THROW(result.set_header("A", value), std::invalid_argument);
    EXPECT_THROW(result.add_header(value, "a"), std::invalid_argument);
    EXPECT_THROW(redirect(value), std::invalid_argument);
    EXPECT_THROW(response(200, "", value), std::invalid_argument);
  }
  for (const char* name : {"", "A B", "A:"}) EXPECT_THROW(result.set_header(name, "a"), std::invalid_argument);
  EXPECT_EQ(result.headers().get_field_lines(), "");
}

TEST(Response, AddsAndReplacesHeadersCaseInsensitively) {
  response result;
  result.add_header("A", "1").add_header("AB", "x:\ty").add_header("a", "");
  EXPECT_EQ(result.headers().get_field_lines(), "A: 1\r\nAB: x:\ty\r\na: \r\n");
  EXPECT_EQ(result.header("a"), "1");
  result.set_header("a", result.header("ab").value());
  EXPECT_EQ(result.headers().get_field_lines(), "AB: x:\ty\r\na: x:\ty\r\n");
  EXPECT_EQ(result.header("B"), std::nullopt);
}

TEST(Response, KeepsOnlyOneContentType) {
  response result = text("");
  EXPECT_EQ(result.header("content-type"), "text/plain; charset=utf-8");
  result.add_header("Content-Type", "a/b").add_header("content-type", "c/d");
  EXPECT_EQ(format_head(result), "HTTP/1.1 200 OK\r\nDate: today\r\nContent-Length: 0\r\ncontent-type: c/d\r\n\r\n");
}

TEST(Response, IgnoresFramingHeadersButRecordsConnectionClose) {
  response result;
  for (const char* name : {"connection", "Content-Length", "DATE", "Keep-Alive", "Transfer-Encoding"})
    result.set_header(name, "1");
  EXPECT_FALSE(result.closes_connection());
  EXPECT_TRUE(result.set_header("Connection", "Close").closes_connection());
  EXPECT_EQ(result.headers().get_field_lines(), "");
}

TEST(Response, RejectsStatusOutside200To599) {
  EXPECT_THROW(response{199}, std::invalid_argument);
  EXPECT_THROW(text("", 600), std::invalid_argument);
  EXPECT_EQ(error(404, "no \"x\"").body(), R"({"error":"no \"x\""})");
}

TEST(Response, IgnoresChangesToTheBodyOfAStreamedResponse) {
  response result = text("buffered");
  EXPECT_FALSE(result.is_streamed());
  EXPECT_EQ(result.get_producer(), nullptr);
  const auto owner = std::make_shared<int>();
  result.set_producer({owner, reinterpret_cast<detail::producer*>(owner.get())});
  result.body() = "ignored";
  EXPECT_TRUE(result.is_streamed());
  EXPECT_NE(result.get_producer(), nullptr);
  EXPECT_EQ(result.body(), "");
}

TEST(ResponseWriter, WritesStatusLineAndGeneratedHeaders) {
  EXPECT_EQ(format_head(bytes("abc", 511), "keep-alive"),
            "HTTP/1.1 511 Network Authentication Required\r\nDate: today\r\nContent-Type: application/octet-stream\r\n"
            "Connection: keep-alive\r\nContent-Length: 3\r\n\r\n");
  EXPECT_EQ(format_head(redirect("/a")),
            "HTTP/1.1 303 See Other\r\nDate: today\r\nContent-Length: 0\r\nLocation: /a\r\n\r\n");
  EXPECT_EQ(format_head(response{598}), "HTTP/1.1 598 \r\nDate: today\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(format_head(response{204}), "HTTP/1.1 204 No Content\r\nDate: today\r\n\r\n");
  EXPECT_EQ(format_head(response{304}), "HTTP/1.1 304 Not Modified\r\nDate: today\r\n\r\n");
}

TEST(ResponseWriter, AppendsHeadersOfAnySize) {
  const std::string value(10'000, 'v');
  std::string output = "earlier";
  write_head(output, response{204}.set_header("A", value), {.date = "today"});
  EXPECT_EQ(output, "earlierHTTP/1.1 204 No Content\r\nDate: today\r\nA: " + value + "\r\n\r\n");
}

TEST(ResponseWriter, FormatsTheDateOfEachSecond) {
  date_cache dates;
  EXPECT_EQ(dates.get_date(784111777), "Sun, 06 Nov 1994 08:49:37 GMT");
  EXPECT_EQ(dates.get_date(784111778), "Sun, 06 Nov 1994 08:49:38 GMT");
}

}  // namespace
}  // namespace lastcall::http
