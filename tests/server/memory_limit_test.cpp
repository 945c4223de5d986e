// The enforcement of `max_buffered_bytes`. An HTTP/2 client with an initial window size of 0 receives response heads
// but no DATA, so the server has to buffer every body.

#include <array>
#include <atomic>
#include <cstddef>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "os/net/socket.hpp"
#include "server/helpers.hpp"
#include "support/http2_client.hpp"
#include "support/test_service.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

constexpr std::string_view memory_warning = "too much memory";

/// Returns the id of the client's stream number `index`, which counts from 0.
constexpr int get_stream_id(int index) {
  return (2 * index) + 1;
}

/// Returns the frames that open the first `stream_count` streams, each with a GET request for `target`.
std::string make_get_frames(std::string_view target, int stream_count) {
  std::string frames;
  for (int index = 0; index < stream_count; ++index) frames += make_headers_frame(get_stream_id(index), "GET", target);
  return frames;
}

TEST(MemoryLimit, RejectsBodiesThatDoNotFitAndDisconnectsStalledUploads) {
  test_service app{{.limits = {.max_buffered_bytes = 100'000}}};
  app.add_basic_routes();
  app.start();
  const std::string large_post = make_post("/echo", std::string(40'000, 'x'));
  std::vector<client> stalled = send_on_new_connections(app, 10, large_post.substr(0, 20'000));
  app.synchronize();
  int admitted_count = 0;
  for (client& connection : stalled) {
    if (connection.has_input()) {
      EXPECT_EQ(connection.read_response().status, 503);
    } else {
      ++admitted_count;
    }
  }
  EXPECT_GE(admitted_count, 3);
  EXPECT_LE(admitted_count, 4);
  EXPECT_EQ(app.call("POST", "/echo", std::string(1200, 'x')).status(), 200);
  // The server disconnects stalled clients only while it rejects other requests.
  wait_until([&] { return app.send_request(large_post).status == 200; });
  app.get_log().wait_for_line(memory_warning);
  EXPECT_EQ(app.call("POST", "/echo", std::string(20'000, 'x')).body().size(), 20'000);
}

TEST(MemoryLimit, AdmitsSingleRequestAndResponseLargerThanLimit) {
  test_service app{{.limits = {.max_buffered_bytes = 100'000}}};
  app.add_basic_routes();
  app.start();
  for (int round = 0; round < 3; ++round) {
    EXPECT_EQ(app.send_request(make_post("/echo", std::string(8'000'000, 'x'))).body.size(), 8'000'000);
  }
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_EQ(app.get_log().count(memory_warning), 0);
}

TEST(MemoryLimit, ResetsNonReadingClientsWithoutFailingLaterStop) {
  test_service app{{.limits = {.max_buffered_bytes = 30'000'000}}};
  add_large_route(app, 12'000'000);
  app.start();
  std::array non_reading{app.connect(4096), app.connect(4096)};
  for (client& connection : non_reading) {
    connection.send(make_get("/large"));
    EXPECT_EQ(connection.read_head().status, 200);
  }
  EXPECT_EQ(app.send_request(make_get("/large")).status, 503);
  wait_until([&] { return app.send_request(make_get("/large")).status == 200; });
  app.get_log().wait_for_line(memory_warning);
  EXPECT_TRUE(os::has_peer_closed(non_reading[0].get_socket()) || os::has_peer_closed(non_reading[1].get_socket()));
  for (client& connection : non_reading) connection.reset();
  EXPECT_EQ(app.stop().exit_code(), 0);
}

TEST(MemoryLimit, CompletesEveryDownloadThatMakesProgress) {
  constexpr std::size_t chunk_size = 100'000;
  constexpr std::size_t chunk_count = 60;
  constexpr std::size_t body_size = chunk_size * chunk_count;
  const std::string chunk(chunk_size, 'x');
  test_service app{{.limits = {.max_buffered_bytes = 3'200'000}}};
  const auto write_chunks = [&chunk](writer& out) -> task<> {
    for (std::size_t index = 0; index < chunk_count; ++index) co_await out.write(chunk);
  };
  app.get("/download", [=](request&) { return stream("text/plain", write_chunks, std::size_t{body_size}); });
  app.start();
  // At their full size, the buffers of six streams would exceed the limit.
  std::vector<client> connections;
  while (connections.size() < 20) {
    connections.emplace_back(app.connect(65536)).send(make_get("/download"));
    ASSERT_EQ(connections.back().read_head().status, 200);
  }
  for (std::size_t index = 0; index < chunk_count; ++index) {
    for (client& connection : connections) ASSERT_TRUE(connection.read_bytes(chunk_size) == chunk);
  }
  EXPECT_EQ(app.get_log().count(memory_warning), 0);
}

TEST(MemoryLimit, DelaysProducersOfConcurrentHandlers) {
  constexpr int stream_count = 10;
  gate handler_gate;
  std::atomic<int> started_count = 0;
  test_service app{{.limits = {.max_buffered_bytes = 2'500'000}}};
  app.get("/download", [&](request&) -> task<response> {
    co_await handler_gate.wait_until_open();
    co_return stream("text/plain", [&](writer& out) -> task<> {
      ++started_count;
      co_await out.write(std::string(1'000'000, 'x'));
    });
  });
  app.start();
  http2_client connection{app.connect(), 0};
  connection.send(make_get_frames("/download", stream_count));
  handler_gate.wait_for_arrivals(stream_count);
  handler_gate.open();
  wait_until([&] { return started_count >= 3; });
  connection.synchronize();
  EXPECT_EQ(started_count, 3);
  connection.send(make_window_update_frame(0, 10'000'000));
  for (int index = 0; index < stream_count; ++index) {
    connection.send(make_window_update_frame(get_stream_id(index), 2'000'000));
  }
  for (int index = 0; index < stream_count; ++index) {
    EXPECT_EQ(connection.wait_for_response(get_stream_id(index)).body.size(), 1'000'000);
  }
}

TEST(MemoryLimit, WithholdsResponseHeadUntilDelayedProducerStarts) {
  std::atomic<int> started_count = 0;
  std::atomic<int> small_call_count = 0;
  gate handler_gate;
  test_service app{{.limits = {.max_buffered_bytes = 2'500'000}}};
  app.get("/large", [&](request&) -> task<response> {
    co_await handler_gate.wait_until_open();
    co_return stream("text/plain", [&](writer& out) -> task<> {
      ++started_count;
      co_await out.write(std::string(1'000'000, 'x'));
    });
  });
  app.get("/small", [&](request&) {
    ++small_call_count;
    return stream("text/plain", [](writer& out) { return out.write("body"); }, 4);
  });
  app.start();
  std::optional<http2_client> non_reading_client{std::in_place, app.connect(), 0};
  non_reading_client->send(make_get_frames("/large", 3));
  handler_gate.wait_for_arrivals(3);
  handler_gate.open();
  wait_until([&] { return started_count == 3; });

  client http1_connection = app.connect();
  http1_connection.send(make_get("/small"));
  http2_client http2_connection{app.connect()};
  http2_connection.send(make_get_frames("/small", 1));
  wait_until([&] { return small_call_count == 2; });
  non_reading_client.reset();
  EXPECT_EQ(http2_connection.wait_for_response(get_stream_id(0)).body, "body");
  EXPECT_EQ(http1_connection.read_response().body, "body");
}

TEST(MemoryLimit, ClosesWebSocketWhosePartialMessageDoesNotFit) {
  test_service app{{.limits = {.max_buffered_bytes = 140'000}}};
  app.websocket("/ws", [](request&, websocket& socket) -> task<> { co_await socket.receive(); });
  app.start();
  const std::string first_fragment = make_masked_frame(opcode::binary, std::string(60'000, 'x'), false);
  std::vector<client> connections;
  while (connections.size() < 5) {
    connections.emplace_back(upgrade_to_websocket(app.connect(), "/ws")).send(first_fragment);
    app.synchronize();
  }
  EXPECT_EQ(read_websocket_frame(connections.back()).get_close_code(), 1013);
}

TEST(MemoryLimit, StartsOnlyAsManyStreamsOfOneReadAsFit) {
  std::atomic<int> call_count = 0;
  test_service app{{.limits = {.max_buffered_bytes = 2'500'000}}};
  app.get("/large", [&](request&) {
    ++call_count;
    return bytes(std::string(1'000'000, 'x'));
  });
  app.start();
  http2_client connection{app.connect(), 0};
  connection.send(make_get_frames("/large", 20));
  EXPECT_EQ(connection.wait_for_head(get_stream_id(19)).status, 503);
  EXPECT_EQ(call_count, 2);
}

TEST(MemoryLimit, SuspendsProducerBeforeItCreatesUnaccountedChunk) {
  std::atomic<int> chunk_count = 0;
  test_service app{{.limits = {.max_buffered_bytes = 2'500'000}}};
  app.get("/unbounded", [&](request&) {
    return stream("text/plain", [&](writer& out) -> task<> {
      while (true) {
        ++chunk_count;
        co_await out.write(std::string(1'000'000, 'x'));
      }
    });
  });
  app.start();
  http2_client connection{app.connect(), 0};
  connection.send(make_get_frames("/unbounded", 20));
  connection.wait_for_head(get_stream_id(19));
  EXPECT_EQ(chunk_count, 3);
}

TEST(MemoryLimit, DoesNotReserveDeclaredContentLength) {
  test_service app{{.limits = {.max_buffered_bytes = 1'000'000}}};
  app.add_basic_routes();
  app.start();
  const std::vector<client> connections =
      send_on_new_connections(app, 20, "POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 1000000\r\n\r\n");
  app.synchronize();
  for (const client& connection : connections) EXPECT_FALSE(connection.has_input());
}

TEST(MemoryLimit, CountsEveryResponseOfConcurrentHttp2Handlers) {
  constexpr int stream_count = 8;
  gate handler_gate;
  test_service app{{.limits = {.max_buffered_bytes = 2'500'000}}};
  app.get("/large", [&](request&) -> task<response> {
    co_await handler_gate.wait_until_open();
    co_return bytes(std::string(1'000'000, 'x'));
  });
  app.start();
  http2_client connection{app.connect(), 0};
  connection.send(make_get_frames("/large", stream_count));
  handler_gate.wait_for_arrivals(stream_count);
  handler_gate.open();
  std::map<int, int> status_counts;
  for (int index = 0; index < stream_count; ++index) {
    ++status_counts[connection.wait_for_head(get_stream_id(index)).status];
  }
  EXPECT_EQ(status_counts[200], 5);
  EXPECT_EQ(status_counts[500], 3);
}

TEST(MemoryLimit, AdmitsNextStreamBesideOneOversizedResponse) {
  test_service app{{.limits = {.max_buffered_bytes = 1'000'000}}};
  app.add_basic_routes();
  add_large_route(app, 2'000'000);
  app.start();
  http2_client connection{app.connect(), 0};
  connection.send(make_headers_frame(1, "GET", "/large"));
  connection.synchronize();
  connection.send(make_headers_frame(3, "GET", "/hello"));
  EXPECT_EQ(connection.wait_for_head(3).status, 200);
}

TEST(MemoryLimit, FreesRequestBodyWhileResponseIsPending) {
  test_service app{{.limits = {.max_buffered_bytes = 50'000}}};
  app.post("/discard", [](request&) { return text("discarded"); });
  app.start();
  http2_client connection{app.connect(), 0};
  for (int stream_id = 1; stream_id < 20; stream_id += 2) {
    connection.send(make_headers_frame(stream_id, "POST", "/discard", false) +
                    make_data_frame(stream_id, std::string(16'000, 'x')));
    connection.synchronize();
    EXPECT_EQ(connection.streams[stream_id].status, 200);
  }
  EXPECT_EQ(app.get_log().count(memory_warning), 0);
}

TEST(MemoryLimit, DoesNotReplaceResponseOfStartedHandlerWith503) {
  gate load_gate;
  gate upload_gate;
  test_service app{{.limits = {.max_buffered_bytes = 60'000}}};
  app.add_gated_route("/gated", load_gate);
  app.post("/upload", [&](request&, upload&) -> task<response> {
    co_await upload_gate.wait_until_open();
    co_return text("early response");
  });
  app.start();
  http2_client multiplexed{app.connect()};
  const int upload_stream_id = get_stream_id(8);
  multiplexed.send(make_get_frames("/gated", 8));
  multiplexed.send(make_headers_frame(upload_stream_id, "POST", "/upload", false));
  upload_gate.wait_for_arrivals();
  const std::vector<client> others = send_on_new_connections(app, 8, make_get("/gated"));
  load_gate.wait_for_arrivals(16);
  upload_gate.open();
  EXPECT_EQ(multiplexed.wait_for_response(upload_stream_id).status, 200);
  load_gate.open();
}

TEST(MemoryLimit, EndsLaggingSubscriptionBeforeTopicExceedsLimit) {
  const topic news{0, 1'000'000'000};
  test_service app{{.limits = {.max_buffered_bytes = 2'000'000}}};
  app.subscription("/news", [&](request&, subscriber& follower) { return follower.follow(news); });
  // One iteration of the event loop publishes all events, so no write and no eviction can happen in between.
  app.post("/burst", [&](request&) {
    for (int index = 0; index < 1000; ++index) news.publish({.data = std::string(10'000, 'x')});
    return response{};
  });
  app.start();
  client connection = app.connect();
  connection.send(make_get("/news"));
  connection.read_head();
  (void)app.call("POST", "/burst");
  connection.read_until_closed();
  EXPECT_LT(connection.get_buffered_input().size(), 1'100'000);
}

TEST(MemoryLimit, RejectsRequestWhenHandlerBodiesExceedMaxBufferedBytes) {
  gate handler_gate;
  test_service app{{.limits = {.max_buffered_bytes = 50'000}}};
  app.add_gated_route("/gated", handler_gate);
  app.start();
  const std::string body(20'000, 'x');
  std::array running{app.send("POST", "/gated", body), app.send("POST", "/gated", body), app.send("GET", "/gated")};
  handler_gate.wait_for_arrivals(3);
  EXPECT_EQ(app.call("POST", "/gated", body).status(), 503);
  handler_gate.open();
  for (auto& future_response : running) EXPECT_EQ(future_response.get().status(), 200);
  app.synchronize();
  EXPECT_EQ(app.call("POST", "/gated", body).status(), 200);
}

}  // namespace
}  // namespace lastcall::testing
