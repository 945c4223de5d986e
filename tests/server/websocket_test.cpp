#include <cstddef>
#include <future>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "os/net/socket.hpp"
#include "server/helpers.hpp"
#include "support/test_service.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

/// The payload of a close frame with the status code 1000.
constexpr std::string_view normal_closure_payload{"\x03\xe8"};

/// Echoes each message, and sends "final" when `receive` returns no more.
task<> echo_messages(request& /*incoming*/, websocket& socket) {
  while (auto received = co_await socket.receive()) socket.send(std::move(*received));
  socket.send("final");
}

TEST(WebSocket, EchoesTextBinaryAndFragmentedMessagesAndRepliesToPingAndClose) {
  test_service app;
  app.websocket("/ws", echo_messages);
  app.start();
  client connection = app.connect();
  const http_response handshake =
      connection.send_request(make_upgrade("/ws") + make_masked_frame(opcode::text, "early"));
  EXPECT_EQ(handshake.get_header("sec-websocket-accept"), "s3pPLMBiTxaQ9kYGzzhZRbK+xOo=");
  const auto expect_frame = [&connection](opcode kind, const std::string& data) {
    const websocket_frame frame = read_websocket_frame(connection);
    EXPECT_TRUE(frame.kind == kind && frame.data == data) << "expected data that begins with " << data.substr(0, 9);
  };
  expect_frame(opcode::text, "early");
  const std::string fragment(60'000, '\xff');
  connection.send(make_masked_frame(opcode::binary, fragment, false) + make_masked_frame(opcode::ping, "ping") +
                  make_masked_frame(opcode::continuation, fragment) + make_masked_frame(opcode::text, "") +
                  make_masked_frame(opcode::text, "last") + make_masked_frame(opcode::close, normal_closure_payload));
  expect_frame(opcode::pong, "ping");
  expect_frame(opcode::binary, fragment + fragment);
  expect_frame(opcode::text, "");
  expect_frame(opcode::text, "last");
  EXPECT_EQ(read_websocket_frame(connection).get_close_code(), 1000);
  EXPECT_TRUE(connection.read_clean_eof());
  EXPECT_EQ(app.stop().in_total, (work_counts{.finished = 1}));
}

TEST(WebSocket, ClosesWithStatusCodeThatMatchesCause) {
  test_service app;
  const auto run_command = [](request&, websocket& socket) -> task<> {
    const auto command = co_await socket.receive();
    if (command && command->data == "throw") socket.send("\xff");  // A text message with invalid UTF-8 throws.
    if (command && command->data == "close") socket.close(4000, "requested");
  };
  app.websocket("/ws", run_command, {.max_message_bytes = 10});
  app.start();
  for (const auto& [frame, expected_code] : std::vector<std::pair<std::string, int>>{
           {make_masked_frame(opcode::text, "0123456789"), 1000},
           {make_masked_frame(opcode::text, "0123456789a"), 1009},
           {make_masked_frame(opcode::text, "\xff"), 1007},
           {"\x81\x01x", 1002},  // This frame is not masked.
           {make_masked_frame(opcode::text, "throw"), 1011},
           {make_masked_frame(opcode::text, "close"), 4000},
       }) {
    client connection = upgrade_to_websocket(app.connect(), "/ws");
    connection.send(frame);
    EXPECT_EQ(read_websocket_frame(connection).get_close_code(), expected_code);
  }
  app.get_log().wait_for_line("must be UTF-8");
}

TEST(WebSocket, AppliesMiddlewareOriginsAndSubprotocolsToHandshake) {
  test_service app;
  app.use(&reject_marked_request);
  app.use([](request&, response& outgoing) { outgoing.set_header("X-Middleware", "yes"); });
  app.websocket("/ws",
                [](request&, websocket& socket) -> task<> { co_return (void) socket.send(socket.subprotocol()); },
                {.subprotocols = {"v2", "v1"}, .origins = {"https://allowed.example/"}});
  app.start();
  const auto make_upgrade_with_key = [](std::string_view key) {
    std::string request_bytes = make_upgrade("/ws");
    return request_bytes.replace(request_bytes.find("Key: ") + 5, key.size(), key);
  };
  for (const auto& [request_bytes, expected] : std::vector<std::pair<std::string, int>>{
           {make_upgrade("/ws", "Reject: yes\r\n"), 401},
           {make_upgrade("/ws", "Origin: https://test\r\n"), 101},
           {make_upgrade("/ws", "Origin: https://allowed.example\r\n"), 101},
           {make_upgrade("/ws", "Origin: https://test.example\r\n"), 403},
           {make_upgrade("/ws", "Origin: null\r\n"), 403},
           {make_get("/ws"), 426},
           {make_upgrade_with_key("!!!!!!!!!!!!!!!!!!!!!!=="), 400},
           {make_upgrade_with_key("+/+/+/+/+/+/+/+/+/+/+w=="), 101},
       }) {
    EXPECT_EQ(app.send_request(request_bytes).status, expected) << request_bytes;
  }
  client connection = app.connect();
  const http_response handshake =
      connection.send_request(make_upgrade("/ws", "Sec-WebSocket-Protocol: v1, v2, v3\r\n"));
  EXPECT_EQ(handshake.get_header("sec-websocket-protocol"), "v2");
  EXPECT_EQ(handshake.get_header("x-middleware"), "yes");
  EXPECT_EQ(read_websocket_frame(connection).data, "v2");
}

TEST(WebSocket, ReturnsFalseFromReadyAfterClose) {
  event_log ready_results;
  test_service app;
  app.websocket("/ws", [&](request&, websocket& socket) -> task<> {
    socket.close(4000);
    const bool is_ready = co_await socket.ready();
    ready_results.add(to_json(is_ready));
  });
  app.start();
  client connection = upgrade_to_websocket(app.connect(), "/ws");
  EXPECT_EQ(read_websocket_frame(connection).get_close_code(), 4000);
  EXPECT_EQ(ready_results.wait_for_line(""), "false");
}

TEST(WebSocket, PingsAndThenDisconnectsUnresponsiveClient) {
  test_service app;
  app.websocket("/ws", echo_messages, {.heartbeat = 10ms});
  app.start();
  client unresponsive = upgrade_to_websocket(app.connect(), "/ws");
  EXPECT_EQ(read_websocket_frame(unresponsive).kind, opcode::ping);
  EXPECT_TRUE(unresponsive.read_clean_eof());
}

TEST(WebSocketDrain, FlushesBoundedQueueThatAnotherThreadFilled) {
  constexpr std::size_t max_message_count = 5000;
  std::promise<websocket> opened;
  test_service app;
  const auto share_socket = [&](request& incoming, websocket& socket) {
    opened.set_value(socket);
    return echo_messages(incoming, socket);
  };
  app.websocket("/ws", share_socket, {.max_queued_bytes = 100'000});
  app.start();
  client slow = upgrade_to_websocket(app.connect(65536), "/ws");
  const websocket server_socket = opened.get_future().get();
  std::size_t queued_count = 0;
  wait_until_stalled(app, [&] {
    while (queued_count < max_message_count &&
           server_socket.send(std::to_string(queued_count) + std::string(10'000, ' '))) {
      ++queued_count;
    }
    return queued_count;
  });
  ASSERT_LT(queued_count, max_message_count);
  app.request_stop();
  for (std::size_t index = 0; index < queued_count; ++index) {
    ASSERT_EQ(std::stoul(read_websocket_frame(slow).data), index);
  }
  websocket_frame last = read_websocket_frame(slow);
  if (last.data == "final") last = read_websocket_frame(slow);
  EXPECT_EQ(last.get_close_code(), 1001);
  slow.close();
  EXPECT_EQ(app.wait().exit_code(), 0);
  EXPECT_FALSE(server_socket.send("too late"));
}

TEST(WebSocketDrain, LetsBusyHandlerReceivePendingMessagesAndSendFinalOne) {
  gate handler_gate;
  test_service app;
  app.websocket("/ws", [&](request&, websocket& socket) -> task<> {
    while (auto received = co_await socket.receive()) {
      co_await handler_gate.wait_until_open();
      socket.send(std::move(*received));
    }
    socket.send("final");
  });
  app.start();
  client connection = upgrade_to_websocket(app.connect(), "/ws");
  connection.send(make_masked_frame(opcode::text, "first") + make_masked_frame(opcode::text, "second"));
  handler_gate.wait_for_arrivals();
  app.request_stop();
  app.get_log().wait_for_line("waiting for");
  handler_gate.open();
  for (const char* expected : {"first", "second", "final"}) EXPECT_EQ(read_websocket_frame(connection).data, expected);
  EXPECT_EQ(read_websocket_frame(connection).get_close_code(), 1001);
  connection.send(make_masked_frame(opcode::close, normal_closure_payload));
  EXPECT_TRUE(connection.read_clean_eof());
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST(WebSocketDrain, WaitsForHandlerAfterClosingClientThatIgnoresCloseFrame) {
  gate handler_gate;
  test_service app;
  app.websocket("/ws", [&](request&, websocket&) { return handler_gate.wait_until_open(); });
  app.start();
  client unresponsive = upgrade_to_websocket(app.connect(), "/ws");
  app.request_stop();
  EXPECT_EQ(read_websocket_frame(unresponsive).get_close_code(), 1001);
  EXPECT_TRUE(unresponsive.read_clean_eof());
  EXPECT_EQ(app.state(), state::draining);
  handler_gate.open();
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST(WebSocketDrain, ClosesBeforeCutWhenHandlerNoLongerReceives) {
  test_service app{{.grace = 6s}};  // The server closes after 2.4 s, which is half of the time until the cut.
  app.websocket("/ws", [](request&, websocket& socket) -> task<> {
    co_await socket.receive();
    while (socket.send("tick")) co_await sleep(100ms);
  });
  app.start();
  client connection = upgrade_to_websocket(app.connect(), "/ws");
  connection.send(make_masked_frame(opcode::text, "subscribe"));
  websocket_frame frame = read_websocket_frame(connection);
  app.request_stop();
  while (frame.kind != opcode::close) frame = read_websocket_frame(connection);
  EXPECT_EQ(frame.get_close_code(), 1001);
  connection.close();
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST(WebSocketDrain, DeliversMessagesInReceiveBufferAtLastCallButNoLaterOnes) {
  gate handler_gate;
  test_service app;
  app.websocket("/ws", [&](request&, websocket& socket) -> task<> {
    int message_count = 0;
    while (co_await socket.receive()) {
      co_await handler_gate.wait_until_open();
      ++message_count;
    }
    socket.send(std::to_string(message_count));
  });
  app.start();
  client connection = upgrade_to_websocket(app.connect(), "/ws");
  const std::string frame = make_masked_frame(opcode::text, std::string(1000, 'x'));
  for (int index = 0; index < 90; ++index) {
    connection.send(frame);
    app.synchronize();
  }
  wait_until([&] { return os::count_unacknowledged_bytes(connection.get_socket()) == 0; });
  app.request_stop();
  app.get_log().wait_for_line("waiting for");
  connection.send(frame);
  handler_gate.open();
  EXPECT_EQ(read_websocket_frame(connection).data, "90");
  EXPECT_EQ(read_websocket_frame(connection).get_close_code(), 1001);
  connection.send(frame + make_masked_frame(opcode::close, "\x03\xe9"));
  EXPECT_TRUE(connection.read_clean_eof());
  connection.close();
  const report result = app.wait();
  EXPECT_EQ(result.during_stop.rejected, 2);
  EXPECT_EQ(result.exit_code(), 0);
}

}  // namespace
}  // namespace lastcall::testing
