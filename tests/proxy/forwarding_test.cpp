// Tests which parts of a request reach the app, and which parts of a response reach the client.

#include "proxy/proxied_service.hpp"
#include "proxy/proxy_fixture.hpp"
#include "support/http2_client.hpp"

namespace lastcall::testing {
namespace {

using ::testing::AllOf;
using ::testing::EndsWith;
using ::testing::StartsWith;

TEST(ProxyForwarding, ForwardsAnyTargetUnchanged) {
  const proxy_fixture proxy;
  for (const std::string line : {"GET /sale-50%-off", "GET /a/../b/./%2e%2e", "GET //a?b=%", "OPTIONS *"}) {
    EXPECT_THAT(proxy.forward_request(line + " HTTP/1.1\r\nHost: a\r\n\r\n").head, StartsWith(line + " HTTP/1.1\r\n"));
  }
}

TEST(ProxyForwarding, ForwardsOtherForwardingHeadersAndWarnsOnceOfDroppedOnes) {
  const proxy_fixture proxy;
  EXPECT_THAT(proxy.forward_request(make_get("/", "X-Forwarded-Prefix: /shop\r\n")).head,
              HasSubstr("X-Forwarded-Prefix: /shop\r\n"));
  EXPECT_EQ(proxy.log->count("TRUST_FORWARDED"), 0);
  for (int count = 0; count < 2; ++count) {
    EXPECT_THAT(proxy.forward_request(make_get("/", "X-Forwarded-For: 192.0.2.1\r\n")).head,
                Not(HasSubstr("192.0.2.1")));
  }
  EXPECT_EQ(proxy.log->count("TRUST_FORWARDED"), 1);
}

TEST(ProxyForwarding, ForwardsInterimResponseBeforeFinalResponseExists) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_get("/"));
  request.upstream.send("HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n\r\n");
  const http_response hint = request.downstream.read_head();
  EXPECT_EQ(hint.status, 103);
  EXPECT_EQ(hint.get_header("link"), "</a.css>");
  request.upstream.send(ok_response);
  EXPECT_EQ(request.downstream.read_response().body, "ok");
}

TEST(ProxyForwarding, ForwardsTrailersInBothDirections) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(
      "POST / HTTP/1.1\r\nHost: a\r\nTE: trailers\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n"
      "2\r\nab\r\n0\r\nSum: 1\r\nX-Forwarded-For: 192.0.2.1\r\n\r\n");
  EXPECT_THAT(request.head, AllOf(HasSubstr("Trailer: Sum\r\n"), HasSubstr("TE: trailers\r\n")));
  EXPECT_EQ(request.upstream.read_section(), "2\r\nab\r\n0\r\nSum: 1\r\n\r\n");

  request.upstream.send(
      "HTTP/1.1 200 OK\r\nTrailer: Sum\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\nSum: 2\r\n\r\n");
  EXPECT_EQ(request.downstream.read_head().get_header("trailer"), "Sum");
  constexpr std::string_view expected = "2\r\nok\r\n0\r\nSum: 2\r\n\r\n";
  EXPECT_EQ(request.downstream.read_bytes(expected.size()), expected);
}

