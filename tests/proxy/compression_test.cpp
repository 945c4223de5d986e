// Tests `--compress`.

#include <zlib.h>

#include <format>
#include <string>
#include <string_view>

#include "proxy/proxy_fixture.hpp"

namespace lastcall::testing {
namespace {

/// Decodes one gzip stream incrementally.
class gzip_body_reader {
 public:
  gzip_body_reader() { inflateInit2(&stream_, 16 + MAX_WBITS); }
  gzip_body_reader(const gzip_body_reader&) = delete;
  gzip_body_reader& operator=(const gzip_body_reader&) = delete;
  ~gzip_body_reader() { inflateEnd(&stream_); }

  /// The result must not exceed 256 KiB.
  std::string decode(std::string input) {
    std::string output(std::size_t{256} << 10U, '\0');
    stream_.next_in = reinterpret_cast<Bytef*>(input.data());
    stream_.avail_in = static_cast<uInt>(input.size());
    stream_.next_out = reinterpret_cast<Bytef*>(output.data());
    stream_.avail_out = static_cast<uInt>(output.size());
    is_complete_ = inflate(&stream_, Z_SYNC_FLUSH) == Z_STREAM_END;
    output.resize(output.size() - stream_.avail_out);
    return output;
  }
  /// Reads chunks from `connection` until they decode to some text.
  std::string read_text(client& connection) {
    std::string text;
    while (text.empty() && !is_complete_) text = decode(connection.read_chunk());
    return text;
  }
  [[nodiscard]] bool is_complete() const { return is_complete_; }

 private:
  z_stream stream_{};
  bool is_complete_ = false;
};

const std::string gzip_request = make_get("/", "Accept-Encoding: gzip\r\n");

http_response get_text_response(const proxy_fixture& proxy, std::string_view headers, const std::string& body) {
  auto forwarded = proxy.forward_request(gzip_request);
  forwarded.upstream.send(
      std::format("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Type: text/plain\r\n{}Content-Length: {}\r\n\r\n{}",
                  headers, body.size(), body));
  return forwarded.downstream.read_response();
}

TEST(ProxyCompression, CompressesBufferedAndStreamedBodies) {
  const proxy_fixture proxy{{.compress = true}};
  for (const std::size_t size : {2'000U, 100'000U}) {
    const std::string body(size, 'x');
    const http_response reply = get_text_response(proxy, "", body);
    EXPECT_EQ(reply.get_header("content-encoding"), "gzip");
    EXPECT_EQ(reply.get_header("vary"), "Accept-Encoding");
    EXPECT_EQ(gzip_body_reader{}.decode(reply.body), body);
  }
}

TEST(ProxyCompression, PassesEncodedAndNoTransformBodiesUnchanged) {
  const proxy_fixture proxy{{.compress = true}};
  const std::string body(2'000, 'x');
  for (const char* header : {"Content-Encoding: br\r\n", "Cache-Control: no-transform\r\n"}) {
    EXPECT_EQ(get_text_response(proxy, header, body).body, body);
  }
  EXPECT_EQ(get_text_response(proxy_fixture{}, "", body).body, body);
}

TEST(ProxyCompression, FlushesEachEventAndEndsSubscriptionBetweenEvents) {
  const proxy_fixture proxy{{.compress = true}};
  auto stream = proxy.forward_request(gzip_request);
  stream.upstream.send("HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n\r\n");
  EXPECT_EQ(stream.downstream.read_head().get_header("content-encoding"), "gzip");
  gzip_body_reader reader;
  for (const char* text : {"id: 1\n\n", "data: fir"}) {
    stream.upstream.send(make_chunk(text));
    EXPECT_EQ(reader.read_text(stream.downstream), text);
  }
  proxy.retire_app();
  stream.upstream.send(make_chunk("st\n\ndata: sec"));
  EXPECT_EQ(reader.read_text(stream.downstream), "st\n\n");
  EXPECT_EQ(reader.read_text(stream.downstream), "");
  EXPECT_TRUE(reader.is_complete());
  EXPECT_EQ(stream.downstream.read_chunk(), "");
}

TEST(ProxyCompression, DoesNotFinishEncodingOfTruncatedBody) {
  const proxy_fixture proxy{{.compress = true}};
  auto stream = proxy.forward_request(gzip_request);
  stream.upstream.send("HTTP/1.1 200 OK\r\nContent-Type: text/plain\r\nTransfer-Encoding: chunked\r\n\r\n" +
                       make_chunk("part"));
  EXPECT_EQ(stream.downstream.read_head().status, 200);
  gzip_body_reader reader;
  EXPECT_EQ(reader.read_text(stream.downstream), "part");
  stream.upstream.close();
  EXPECT_THROW(reader.read_text(stream.downstream), connection_closed_error);
}

}  // namespace
}  // namespace lastcall::testing
