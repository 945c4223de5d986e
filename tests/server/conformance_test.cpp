// Rules of RFC 9110, 9112 and 9113 that matter only for an unusual client or handler.

#include <atomic>
#include <stdexcept>
#include <string>

#include "support/http2_client.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

class Conformance : public ::testing::Test {
 protected:
  Conformance() {
    app.post("/count", [this](request&) { return json(++call_count); });
    app.add_gated_route("/gated", handler_gate);
  }

  std::atomic<int> call_count = 0;
  gate handler_gate;
  test_service app{{.limits = {.max_header_bytes = 1'000'000, .max_target_bytes = 20}}};
};

TEST_F(Conformance, IgnoresStreamAboveLastStreamIdOfFinalGoaway) {
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "GET", "/gated"));
  connection.synchronize();
  connection.sends_acks = false;
  app.request_stop();
  while (connection.read_frame() != NGHTTP2_PING) {
  }
  connection.send(make_http2_frame(NGHTTP2_PING, NGHTTP2_FLAG_ACK, 0, "lastcall") +
                  make_headers_frame(3, "POST", "/count"));
  while (connection.goaways.size() < 2) connection.read_frame();
  handler_gate.open();
  connection.read_until_closed();
  EXPECT_EQ(connection.goaways.back().last_stream_id, 1);
  EXPECT_EQ(call_count, 0);
}

TEST_F(Conformance, RunsNoHandlerFromReadThatContainsConnectionError) {
  app.start();
  http2_client connection{app.connect()};
  connection.synchronize();
  connection.send(make_headers_frame(1, "POST", "/count") + make_window_update_frame(0, 0));
  connection.read_until_closed();
  EXPECT_EQ(connection.goaways.at(0).error_code, NGHTTP2_PROTOCOL_ERROR);
  EXPECT_EQ(call_count, 0);
}

TEST_F(Conformance, AllowsOneStreamResetPerCompletedResponse) {
  app.start();
  http2_client connection{app.connect()};
  for (int stream_id = 1; stream_id < 2600; stream_id += 2) {
    connection.send(make_headers_frame(stream_id, "POST", "/count"));
    ASSERT_EQ(connection.wait_for_response(stream_id).status, 200);
    connection.send(make_reset_frame(stream_id));
  }
}

TEST_F(Conformance, AcceptsManyContinuationFramesAndSendsLargeResponseHead) {
  app.get("/many-headers", [](request&) {
    response outgoing;
    for (int index = 0; index < 700; ++index) outgoing.add_header("X-Many", std::string(100, 'c'));
    return outgoing;
  });
  app.start();
  http2_client connection{app.connect()};
  const std::string header_block = make_headers_frame(1, "GET", "/many-headers").substr(9);
  std::string frames = make_http2_frame(NGHTTP2_HEADERS, NGHTTP2_FLAG_END_STREAM, 1);
  for (const char& byte : header_block) frames += make_http2_frame(NGHTTP2_CONTINUATION, 0, 1, {&byte, 1});
  connection.send(frames + make_http2_frame(NGHTTP2_CONTINUATION, NGHTTP2_FLAG_END_HEADERS, 1));
  EXPECT_EQ(connection.wait_for_response(1).status, 200);
}

TEST_F(Conformance, OmitsBodyAndUnknownLengthFromHttp1ResponseToHead) {
  app.route("HEAD", "/head", [](request&) { return response{}; });
  app.start();
  client connection = app.connect();
  connection.send("HEAD /head HTTP/1.1\r\nHost: t\r\n\r\nHEAD /" + std::string(20, 'x') +
                  " HTTP/1.1\r\nHost: t\r\n\r\n");
  EXPECT_FALSE(connection.read_head().headers.contains("content-length"));
  EXPECT_EQ(connection.read_head().status, 414);
  EXPECT_TRUE(connection.read_clean_eof());
}

TEST_F(Conformance, OmitsBodyFromHttp2ErrorResponseToHead) {
  test_service limited_app{{.limits = {.max_header_bytes = 200}}};
  limited_app.start();
  http2_client connection{limited_app.connect()};
  connection.send(make_headers_frame(1, "HEAD", "/", true, {{"x", std::string(200, 'x')}}));
  EXPECT_EQ(connection.wait_for_response(1).status, 431);
  EXPECT_EQ(connection.wait_for_response(1).body, "");
}

TEST_F(Conformance, DoesNotEndAbortedStreamWithPrefixOfLastChunk) {
  app.get("/aborted", [this](request&) {
    return stream("text/plain", [this](writer& out) -> task<> {
      co_await out.write("half");
      co_await handler_gate.wait_until_open();
      throw std::runtime_error{"injected failure"};
    });
  });
  app.start();
  client connection = app.connect();
  connection.send(make_get("/aborted"));
  connection.read_head();
  EXPECT_EQ(connection.read_chunk(), "half");
  // After a half-close, the server sends a leading zero of the next chunk size to learn whether the client still reads.
  connection.half_close();
  EXPECT_EQ(connection.read_bytes(1), "0");
  handler_gate.open();
  connection.read_until_closed();
  EXPECT_EQ(connection.get_buffered_input(), "1\r\n");
}

TEST_F(Conformance, ResetsStreamWhenClientHalfClosesWithZeroWindow) {
  app.start();
  http2_client connection{app.connect(), 0};
  connection.send(make_headers_frame(1, "POST", "/count"));
  connection.synchronize();
  connection.sends_acks = false;
  connection.transport.half_close();
  EXPECT_EQ(connection.wait_for_response(1).reset_code, NGHTTP2_CANCEL);
  connection.read_until_closed();
  EXPECT_EQ(app.stop().exit_code(), 0);
}

TEST_F(Conformance, ListsUpgradeInConnectionHeaderOfUpgradeRequiredResponse) {
  app.websocket("/ws", [](request&, websocket&) -> task<> { co_return; });
  app.start();
  EXPECT_EQ(app.send_request(make_get("/ws")).get_header("connection"), "Upgrade");
  EXPECT_EQ(app.call("GET", "/ws").header("Upgrade"), "websocket");
}

}  // namespace
}  // namespace lastcall::testing
