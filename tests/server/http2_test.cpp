// HTTP/2 streams, flow control and limits. The drain is in http2_drain_test.cpp.

#include <atomic>
#include <format>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "server/helpers.hpp"
#include "support/http2_client.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(Http2, MultiplexesRequestsOnOneConnection) {
  gate handler_gate;
  test_service app;
  app.add_basic_routes();
  app.add_gated_route("/gated", handler_gate);
  app.get("/fields", [](request& incoming) {
    return text(std::string{incoming.header("Host").value()} + ' ' + std::string{incoming.header("Cookie").value()})
        .set_header("X-Mixed", " case ")
        .set_header("Upgrade", "x");
  });
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "GET", "/gated") + make_headers_frame(3, "POST", "/echo", false) +
                  make_data_frame(3, "ab", false) + make_data_frame(3, "c") + make_headers_frame(5, "HEAD", "/hello") +
                  make_headers_frame(7, "GET", "/none") +
                  make_headers_frame(9, "GET", "/fields", true, {{"cookie", "a=1"}, {"cookie", "b=2"}}));
  EXPECT_EQ(connection.wait_for_response(3).body, "abc");
  EXPECT_EQ(connection.wait_for_response(5).get_header("content-length"), "5");
  EXPECT_EQ(connection.wait_for_response(5).body, "");
  EXPECT_EQ(connection.wait_for_response(7).status, 404);
  EXPECT_EQ(connection.wait_for_response(9).body, "test a=1; b=2");
  EXPECT_EQ(connection.wait_for_response(9).get_header("x-mixed"), "case");
  EXPECT_FALSE(connection.wait_for_response(9).headers.contains("upgrade"));
  handler_gate.open();
  EXPECT_EQ(connection.wait_for_response(1).body, "passed");
}

TEST(Http2, IsSelectedOnlyByCompletePrefaceEvenWhenFragmented) {
  test_service app;
  app.route("PRINT", "/a", [](request&) { return text("printed"); });
  app.start();
  client connection = app.connect();
  for (const char byte : std::string_view{NGHTTP2_CLIENT_MAGIC}) {
    connection.send({&byte, 1});
    app.synchronize();
  }
  EXPECT_EQ(connection.read_bytes(9)[3], NGHTTP2_SETTINGS);
  EXPECT_EQ(app.send_request("PRINT /a HTTP/1.0\r\n\r\n").body, "printed");
}

TEST(Http2, TrimsWhitespaceAroundHeaderValue) {
  test_service app;
  app.get("/agent", [](request& incoming) { return text(std::string{incoming.header("User-Agent").value()}); });
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "GET", "/agent", true, {{"user-agent", " a b \t"}}));
  EXPECT_EQ(connection.wait_for_response(1).body, "a b");
}

TEST(Http2, JoinsCookiesThatOtherFieldsSeparate) {
  test_service app;
  app.get("/fields", [](request& incoming) {
    return text(std::format("{} {}", incoming.header("Cookie").value(), incoming.header("X-Other").value()));
  });
  app.start();
  http2_client connection{app.connect()};
  int stream_id = -1;
  // The first request and the last one make the buffer of the head grow. The second one fits in it.
  for (const std::string& cookie : {std::string(100, 'a'), std::string(1, 'b'), std::string(5000, 'c')}) {
    stream_id += 2;
    connection.send(make_headers_frame(stream_id, "GET", "/fields", true,
                                       {{"cookie", "x=1"}, {"x-other", "other"}, {"cookie", cookie}}));
    EXPECT_EQ(connection.wait_for_response(stream_id).body, "x=1; " + cookie + " other");
  }
}

