// Tests how `lastcall run --proxy` transforms requests and responses, with a Node.js app.

#include <ranges>

#include "proxy/proxied_service.hpp"
#include "support/certificates.hpp"
#include "support/http2_client.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

boost::json::value fetch_forwarded_headers(const proxied_service& app, std::string_view request_headers) {
  return boost::json::parse(client{app.port()}.send_request(make_get("/headers", request_headers)).body);
}

/// Makes the app write `bytes` as its response and close the connection. Returns what the client receives.
http_response fetch_raw_response(const proxied_service& app, std::string_view bytes) {
  return client{app.port()}.send_request(make_post("/raw", bytes));
}

bool is_bad_gateway_or_aborted(const proxied_service& app, std::string_view response_bytes) {
  try {
    return fetch_raw_response(app, response_bytes).status == 502;
  } catch (const connection_closed_error&) {
    return true;
  }
}

TEST(ProxyTraffic, DropsHopByHopAndForgedHeaders) {
  const proxied_service app;
  auto app_headers =
      fetch_forwarded_headers(app,
                              "Connection: keep-alive, X-Secret\r\nX-Secret: 1\r\nTE: gzip\r\nUpgrade: h2c\r\n"
                              "Proxy-Authorization: a\r\nX-Forwarded-For: 192.0.2.1\r\nX_Forwarded_Proto: https\r\n"
                              "Forwarded: for=192.0.2.1\r\nX-Real-IP: 192.0.2.1\r\nX-End-To-End: yes\r\n");
  EXPECT_EQ(app_headers, (boost::json::value{{"host", app_headers.at("host")},
                                             {"x-end-to-end", "yes"},
                                             {"x-forwarded-for", "127.0.0.1"},
                                             {"x-forwarded-proto", "http"},
                                             {"x-forwarded-host", app_headers.at("host")}}));

  const http_response received = fetch_raw_response(
      app,
      "HTTP/1.1 201 Created\r\nConnection: close, "
      "X-Hop\r\nX-Hop: 1\r\nKeep-Alive: timeout=1\r\nX-End-To-End: 2\r\nContent-Length: 2\r\n\r\nok");
  EXPECT_EQ(received.status, 201);
  EXPECT_EQ(received.body, "ok");
  EXPECT_THAT(received.headers | std::views::keys | std::ranges::to<std::vector>(),
              ::testing::ElementsAre("content-length", "date", "x-end-to-end"));
}

TEST(ProxyTraffic, ExtendsForwardingHeadersOfTrustedBalancer) {
  const proxied_service app{{"--trust-forwarded"}};
  const auto app_headers = fetch_forwarded_headers(app, "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\n");
  EXPECT_EQ(app_headers.at("x-forwarded-for"), "192.0.2.1, 127.0.0.1");
  EXPECT_EQ(app_headers.at("x-forwarded-proto"), "https");
}

TEST(ProxyTraffic, ForwardsAndLogsValidRequestIdOfClient) {
  const proxied_service app{{"--access-log"}};
  EXPECT_EQ(fetch_forwarded_headers(app, "X-Request-Id: client-id-7\r\n").at("x-request-id"), "client-id-7");
  app.wait_for_line(R"("id":"client-id-7")");
}

TEST(ProxyTraffic, ForwardsAndLogsGeneratedRequestIdWhenClientHasNoValidOne) {
  const proxied_service app{{"--access-log"}};
  for (const char* headers : {"", "X-Request-Id: has space\r\nX-Request-Id: second\r\n"}) {
    const std::string id{fetch_forwarded_headers(app, headers).at("x-request-id").as_string()};
    EXPECT_THAT(id, ::testing::MatchesRegex("[0-9a-f]{16}"));
    app.wait_for_line(std::format(R"("id":"{}")", id));
  }
}

TEST(ProxyTraffic, DecrementsMaxForwardsOfOptionsAndTrace) {
  const proxied_service app;
  const auto send_with_max_forwards = [&](const std::string& method, const std::string& max_forwards) {
    return client{app.port()}.send_request(method +
                                           make_get("/headers", "Max-Forwards: " + max_forwards + "\r\n").substr(3));
  };
  const http_response last_hop = send_with_max_forwards("OPTIONS", "0");
  EXPECT_EQ(last_hop.status, 200);
  EXPECT_EQ(last_hop.body, "");
  EXPECT_EQ(send_with_max_forwards("TRACE", "0").status, 501);
  EXPECT_THAT(send_with_max_forwards("OPTIONS", "1").body, HasSubstr(R"("max-forwards":"0")"));
  EXPECT_THAT(send_with_max_forwards("TRACE", "10").body, HasSubstr(R"("max-forwards":"9")"));
  EXPECT_THAT(send_with_max_forwards("OPTIONS", "-1").body, HasSubstr(R"("max-forwards":"-1")"));
  EXPECT_THAT(send_with_max_forwards("GET", "0").body, HasSubstr(R"("max-forwards":"0")"));
}

TEST(ProxyTraffic, LetsClientWaitForResponseBeforeSendingBody) {
  const proxied_service app;
  for (const auto& [framing, body] :
       {std::pair{"Transfer-Encoding: chunked", "3\r\none\r\n0\r\n\r\n"}, std::pair{"Content-Length: 3", "one"}}) {
    client downstream{app.port()};
    downstream.send(std::format("POST /greet HTTP/1.1\r\nHost: a\r\n{}\r\n\r\n", framing));
    EXPECT_EQ(downstream.read_head().status, 200);
    EXPECT_EQ(downstream.read_chunk(), "hello");
    downstream.send(body);
    EXPECT_EQ(downstream.read_chunk(), "one");
    EXPECT_EQ(downstream.read_chunk(), "");
  }
}

