// Tests how event streams and WebSockets end when their app retires or the proxy stops.

#include "proxy/gateway/subscription_tracker.hpp"
#include "proxy/stream_helpers.hpp"
#include "proxy/tunnel/reply_tracker.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

TEST(ProxyEventStreams, EndsStreamWithEventIdAtEventBoundary) {
  const proxy_fixture proxy;
  auto stream = open_event_stream(proxy, make_get("/"), "id: 1\n\ndata: fir");
  proxy.retire_app();
  stream.upstream.send(make_chunk("st\n\ndata: sec"));
  EXPECT_EQ(stream.downstream.read_chunk(), "st\n\n");
  EXPECT_EQ(stream.downstream.read_chunk(), "");
  proxy.log->wait_for_line("released generation 1");
  EXPECT_EQ(proxy.app.target->get_cut_count(), 0);
}

TEST(ProxyEventStreams, DoesNotEndStreamThatIsNotSubscription) {
  const proxy_fixture proxy;
  std::array streams{open_event_stream(proxy, make_get("/"), "data: 1\n\n"),
                     open_event_stream(proxy, make_post("/", ""), "id: 1\n\n"),
                     open_event_stream(proxy, make_get("/"), "id: 1\n\n", "Content-Encoding: br\r\n")};
  proxy.retire_app();
  proxy.synchronize();
  for (forwarded_request& stream : streams) {
    stream.upstream.send(make_chunk("data: 2\n\n") + make_chunk(""));
    EXPECT_EQ(stream.downstream.read_chunk(), "data: 2\n\n");
    EXPECT_EQ(stream.downstream.read_chunk(), "");
  }
}

TEST(ProxyEventStreams, AbortsAndCountsStreamThatExceedsDrainTime) {
  const proxy_fixture proxy{{}, {.grace = 10s, .cleanup = 9900ms}};
  auto stream = open_event_stream(proxy, make_get("/"), "data: 1\n\n");
  proxy.frontend->request_stop(false);
  EXPECT_THROW(stream.downstream.read_chunk(), connection_closed_error);
  EXPECT_EQ(proxy.frontend->wait_for_report().exit_code(), 1);
  EXPECT_EQ(proxy.app.target->get_cut_count(), 1);
}

TEST(ProxyEventStreams, EndsStreamsOnSubscriptionPathsForAnyMethodAtStop) {
  const proxy_fixture proxy{{.subscription_paths = {"/feed", "/rooms/*"}}};
  std::vector<forwarded_request> streams;
  streams.push_back(open_event_stream(proxy, make_post("/feed?topic=1", ""), "data: 1\n\n"));
  // The close scheduler spreads the closes only if there are more than 32.
  while (streams.size() < 50) streams.push_back(open_event_stream(proxy, make_get("/rooms/1"), "data: 1\n\n"));
  proxy.frontend->request_stop(false);
  for (forwarded_request& stream : streams) EXPECT_EQ(stream.downstream.read_chunk(), "");
  streams.clear();
  EXPECT_EQ(proxy.frontend->wait_for_report().exit_code(), 0);
}

TEST(ProxyEventStreams, CutsNonReadingSubscriberAndReleasesApp) {
  const proxy_fixture proxy{{}, {.limits = {.write_timeout = 5min}}};
  auto stream = open_event_stream(proxy, make_get("/"), "id: 1\n\ndata: ");
  stream.upstream.send("10000000\r\n");
  const std::string block(1 << 20, 'x');
  for (int count = 0; count < 32; ++count) {
    stream.upstream.send_some(block);
    proxy.synchronize();
  }
  proxy.retire_app();
  proxy.log->wait_for_line("released generation 1");
  EXPECT_EQ(proxy.app.target->get_cut_count(), 1);
}

TEST(SubscriptionTracker, TreatsStreamAsSubscriptionAfterOneMinute) {
  const time_point opened_at = clock::now();
  proxy::subscription_tracker tracker{opened_at, false};
  std::string chunk = "data: 1\n\n";
  EXPECT_FALSE(tracker.try_end_stream(chunk, true, opened_at + 60s));
  EXPECT_FALSE(tracker.try_end_stream(chunk, false, opened_at + 61s));
  chunk += "data";
  EXPECT_TRUE(tracker.try_end_stream(chunk, true, opened_at + 61s));
  EXPECT_EQ(chunk, "data: 1\n\n");
}