TEST(ProxyForwarding, ForwardsStatusAbove599AndLargeHead) {
  const proxy_fixture proxy;
  const std::string value(40'000, 'a');
  const std::string response =
      std::format("HTTP/1.1 999\nA: {0}\nB: {0}\nConnection: close\nContent-Length: 2\n\nok", value);
  auto request = proxy.forward_request(make_get("/"));
  request.upstream.send(response);
  const http_response received = request.downstream.read_response();
  EXPECT_EQ(received.status, 999);
  EXPECT_TRUE(received.get_header("b") == value);

  http2_client http2_connection{client{proxy.port}};
  http2_connection.send(make_headers_frame(1, "GET", "/"));
  app_connection upstream = proxy.app.accept();
  upstream.read_section();
  upstream.send("HTTP/1.1 999\nContent-Length: 0\n\n");
  EXPECT_EQ(http2_connection.wait_for_response(1).status, 999);
}

TEST(ProxyForwarding, TunnelsUnknownProtocolAndForwardsHalfClose) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_post("/attach", "", "Connection: Upgrade\r\nUpgrade: tcp\r\n"));
  EXPECT_THAT(request.head, HasSubstr("Connection: Upgrade\r\nUpgrade: tcp\r\n"));
  request.upstream.send("HTTP/1.1 101 Upgraded\r\nConnection: Upgrade\r\nUpgrade: tcp\r\n\r\nhello");
  EXPECT_EQ(request.downstream.read_head().get_header("upgrade"), "tcp");
  EXPECT_EQ(request.downstream.read_bytes(5), "hello");
  request.downstream.send("input");
  request.downstream.half_close();
  EXPECT_EQ(request.upstream.read_to_end(), "input");
  request.upstream.send("output");
  request.upstream.close();
  EXPECT_EQ(request.downstream.read_bytes(6), "output");
  EXPECT_TRUE(request.downstream.read_clean_eof());
}

TEST(ProxyForwarding, DropsUpgradeToHttp2) {
  const proxy_fixture proxy;
  EXPECT_THAT(proxy.forward_request(make_get("/", "Connection: Upgrade\r\nUpgrade: tcp, h2c\r\n")).head,
              Not(HasSubstr("Upgrade")));
}

TEST(ProxyForwarding, ForwardsClientHalfCloseAndDeliversResponse) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_get("/"));
  request.downstream.half_close();
  EXPECT_EQ(request.upstream.read_to_end(), "");
  request.upstream.send(ok_response);
  EXPECT_EQ(request.downstream.read_response().body, "ok");
}

TEST(ProxyForwarding, Reports499WithoutErrorWhenAppClosesAfterClient) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_get("/"));
  proxy.retire_app();
  request.downstream.half_close();
  request.upstream.read_to_end();
  request.upstream.close();
  EXPECT_EQ(request.downstream.read_response().status, 499);
  EXPECT_EQ(proxy.app.target->get_cut_count(), 0);
  EXPECT_EQ(proxy.log->count(R"("level":"error")"), 0);
}

TEST(ProxyForwarding, ReleasesAbandonedGetWhenAppIgnoresClose) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_get("/"));
  proxy.retire_app();
  request.downstream.close();
  proxy.log->wait_for_line("released generation 1");
  EXPECT_EQ(proxy.app.target->get_cut_count(), 0);
}

TEST(ProxyForwarding, ClosesUpstreamWhenHttp2GetOrHeadIsReset) {
  const proxy_fixture proxy;
  http2_client http2_connection{client{proxy.port}};
  for (int stream = 1; const char* method : {"GET", "HEAD"}) {
    http2_connection.send(make_headers_frame(stream, method, "/"));
    app_connection upstream = proxy.app.accept();
    upstream.read_section();
    http2_connection.send(make_http2_frame(NGHTTP2_RST_STREAM, 0, stream, encode_big_endian(NGHTTP2_CANCEL)));
    EXPECT_EQ(upstream.read_to_end(), "");
    stream += 2;
  }
}

TEST(ProxyForwarding, LogsMethodPathAndGenerationOf502) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_post("/orders?token=secret", ""));
  request.upstream.close();
  EXPECT_EQ(request.downstream.read_response().status, 502);
  EXPECT_THAT(proxy.log->wait_for_line("no valid response"),
              HasSubstr(R"("method":"POST","path":"/orders","generation":1)"));
  EXPECT_EQ(proxy.app.target->get_cut_count(), 0);
}