TEST(Http2, RespondsToMoreSuspendedHandlersThanBaseCapacityOfExchangePool) {
  constexpr int stream_count = 100;
  gate handler_gate;
  test_service app;
  app.add_basic_routes();
  app.add_gated_route("/gated", handler_gate);
  app.start();
  std::vector<http2_client> connections;
  std::string frames;
  for (int index = 0; index < stream_count; ++index) frames += make_headers_frame(2 * index + 1, "GET", "/gated");
  while (connections.size() < 3) connections.emplace_back(app.connect()).send(frames);
  handler_gate.wait_for_arrivals(connections.size() * stream_count);
  handler_gate.open();
  for (http2_client& connection : connections) {
    for (int index = 0; index < stream_count; ++index) {
      EXPECT_EQ(connection.wait_for_response(2 * index + 1).body, "passed");
    }
    connection.send(make_headers_frame(2 * stream_count + 1, "GET", "/gated"));
    EXPECT_EQ(connection.wait_for_response(2 * stream_count + 1).body, "passed");
  }
}

TEST(Http2, EchoesBodyThatSpansSeveralReadsAndWrites) {
  test_service app;
  app.add_basic_routes();
  app.start();
  http2_client connection{app.connect(), 70'000};
  std::string expected_body;
  connection.send(make_headers_frame(1, "POST", "/echo", false));
  for (char byte = 'a'; byte <= 'z'; ++byte) {
    const std::string chunk(15'001, byte);
    connection.send(make_data_frame(1, chunk, byte == 'z'));
    connection.synchronize();
    expected_body += chunk;
  }
  while (connection.streams[1].body.size() < 70'000) connection.read_frame();
  connection.send(make_window_update_frame(1, 1'000'000));
  EXPECT_TRUE(connection.wait_for_response(1).body == expected_body);
}

TEST(Http2, TreatsDataOnClosedStreamAsConnectionErrorUnlessServerResetIt) {
  test_service app{{.limits = {.max_body_bytes = 1}}};
  app.add_basic_routes();
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "POST", "/echo", false) + make_data_frame(1, "too long", false));
  while (!connection.streams[1].reset_code) connection.read_frame();
  connection.send(make_data_frame(1, "in flight") + make_headers_frame(3, "GET", "/hello"));
  EXPECT_EQ(connection.wait_for_response(3).body, "hello");
  connection.send(make_data_frame(3, "after the end"));
  connection.read_until_closed();
  EXPECT_THAT(connection.goaways, ElementsAre(http2_client::goaway{3, NGHTTP2_STREAM_CLOSED}));
}

TEST(Http2, DiscardsRestOfRequestAfterEarlyResponse) {
  test_service app{{.limits = {.max_body_bytes = 1}}};
  app.add_basic_routes();
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "POST", "/echo", false) + make_data_frame(1, "too long", false));
  EXPECT_EQ(connection.wait_for_response(1).status, 413);
  connection.send(repeat_string(make_data_frame(1, std::string(16384, 'x'), false), 3) + make_data_frame(1, ""));
  connection.synchronize();
  EXPECT_EQ(connection.streams[1].reset_code, std::nullopt);
}

