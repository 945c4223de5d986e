#include <array>
#include <cstddef>
#include <format>
#include <string>
#include <string_view>
#include <thread>

#include "proxy/proxy_fixture.hpp"

namespace lastcall::testing {
namespace {

/// Returns text in which any lost, repeated or reordered range is detectable.
std::string make_numbered_body(std::size_t size, char separator = ' ') {
  std::string body;
  for (std::size_t index = 0; body.size() < size; ++index)
    body.append(std::to_string(index)).append(index % 97, separator);
  body.resize(size);
  return body;
}

/// Alternates between chunks that are spliced and chunks that are copied. The result includes the last chunk.
std::string encode_mixed_chunks(std::string_view body) {
  constexpr std::array<std::size_t, 7> sizes{300'000, 16'384, 16'384, 5, 70'000, 32'768, 1000};
  std::string encoded;
  for (std::size_t index = 0; !body.empty(); ++index) {
    const std::string_view data = body.substr(0, sizes[index % sizes.size()]);
    encoded += make_chunk(data);
    body.remove_prefix(data.size());
  }
  return encoded + "0\r\n\r\n";
}

std::string read_chunked_upload(app_connection& upstream) {
  std::string body;
  for (std::size_t size = 1; size > 0;) {
    std::string line;
    while (!line.ends_with("\r\n")) line += upstream.read_bytes(1);
    size = std::stoul(line, nullptr, 16);
    body += upstream.read_bytes(size);
    EXPECT_EQ(upstream.read_bytes(2), "\r\n");
  }
  return body;
}

std::string make_sized_head(std::size_t content_length) {
  return std::format("HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n", content_length);
}

/// Sends from `body` until every buffer between the app and a client that does not read is full.
void fill_download_buffers(const proxy_fixture& proxy, const app_connection& upstream, std::string_view body) {
  for (int iteration = 0; iteration < 16; ++iteration) {
    upstream.send_some(body);
    proxy.synchronize();
  }
}

/// It exceeds the largest default send buffer, so that the destination accepts only part of some transfers.
constexpr std::size_t overflowing_body_size = 6'000'000;

TEST(ProxySplice, KeepsConcurrentDownloadsIntactForEveryFraming) {
  const proxy_fixture proxy;
  const std::string sized_body = make_numbered_body(overflowing_body_size, 's');
  const std::string chunked_body = make_numbered_body(overflowing_body_size, 'c');
  const std::string unframed_body = make_numbered_body(500'000, 'u');
  auto sized = proxy.forward_request(make_get("/") + make_get("/livez"));
  auto chunked = proxy.forward_request(make_get("/"));
  auto unframed = proxy.forward_request(make_get("/"));
  const std::jthread sized_sender{[&] { sized.upstream.send(make_sized_head(sized_body.size()) + sized_body); }};
  const std::jthread chunked_sender{[&] {
    chunked.upstream.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + encode_mixed_chunks(chunked_body));
  }};
  const std::jthread unframed_sender{[&] {
    unframed.upstream.send("HTTP/1.0 200 OK\r\n\r\n" + unframed_body);
    unframed.upstream.close();
  }};
  EXPECT_TRUE(unframed.downstream.read_response().body == unframed_body);
  EXPECT_TRUE(chunked.downstream.read_response().body == chunked_body);
  EXPECT_TRUE(sized.downstream.read_response().body == sized_body);
  EXPECT_EQ(sized.downstream.read_response().status, 200);
}

TEST(ProxySplice, KeepsConcurrentUploadsIntactAndStopsAtPipelinedRequest) {
  const proxy_fixture proxy;
  const std::string sized_body = make_numbered_body(overflowing_body_size, 's');
  const std::string chunked_body = make_numbered_body(overflowing_body_size, 'c');
  auto sized = proxy.forward_request(
      std::format("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: {}\r\n\r\n{}", sized_body.size(), sized_body.front()));
  auto chunked = proxy.forward_request("PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
  const std::jthread sized_sender{[&] { sized.downstream.send(sized_body.substr(1) + make_get("/livez")); }};
  const std::jthread chunked_sender{[&] { chunked.downstream.send(encode_mixed_chunks(chunked_body)); }};
  EXPECT_TRUE(read_chunked_upload(chunked.upstream) == chunked_body);
  EXPECT_TRUE(sized.upstream.read_bytes(sized_body.size()) == sized_body);
  sized.upstream.send("HTTP/1.1 201 Created\r\nConnection: close\r\nContent-Length: 0\r\n\r\n");
  EXPECT_EQ(sized.upstream.read_to_end(), "");
  EXPECT_EQ(sized.downstream.read_response().status, 201);
  EXPECT_EQ(sized.downstream.read_response().status, 200);
}

TEST(ProxySplice, AbortsDownloadThatAppTruncates) {
  const proxy_fixture proxy;
  const std::string body(100'000, 'x');
  for (const std::string& head : {make_sized_head(body.size() + 1), std::string{"HTTP/1.0 200 OK\r\n\r\n"},
                                  std::string{"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n20000\r\n"}}) {
    auto request = proxy.forward_request(make_get("/"));
    request.upstream.send(head + body);
    wait_for_socket_event(request.downstream.get_socket(), POLLIN);
    request.upstream.reset();
    EXPECT_THROW(request.downstream.read_response(), connection_closed_error) << head;
  }
}

TEST(ProxySplice, ClosesUpstreamWhenClientTruncatesUpload) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 100001\r\n\r\nx");
  request.downstream.send(std::string(99'999, 'x'));
  request.upstream.read_bytes(100'000);
  request.downstream.half_close();
  EXPECT_EQ(request.upstream.read_to_end(), "");
  EXPECT_EQ(request.downstream.read_response().status, 400);
}

TEST(ProxySplice, RejectsChunkThatExceedsMaxBodyBytesAfterSplicedChunk) {
  settings options;
  options.limits.max_body_bytes = 150'000;
  const proxy_fixture proxy{{}, options};
  auto request = proxy.forward_request("PUT / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
  request.downstream.send(make_chunk(std::string(100'000, 'x')));
  request.upstream.read_bytes(100'000);
  EXPECT_EQ(request.downstream.send_request(std::format("{:x}\r\n", 50'001)).status, 413);
}

TEST(ProxySplice, CountsBlockedDownloadOnceWhenStopIsForced) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_get("/"), 4096);
  request.upstream.send(make_sized_head(1'000'000'000));
  fill_download_buffers(proxy, request.upstream, std::string(1'000'000, 'x'));
  proxy.frontend->request_stop(false);
  proxy.frontend->force_stop();
  const report result = proxy.frontend->wait_for_report();
  EXPECT_EQ(result.exit_code(), 1);
  ASSERT_EQ(result.cut.size(), 1);
  EXPECT_EQ(result.cut.front().count, 1);
}

}  // namespace
}  // namespace lastcall::testing