TEST(ProxyWebSockets, ClosesBothEndsOfIdleSocketImmediately) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  proxy.retire_app();
  expect_app_receives_close(socket);
  complete_app_close(socket);
  send_client_close(socket);
  EXPECT_TRUE(socket.downstream.read_clean_eof());
  EXPECT_EQ(socket.upstream.read_to_end(), "");
}

TEST(ProxyWebSockets, DeliversMessagesThatAppSendsBeforeItsCloseReply) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  proxy.frontend->request_stop(false);
  expect_app_receives_close(socket);
  for (const char* text : {"one", "two"}) expect_app_frame_arrives(socket, '\x81', text);
  complete_app_close(socket);
  send_client_close(socket);
  socket.downstream.close();
  EXPECT_EQ(proxy.frontend->wait_for_report().exit_code(), 0);
}

TEST(ProxyWebSockets, CountsClientMessagesThatCrossCloseFrame) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  proxy.retire_app();
  expect_app_receives_close(socket);
  socket.downstream.send(make_masked_frame(opcode::text, "a", false) + make_masked_frame(opcode::ping, "") +
                         make_masked_frame(opcode::continuation, "b"));
  proxy.synchronize();
  complete_app_close(socket);
  socket.downstream.send(make_masked_frame(opcode::text, "c"));
  send_client_close(socket);
  EXPECT_EQ(socket.upstream.read_to_end(), "");
  socket.downstream.close();
  proxy.log->wait_for_line("released generation 1");
  EXPECT_EQ(proxy.app.target->get_cut_count(), 1);
  EXPECT_THAT(proxy.get_metrics(), ::testing::HasSubstr("lastcall_work_cut_total 1"));
  proxy.log->wait_for_line("dropped 1 WebSocket message that the client sent");
  proxy.log->wait_for_line("rejected 1 WebSocket message");
}

TEST(ProxyWebSockets, RejectsMessageWhoseReplyCouldNotBeDelivered) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  send_client_message(socket, "request");
  proxy.retire_app();
  expect_app_frame_arrives(socket, '\x81', "reply");
  for (int count = 0; count < 2; ++count) {
    send_client_message(socket, "request");
    expect_app_frame_arrives(socket, '\x81', "reply");
  }
  EXPECT_EQ(read_websocket_frame(socket.downstream).get_close_code(), 1001);
  expect_app_receives_close(socket);
  socket.downstream.send(make_masked_frame(opcode::text, "request"));
  send_client_close(socket);
  socket.upstream.close();
  proxy.log->wait_for_line("rejected 1 WebSocket message");
  proxy.log->wait_for_line("released generation 1");
  EXPECT_THAT(proxy.get_metrics(), ::testing::HasSubstr("lastcall_work_rejected_total 1"));
  EXPECT_EQ(proxy.app.target->get_cut_count(), 0);
}

TEST(ProxyWebSockets, ClosesClientWhenAppIgnoresCloseFrame) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  proxy.retire_app();
  EXPECT_EQ(read_websocket_frame(socket.downstream).get_close_code(), 1001);
}

TEST(ProxyWebSockets, CountsNoCutWhenClientIgnoresCloseFrame) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  proxy.frontend->request_stop(false);
  expect_app_receives_close(socket);
  complete_app_close(socket);
  EXPECT_EQ(proxy.frontend->wait_for_report().exit_code(), 0);
}

TEST(ProxyWebSockets, DeliversCurrentReplyBeforeCloseFrame) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  send_client_message(socket, "prompt");
  proxy.retire_app();
  for (const char* token : {"one", "two", "three"}) expect_app_frame_arrives(socket, '\x81', token);
  expect_app_receives_close(socket);
  complete_app_close(socket);
}

TEST(ProxyWebSockets, DeliversAllFragmentsOfMessageBeforeCloseFrame) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  expect_app_frame_arrives(socket, '\x01', "first");
  proxy.retire_app();
  proxy.synchronize();
  expect_app_frame_arrives(socket, '\x80', "last");
  expect_app_receives_close(socket);
  complete_app_close(socket);
}