TEST(Http2FlowControl, BlocksProducerAndUploadWithoutBlockingOtherStreams) {
  gate upload_gate;
  std::atomic<int> write_count = 0;
  test_service app;
  app.add_basic_routes();
  app.get("/download", [&](request&) {
    return stream("text/plain", [&](const blocking_writer& out) {
      for (; write_count < 100; ++write_count) out.write(std::string(100'000, 'x'));
    });
  });
  app.post("/upload", [&](request&, upload body) -> task<response> {
    co_await upload_gate.wait_until_open();
    while (co_await body.read()) {
    }
    co_return text("read");
  });
  app.start();
  http2_client connection{app.connect()};
  const http2_client::stream_state& download_stream = connection.streams[1];
  http2_client::stream_state& upload_stream = connection.streams[3];
  const std::string full_frame = make_data_frame(3, std::string(16384, 'x'), false);
  connection.synchronize();
  connection.send(make_headers_frame(1, "GET", "/download") + make_headers_frame(3, "POST", "/upload", false));
  connection.send(full_frame);
  // The server enlarges the upload's window to 1 MiB once, and 64 frames then exhaust it.
  while (upload_stream.window_granted == 0) connection.read_frame();
  ASSERT_EQ(std::exchange(upload_stream.window_granted, 0), (1U << 20U) - 65535);
  connection.send(repeat_string(full_frame, 63) + make_headers_frame(5, "GET", "/hello"));
  EXPECT_EQ(connection.wait_for_response(5).body, "hello");
  while (download_stream.body.size() < 65535) connection.read_frame();
  connection.synchronize();
  EXPECT_LT(write_count, 10);
  EXPECT_EQ(upload_stream.window_granted, 0);

  upload_gate.open();
  while (upload_stream.window_granted == 0) connection.read_frame();
  connection.send(make_data_frame(3, "") + make_window_update_frame(1, 10'000'000));
  EXPECT_EQ(connection.wait_for_response(3).body, "read");
  EXPECT_EQ(connection.wait_for_response(1).body.size(), 10'000'000);
}

TEST(Http2FlowControl, InterleavesSmallResponseWithLargeOne) {
  test_service app;
  app.add_basic_routes();
  add_large_route(app, 10'000'000);
  app.start();
  http2_client connection{app.connect(), 100'000'000};
  connection.send(make_headers_frame(1, "GET", "/large") + make_headers_frame(3, "GET", "/hello"));
  EXPECT_EQ(connection.wait_for_response(3).body, "hello");
  EXPECT_LT(connection.streams[1].body.size(), 100'000);
}

TEST(Http2FlowControl, ChargesSmallResponseWhileItWaitsForWindow) {
  // A thread's credit is at most `max_buffered_bytes / 4096`, so it cannot retain the released charge of 4096 bytes.
  test_service app{{.limits = {.max_buffered_bytes = 1'000'000}}};
  add_large_route(app, 4096);
  app.get("/memory", [](request& incoming) { return text(get_memory_pressure(incoming) > 0 ? "charged" : "free"); });
  app.start();
  http2_client connection{app.connect(), 0};
  connection.send(make_headers_frame(1, "GET", "/large"));
  connection.wait_for_head(1);
  EXPECT_EQ(app.send_request(make_get("/memory")).body, "charged");
  connection.send(make_window_update_frame(1, 4096));
  EXPECT_EQ(connection.wait_for_response(1).body.size(), 4096U);
  EXPECT_EQ(app.send_request(make_get("/memory")).body, "free");
}

TEST(Http2FlowControl, ResetsStreamWithZeroWindowAfterWriteTimeout) {
  test_service app{{.limits = {.write_timeout = 300ms}}};
  app.add_basic_routes();
  app.start();
  http2_client connection{app.connect(), 0};
  connection.send(make_headers_frame(1, "GET", "/hello"));
  EXPECT_EQ(connection.wait_for_response(1).reset_code, NGHTTP2_CANCEL);
}

TEST(Http2Limits, RejectsInvalidStreamsAndKeepsConnectionOpen) {
  test_service app{
      {.limits = {.max_header_bytes = 200, .max_target_bytes = 20, .max_body_bytes = 4, .body_timeout = 300ms}}};
  app.add_basic_routes();
  app.start();
  http2_client connection{app.connect()};
  std::string frames;
  std::map<int, int> expected_statuses;
  const auto add_stream = [&](int stream_id, int expected_status, const std::string& stream_frames) {
    expected_statuses[stream_id] = expected_status;
    frames += stream_frames;
  };
  constexpr int no_response = 0;
  add_stream(1, 431, make_headers_frame(1, "GET", "/hello", true, {{"x", std::string(200, 'x')}}));
  add_stream(3, 414, make_headers_frame(3, "GET", "/" + std::string(20, 'x')));
  add_stream(5, 413, make_headers_frame(5, "POST", "/echo", false, {{"content-length", "5"}}));
  add_stream(7, 413, make_headers_frame(7, "POST", "/echo", false) + make_data_frame(7, "12345"));
  add_stream(9, 400, make_headers_frame(9, "GET", "/a/../b"));
  add_stream(11, 408, make_headers_frame(11, "POST", "/echo", false));
  add_stream(13, no_response, make_headers_frame(13, "GET", "/hello", true, {{"x", "a\nb"}}));
  add_stream(15, 200, make_headers_frame(15, "GET", "/hello"));
  connection.send(frames);
  for (const auto& [stream_id, expected] : expected_statuses) {
    EXPECT_EQ(connection.wait_for_response(stream_id).status, expected) << stream_id;
  }
}

TEST(Http2Limits, TimesOutStalledBodyOnBusyConnection) {
  test_service app{{.limits = {.body_timeout = 200ms}}};
  app.add_basic_routes();
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "POST", "/echo", false));
  int stream_id = 1;
  wait_until([&] {
    // A fragmented HEADERS frame switches the connection to its header timeout and back.
    stream_id += 2;
    const std::string frame = make_headers_frame(stream_id, "GET", "/hello");
    connection.send(frame.substr(0, 12));
    app.synchronize();
    connection.send(frame.substr(12));
    return connection.wait_for_response(stream_id).status == 200 && connection.streams[1].status == 408;
  });
}

TEST(Http2Limits, CountsHandlerOfResetStreamAgainstMaxStreams) {
  gate handler_gate;
  test_service app{{.limits = {.max_streams = 2}}};
  app.add_basic_routes();
  app.add_gated_route("/gated", handler_gate);
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "GET", "/gated") + make_headers_frame(3, "GET", "/gated"));
  handler_gate.wait_for_arrivals(2);
  int stream_id = 5;
  connection.send(make_reset_frame(1) + make_reset_frame(3) + make_headers_frame(stream_id, "GET", "/hello"));
  EXPECT_EQ(connection.wait_for_response(stream_id).reset_code, NGHTTP2_REFUSED_STREAM);
  handler_gate.open();
  wait_until([&] {
    stream_id += 2;
    connection.send(make_headers_frame(stream_id, "GET", "/hello"));
    return connection.wait_for_response(stream_id).body == "hello";
  });
}