TEST(ProxyForwarding, AbortsResponseWhenSendConsumesConnectionReset) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n");
  request.upstream.send("HTTP/1.0 200 OK\r\n\r\npart");
  request.downstream.read_head();
  EXPECT_EQ(request.downstream.read_chunk(), "part");
  // Once the upload is blocked, the proxy has queued bytes, and so sends before it reads.
  request.downstream.send("10000000\r\n");
  const std::string block(1 << 20, 'x');
  for (bool has_sent = true; has_sent;) {
    proxy.synchronize();
    has_sent = request.downstream.send_some(block) > 0;
  }
  request.upstream.reset();
  EXPECT_THROW(request.downstream.read_chunk(), connection_closed_error);
}

TEST(ProxyBuffering, SendsCompleteBodyWithContentLength) {
  const proxy_fixture proxy{{.buffer_requests = true}};
  for (const std::size_t size : {10U, 60'000U, 3'000'000U}) {
    std::string body;
    for (int number = 0; body.size() < size; ++number) body += std::to_string(number);
    client downstream{proxy.port};
    downstream.send("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n" + make_chunk(body));
    proxy.synchronize();
    EXPECT_EQ(proxy.app.listener.count_queued_connections(), 0);
    downstream.send("0\r\n\r\n");
    app_connection upstream = proxy.app.accept();
    EXPECT_THAT(upstream.read_section(), EndsWith(std::format("Content-Length: {}\r\n\r\n", body.size())));
    EXPECT_TRUE(upstream.read_bytes(body.size()) == body);
    upstream.send("HTTP/1.0 204 No Content\r\n\r\n");
    EXPECT_EQ(downstream.read_response().status, 204);
  }
}

TEST(ProxyBuffering, Returns503AndLogsTmpdirWhenBodyCannotBeStored) {
  const supervised_service app{
      {"--proxy", "--buffer-requests"}, "unset TMPDIR; " + node_app_script, {"env", "TMPDIR=/nonexistent"}};
  EXPECT_EQ(client{app.port()}.send_request(make_post("/echo", "small")).body, "small");
  EXPECT_EQ(client{app.port()}.send_request(make_post("/echo", std::string(70'000, 'x'))).status, 503);
  app.wait_for_line("cannot store a body in TMPDIR");
}

TEST(ProxyBuffering, RejectsBodyOverMaxBodyBytesBeforeConnecting) {
  const proxy_fixture proxy{{.buffer_requests = true}, {.limits = {.max_body_bytes = 4}}};
  client downstream{proxy.port};
  EXPECT_EQ(
      downstream
          .send_request("POST / HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n3\r\ntwo\r\n")
          .status,
      413);
  EXPECT_EQ(proxy.app.listener.count_queued_connections(), 0);
  proxy.log->wait_for_line("MAX_BODY_BYTES");
}

TEST(ProxyTrustedProxies, PassesClientAddressAndSchemeOnlyFromTrustedPeer) {
  const std::string request_bytes =
      make_get("/", "X-Forwarded-For: 198.51.100.1, 192.0.2.1, 10.0.0.1\r\nX-Forwarded-Proto: https\r\n");
  const proxy_fixture trusting{{}, {.trusted_proxies = {"loopback", "10.0.0.0/8"}}};
  const std::string trusted_head = trusting.forward_request(request_bytes).head;
  EXPECT_THAT(trusted_head, ::testing::HasSubstr("X-Forwarded-For: 192.0.2.1, 127.0.0.1\r\n"));
  EXPECT_THAT(trusted_head, ::testing::HasSubstr("X-Forwarded-Proto: https\r\n"));
  EXPECT_FALSE(trusted_head.contains("198.51.100.1"));
  EXPECT_THAT(trusting.forward_request(make_get("/")).head, ::testing::HasSubstr("X-Forwarded-For: 127.0.0.1\r\n"));

  const proxy_fixture distrusting{{}, {.trusted_proxies = {"10.0.0.0/8"}}};
  const std::string untrusted_head = distrusting.forward_request(request_bytes).head;
  EXPECT_THAT(untrusted_head, ::testing::HasSubstr("X-Forwarded-For: 127.0.0.1\r\n"));
  EXPECT_FALSE(untrusted_head.contains("https"));
}

}  // namespace
}  // namespace lastcall::testing
