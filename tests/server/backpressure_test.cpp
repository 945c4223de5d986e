// A peer that does not read must stop the sender, so that the server's buffers stay bounded. The upper bounds leave
// space for what the kernel's socket buffers hold.

#include <atomic>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "server/helpers.hpp"
#include "support/test_service.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

TEST(Backpressure, StopsHandlingPipelinedRequestsOfNonReadingClient) {
  constexpr std::size_t request_count = 2000;
  std::atomic<std::size_t> call_count = 0;
  test_service app;
  app.get("/page", [&](request&) {
    ++call_count;
    return bytes(std::string(10'000, 'x'));
  });
  app.start();
  client connection = app.connect(4096);
  connection.send(repeat_string(make_get("/page"), request_count));
  wait_until_stalled(app, [&] { return call_count.load(); });
  EXPECT_LT(call_count, 1000);
  for (std::size_t index = 0; index < request_count; ++index) ASSERT_EQ(connection.read_response().body.size(), 10'000);
  EXPECT_EQ(call_count, request_count);
}

TEST(Backpressure, SuspendsStreamProducerUntilClientReads) {
  constexpr std::size_t chunk_count = 400;
  const std::string chunk(100'000, 'x');
  std::atomic<std::size_t> write_count = 0;
  test_service app;
  app.get("/large", [&](request&) {
    const auto write_chunks = [&](writer out) -> task<> {
      for (; write_count < chunk_count; ++write_count) co_await out.write(chunk);
    };
    return stream("text/plain", write_chunks, chunk_count * chunk.size());
  });
  app.start();
  client connection = app.connect(65536);
  connection.send(make_get("/large"));
  EXPECT_EQ(connection.read_head().get_header("content-length"), "40000000");
  wait_until_stalled(app, [&] { return write_count.load(); });
  EXPECT_LT(write_count, 100);
  for (std::size_t index = 0; index < chunk_count; ++index) ASSERT_TRUE(connection.read_bytes(chunk.size()) == chunk);
}

TEST(Backpressure, StopsReadingFromWebSocketClientThatDoesNotReadEchoes) {
  constexpr std::size_t max_sent_bytes = 100'000'000;
  test_service app;
  app.websocket("/ws", [](request&, websocket& socket) -> task<> {
    while (auto received = co_await socket.receive()) socket.send(std::move(*received));
  });
  app.start();
  client connection = upgrade_to_websocket(app.connect(65536), "/ws");
  const std::string payload(50'000, 'x');
  const std::string frame = make_masked_frame(opcode::binary, payload);
  std::size_t sent_bytes = 0;
  wait_until_stalled(app, [&] {
    while (sent_bytes < max_sent_bytes) {
      const std::size_t byte_count = connection.send_some(std::string_view{frame}.substr(sent_bytes % frame.size()));
      if (byte_count == 0) break;
      sent_bytes += byte_count;
    }
    return sent_bytes;
  });
  ASSERT_LT(sent_bytes, max_sent_bytes);
  for (std::size_t index = 0; index < sent_bytes / frame.size(); ++index) {
    ASSERT_TRUE(read_websocket_frame(connection).data == payload);
  }
}

}  // namespace
}  // namespace lastcall::testing