TEST(ProxyWebSockets, CountsCutWhenAppDisconnectsWithinMessageDuringStop) {
  const proxy_fixture proxy;
  auto socket = open_websocket(proxy);
  expect_app_frame_arrives(socket, '\x01', "first");
  proxy.frontend->request_stop(false);
  socket.upstream.close();
  EXPECT_EQ(proxy.frontend->wait_for_report().exit_code(), 1);
}

TEST(ProxyStreamDrain, KeepsStreamsOnRetiredBackendUntilStop) {
  const proxy_fixture proxy{{.stream_drain_timeout = 1h}};
  auto socket = open_websocket(proxy);
  auto stream = open_event_stream(proxy, make_get("/"), "id: 1\n\n");
  auto pending = proxy.forward_request(make_get("/"));
  proxy.retire_app();
  proxy.frontend->cut_requests(proxy.app.target, "timeout", nullptr, proxy::cut_scope::except_streams);
  EXPECT_EQ(pending.downstream.read_response().status, 502);
  proxy.synchronize();
  EXPECT_EQ(proxy.app.target->get_active_count(), 2);
  EXPECT_EQ(proxy.app.target->get_stream_count(), 2);
  for (const char* event : {"id: 2\n\n", "id: 3\n\n"}) {
    stream.upstream.send(make_chunk(event));
    EXPECT_EQ(stream.downstream.read_chunk(), event);
  }
  expect_app_frame_arrives(socket, '\x81', "message");
  EXPECT_EQ(proxy.app.target->get_cut_count(), 1);

  proxy.frontend->request_stop(false);
  EXPECT_EQ(stream.downstream.read_chunk(), "");
  expect_app_receives_close(socket);
  complete_app_close(socket);
}

TEST(ProxyStreamDrain, ClosesStreamsAfterTimeout) {
  const proxy_fixture proxy{{.stream_drain_timeout = 50ms}};
  auto stream = open_event_stream(proxy, make_get("/"), "id: 1\n\n");
  const time_point retired_at = clock::now();
  proxy.retire_app();
  EXPECT_EQ(stream.downstream.read_chunk(), "");
  EXPECT_GE(clock::now() - retired_at, 50ms);
  proxy.log->wait_for_line("released generation 1");
  EXPECT_EQ(proxy.app.target->get_stream_count(), 0);
}

TEST(ProxyStreamDrain, ClosesStreamsOfRetiredBackendOnRequest) {
  const proxy_fixture proxy{{.stream_drain_timeout = 1h}};
  auto stream = open_event_stream(proxy, make_get("/"), "id: 1\n\n");
  proxy.retire_app();
  proxy.frontend->close_streams(proxy.app.target);
  EXPECT_EQ(stream.downstream.read_chunk(), "");
}

TEST(ReplyTracker, EndsReplyAfterPauseOrMaxReplyDuration) {
  const time_point start = clock::now();
  proxy::reply_tracker replies;
  replies.record_app_message(start);
  EXPECT_LT(replies.get_reply_end(), start);
  replies.record_client_message(start);
  EXPECT_EQ(replies.get_reply_end(), start + 3s);
  replies.record_app_message(start + 100ms);
  EXPECT_EQ(replies.get_reply_end(), start + 1100ms);
  replies.record_transfer(start + 1s, start + 10s);
  EXPECT_EQ(replies.get_reply_end(), start + 11s);
  for (duration elapsed = 10s; elapsed < 70s; elapsed += 500ms) replies.record_app_message(start + elapsed);
  EXPECT_EQ(replies.get_reply_end(), start + 60s);
}

TEST(ReplyTracker, AllowsCloseAfterSingleReplyWhenClientSendsContinuously) {
  const time_point now = clock::now();
  proxy::reply_tracker replies;
  replies.record_close_request();
  replies.record_client_message(now);
  replies.record_app_message(now);
  EXPECT_GT(replies.get_reply_end(), now);
  replies.record_client_message(now);
  EXPECT_GT(replies.get_reply_end(), now);
  replies.record_app_message(now);
  EXPECT_LT(replies.get_reply_end(), now);
}

}  // namespace
}  // namespace lastcall::testing