TEST(Http2Limits, ClosesOnlyFloodingConnection) {
  constexpr int frame_count = 5000;
  test_service app;
  app.add_basic_routes();
  app.start();
  const auto expect_connection_error = [&app](const char* flood_name, const std::string& frames) {
    SCOPED_TRACE(flood_name);
    http2_client connection{app.connect()};
    connection.send(frames);
    connection.read_until_closed();
    ASSERT_FALSE(connection.goaways.empty());
    EXPECT_NE(connection.goaways.back().error_code, NGHTTP2_NO_ERROR);
  };
  expect_connection_error("PING", repeat_string(make_http2_frame(NGHTTP2_PING, 0, 0, "12345678"), frame_count));
  expect_connection_error("SETTINGS", repeat_string(make_http2_frame(NGHTTP2_SETTINGS, 0, 0), frame_count));
  std::string reset_streams;
  for (int stream_id = 1; stream_id < 2 * frame_count; stream_id += 2) {
    reset_streams += make_headers_frame(stream_id, "GET", "/hello") + make_reset_frame(stream_id);
  }
  expect_connection_error("rapid reset", reset_streams);
  // The block adds a field of 1 KiB to the dynamic table, and then refers to it 9000 times.
  const std::string expanding_block = "\x40\x01x\x7f\x81\x07" + std::string(1024, 'x') + std::string(9000, '\xbe');
  expect_connection_error("HPACK expansion", make_http2_frame(NGHTTP2_HEADERS, 0, 1, expanding_block));
  expect_connection_error("empty CONTINUATION",
                          make_http2_frame(NGHTTP2_HEADERS, 0, 1, "\x82") +
                              repeat_string(make_http2_frame(NGHTTP2_CONTINUATION, 0, 1), frame_count));
  expect_connection_error("empty DATA", make_headers_frame(1, "POST", "/echo", false) +
                                            repeat_string(make_data_frame(1, "", false), frame_count));
  EXPECT_EQ(app.send_request(make_get("/hello")).status, 200);
}

}  // namespace
}  // namespace lastcall::testing