TEST(ProxyTraffic, Sends100ContinueWithoutApp) {
  const proxied_service app;
  client downstream{app.port()};
  downstream.send("POST /echo HTTP/1.1\r\nHost: a\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n");
  EXPECT_EQ(downstream.read_head().status, 100);
  EXPECT_EQ(downstream.send_request("ok").body, "ok");
}

TEST(ProxyTraffic, ReusesUpstreamConnection) {
  const proxied_service app;
  client downstream{app.port()};
  wait_until([&] {
    return downstream.send_request(make_get("/socket")).body ==
           client{app.port()}.send_request(make_get("/socket")).body;
  });
  downstream.send("HEAD" + make_get("/pid").substr(3));
  EXPECT_EQ(downstream.read_head().status, 200);
  EXPECT_EQ(downstream.send_request(make_get("/")).status, 404);
}

TEST(ProxyTraffic, StreamsInBothDirectionsConcurrently) {
  const proxied_service app;
  client downstream{app.port()};
  downstream.send("POST /echo HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n");
  EXPECT_EQ(downstream.read_head().status, 200);
  EXPECT_EQ(downstream.read_chunk(), "one");
  downstream.send("3\r\ntwo\r\n0\r\n\r\n");
  EXPECT_EQ(downstream.read_chunk(), "two");
  EXPECT_EQ(downstream.read_chunk(), "");

  std::string body;
  for (int count = 0; body.size() < 8'000'000; ++count) body += std::to_string(count);
  const std::jthread sender{[&] { downstream.send(make_post("/echo", body)); }};
  EXPECT_TRUE(downstream.read_response().body == body);
}

TEST(ProxyTraffic, ForwardsEveryResponseFraming) {
  const proxied_service app;
  // Each response must announce its close, or the next request could cross that close.
  const std::string large(700'000, 'x');
  EXPECT_TRUE(
      fetch_raw_response(app, "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 700000\r\n\r\n" + large).body ==
      large);
  EXPECT_TRUE(fetch_raw_response(app, "HTTP/1.0 200 OK\r\n\r\n" + large).body == large);
  EXPECT_EQ(fetch_raw_response(
                app, "HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\n\r\n")
                .body,
            "a");
  EXPECT_EQ(fetch_raw_response(app, "HTTP/1.1 304 Not Modified\r\nContent-Length: 9\r\n\r\n").status, 304);
}

TEST(ProxyTraffic, Returns502OrAbortsForInvalidResponse) {
  const proxied_service app;
  for (const std::string& invalid_response : std::vector<std::string>{
           "", "SSH-2.0\r\n", "HTTP/1.1 200 OK\r\nContent-Length: 0, 1\r\n\r\n", "HTTP/1.1 1000 Invalid\r\n\r\n",
           "HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nhal", "HTTP/1.1 200 OK\r\nTransfer-Encoding: gzip\r\n\r\n",
           "HTTP/1.1 101 Switching Protocols\r\n\r\n", "HTTP/1.1 200 OK\r\nLong: " + std::string(270'000, 'a')}) {
    EXPECT_EQ(fetch_raw_response(app, invalid_response).status, 502) << invalid_response.substr(0, 60);
  }
  // The client receives 502 if the proxy has not sent the head when the app closes, and otherwise an aborted body.
  for (const char* truncated : {"HTTP/1.1 200 OK\r\nContent-Length: 700000\r\n\r\nhalf",
                                "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n"}) {
    EXPECT_TRUE(is_bad_gateway_or_aborted(app, truncated)) << truncated;
  }
}

TEST(ProxyTraffic, RejectsBodyOverMaxBodyBytes) {
  const proxied_service app{{"--max-body-bytes=4"}};
  EXPECT_EQ(client{app.port()}.send_request(make_post("/echo", "large")).status, 413);
  client downstream{app.port()};
  downstream.send("POST /wait HTTP/1.1\r\nHost: a\r\nTransfer-Encoding: chunked\r\n\r\n3\r\none\r\n");
  app.wait_for_line("app: waiting");
  EXPECT_EQ(downstream.send_request("3\r\ntwo\r\n").status, 413);
}

TEST(ProxyTraffic, ServesTlsAndHttp2) {
  const temporary_directory directory;
  const tls_settings files = make_certificate(directory, "proxy");
  const proxied_service app{{"--tls-cert", files.certificate, "--tls-key", files.key}};
  client tls_connection{app.port()};
  tls_connection.start_tls({.alpn_protocols = "\x02h2"});
  http2_client http2_connection{std::move(tls_connection)};
  http2_connection.send(make_headers_frame(1, "GET", "/headers") + make_headers_frame(3, "POST", "/echo", false) +
                        make_data_frame(3, "body"));
  EXPECT_THAT(http2_connection.wait_for_response(1).body, HasSubstr(R"("x-forwarded-proto":"https")"));
  EXPECT_EQ(http2_connection.wait_for_response(3).body, "body");
}

TEST(ProxyTraffic, ForwardsWebSocketThroughCloseHandshake) {
  const proxied_service app;
  EXPECT_EQ(client{app.port()}.send_request(make_upgrade("/elsewhere")).status, 404);
  client downstream = upgrade_to_websocket(client{app.port()}, "/ws");
  const std::string large(60'000, 'w');
  downstream.send(make_masked_frame(opcode::text, "small") + make_masked_frame(opcode::binary, large) +
                  make_masked_frame(opcode::close, "\x03\xe8"));
  EXPECT_EQ(read_websocket_frame(downstream).data, "small");
  EXPECT_TRUE(read_websocket_frame(downstream).data == large);
  EXPECT_EQ(read_websocket_frame(downstream).get_close_code(), 1000);
  EXPECT_TRUE(downstream.read_clean_eof());
}

}  // namespace
}  // namespace lastcall::testing
