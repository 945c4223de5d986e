#include "client/request_writer.hpp"

#include <stdexcept>
#include <string>

#include <gtest/gtest.h>

namespace lastcall::http_client {
namespace {

TEST(RequestWriter, WritesGetWithDefaultHostAndNoFraming) {
  EXPECT_EQ(format_request({}), "GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n");
}

TEST(RequestWriter, OmitsDefaultHostWhenHeadersHaveHost) {
  EXPECT_EQ(format_request({.target = "?a=1", .headers = {{"host", "shop.test"}}, .keep_alive = true}),
            "GET /?a=1 HTTP/1.1\r\nhost: shop.test\r\n\r\n");
}

TEST(RequestWriter, WritesContentLengthForBodyOrMethodThatExpectsOne) {
  EXPECT_EQ(format_request({.method = "POST", .keep_alive = true}),
            "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(format_request({.body = "ab", .keep_alive = true}),
            "GET / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\nab");
}

TEST(RequestWriter, WritesChunksAndTrailersAndSkipsEmptyChunk) {
  std::string output;
  request_writer writer{output};
  writer.write_framing("POST", std::nullopt);
  writer.end_fields();
  writer.write_chunk("0123456789");
  writer.write_chunk("");
  writer.write_last_chunk();
  writer.write_field("Sum", "1");
  writer.end_fields();
  EXPECT_EQ(output, "Transfer-Encoding: chunked\r\n\r\na\r\n0123456789\r\n0\r\nSum: 1\r\n\r\n");
}

TEST(RequestWriter, RejectsTextThatWouldSplitRequest) {
  for (const request_message& message :
       {request_message{.method = "GET /"}, request_message{.target = "/\r\nA: 1"},
        request_message{.headers = {{"A B", "1"}}}, request_message{.headers = {{"A", "1\n"}}},
        request_message{.default_host = "a\r\n"}}) {
    EXPECT_THROW((void)format_request(message), std::invalid_argument);
  }
}

}  // namespace
}  // namespace lastcall::http_client
