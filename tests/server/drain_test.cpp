// The drain of HTTP/1 connections. A test that sends a request after the stop sets a long `idle_grace`, so that the
// server cannot close the connection first.

#include <atomic>
#include <cstddef>
#include <stop_token>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(Drain, FailsReadinessAndServesOtherRoutesWithConnectionCloseInLameDuck) {
  constexpr duration lame_duck_time = 5s;  // All three requests must complete within it.
  test_service app{{.lame_duck = lame_duck_time, .drain = drain::reject}};
  app.add_basic_routes();
  app.start();
  app.request_stop();
  const http_response readiness = app.send_request(make_get("/readyz"));
  EXPECT_EQ(readiness.status, 503);
  EXPECT_THAT(readiness.body, HasSubstr(R"("state":"draining")"));
  EXPECT_EQ(app.send_request(make_get("/livez")).status, 200);
  const http_response served = app.send_request(make_get("/hello"));
  EXPECT_EQ(served.body, "hello");
  EXPECT_TRUE(served.has_connection_close());
  EXPECT_GE(app.wait().lame_duck_time, lame_duck_time);
}

TEST(Drain, FinishesRunningRequestAndRejectsLateOnesUnderRejectPolicy) {
  gate handler_gate;
  test_service app{{.drain = drain::reject, .limits = {.idle_grace = 20s}}};
  app.add_basic_routes();
  app.add_gated_route("/gated", handler_gate);
  app.start();
  client running = app.connect();
  client idle = app.connect();
  running.send(make_get("/gated"));
  handler_gate.wait_for_arrivals();

  app.request_stop();
  try {  // The new connection races with the closing of the listener.
    EXPECT_EQ(app.send_request(make_get("/hello")).status, 503);
  } catch (const std::system_error& connect_error) {
    EXPECT_EQ(connect_error.code(), std::errc::connection_refused);
  }
  const http_response late = idle.send_request(make_get("/hello"));
  EXPECT_EQ(late.status, 503);
  EXPECT_EQ(late.get_header("retry-after"), "1");
  EXPECT_TRUE(late.has_connection_close());
  wait_until([&] { return is_connection_refused(app.port()); });

  handler_gate.open();
  const http_response finished = running.read_response();
  EXPECT_EQ(finished.status, 200);
  EXPECT_TRUE(finished.has_connection_close());
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST(Drain, PrefersRoutePolicyToServicePolicy) {
  test_service app{{.drain = drain::reject, .limits = {.idle_grace = 20s}}};
  app.get("/important", [](request&) { return text("served"); }, {.drain = drain::finish});
  app.start();
  client connection = app.connect();
  app.request_stop();
  EXPECT_EQ(connection.send_request(make_get("/important")).body, "served");
}

TEST(Drain, CancelsHandlersAtLastCallWithoutLossUnderCancelPolicy) {
  gate never_opened;
  test_service app{{.limits = {.idle_grace = 20s}}};
  app.add_gated_route("/throws", never_opened, {.drain = drain::cancel});
  const auto long_poll = [&](request&, const std::stop_token& stop) {
    return response{never_opened.block_until_open(stop) ? 200 : 204};
  };
  app.get("/poll", blocking(long_poll), {.drain = drain::cancel});
  app.start();
  client polling = app.connect();
  client throwing = app.connect();
  client late = app.connect();
  polling.send(make_get("/poll"));
  throwing.send(make_get("/throws"));
  never_opened.wait_for_arrivals(2);
  app.request_stop();
  EXPECT_EQ(polling.read_response().status, 204);
  EXPECT_EQ(throwing.read_response().status, 500);
  EXPECT_EQ(late.send_request(make_get("/poll")).status, 503);
  const report stop_report = app.wait();
  EXPECT_EQ(stop_report.exit_code(), 0);
  EXPECT_EQ(stop_report.during_stop, (work_counts{.finished = 2, .rejected = 1}));
}

TEST(Drain, RejectsRequestWithoutWaitingForItsBody) {
  for (const drain policy : {drain::reject, drain::cancel}) {
    test_service app{{.drain = policy, .limits = {.idle_grace = 20s}}};
    app.add_basic_routes();
    app.start();
    client stalled = app.connect();
    client pipelining = app.connect();
    if (policy == drain::cancel) stalled.send(incomplete_post);
    app.synchronize();
    app.request_stop();
    if (policy == drain::reject) stalled.send(incomplete_post);
    EXPECT_EQ(stalled.read_response().status, 503);
    stalled.close();
    EXPECT_FALSE(pipelining.send_request(make_post("/echo", "a") + make_post("/echo", "b")).has_connection_close());
    EXPECT_EQ(pipelining.read_response().status, 503);
    EXPECT_EQ(app.wait().during_stop, (work_counts{.rejected = 3}));
    EXPECT_EQ(app.wait().exit_code(), 0);
  }
}

TEST(Drain, RespondsToRequestsPipelinedBehindRejectedUpload) {
  test_service app{{.drain = drain::reject, .limits = {.idle_grace = 20s}}};
  app.post("/upload", [](request&, upload&) -> task<response> { co_return text("ran"); });
  app.start();
  client pipelining = app.connect();
  app.request_stop();
  pipelining.send(repeat_string(make_post("/upload", "a"), 3));
  for (int index = 0; index < 3; ++index) EXPECT_EQ(pipelining.read_response().status, 503);
  EXPECT_EQ(app.wait().during_stop, (work_counts{.rejected = 3}));
}

TEST(Drain, CutsOnlyRouteWhoseDrainBudgetExpires) {
  gate budgeted_gate;
  gate unlimited_gate;
  test_service app;
  app.add_gated_route("/budgeted", budgeted_gate, {.drain_budget = 10ms});
  app.add_gated_route("/unlimited", unlimited_gate);
  app.start();
  client running = app.connect();
  client uploading = app.connect();
  client unlimited = app.connect();
  running.send(make_get("/budgeted"));
  uploading.send("POST /budgeted HTTP/1.1\r\nHost: t\r\nContent-Length: 9\r\n\r\nhalf");
  unlimited.send(make_get("/unlimited"));
  app.synchronize();
  app.request_stop();
  EXPECT_EQ(running.read_response().status, 500);
  EXPECT_EQ(uploading.read_response().status, 503);
  uploading.close();
  unlimited_gate.open();
  EXPECT_EQ(unlimited.read_response().status, 200);
  const report stop_report = app.wait();
  EXPECT_THAT(format_work_items(stop_report.cut), ElementsAre("* /budgeted x2"));
  EXPECT_EQ(stop_report.cut_time, 0s);
  EXPECT_EQ(stop_report.exit_code(), 1);
}

TEST(Drain, ServesConnectionsInAcceptQueue) {
  gate loop_gate;
  test_service app;
  app.add_basic_routes();
  app.get("/block-loop", [&](request&) { return json(loop_gate.block_until_open()); });
  app.start();
  client blocker = app.connect();
  blocker.send(make_get("/block-loop"));
  loop_gate.wait_for_arrivals();
  std::vector<client> queued = send_on_new_connections(app, 200, make_get("/hello"));
  app.request_stop();
  wait_until([&] { return is_connection_refused(app.port()); });
  loop_gate.open();
  for (client& connection : queued) ASSERT_EQ(connection.read_response().body, "hello");
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST(Drain, ClosesIdleConnectionsWithoutResponseOrLoss) {
  test_service app{{.limits = {.idle_grace = 10ms}}};
  app.add_basic_routes();
  app.start();
  client unused = app.connect();
  client used = app.connect();
  EXPECT_EQ(used.send_request(make_post("/echo", "a") + "\r\n").body, "a");
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_TRUE(unused.read_clean_eof());
  EXPECT_TRUE(used.read_clean_eof());
}

TEST(Drain, SetsConnectionCloseOnlyOnLastPipelinedResponse) {
  gate handler_gate;
  test_service app;
  app.add_basic_routes();
  app.add_gated_route("/gated", handler_gate);
  app.start();
  client connection = app.connect();
  connection.send(make_get("/gated") + make_get("/hello"));
  handler_gate.wait_for_arrivals();
  connection.send(make_get("/hello"));  // This request stays in the kernel's receive buffer.
  app.request_stop();
  handler_gate.open();
  for (const bool is_last : {false, false, true}) EXPECT_EQ(connection.read_response().has_connection_close(), is_last);
  EXPECT_TRUE(connection.read_clean_eof());
}

TEST(Drain, SendsLastResponseToClientThatKeepsPipelining) {
  std::atomic<std::size_t> call_count = 0;
  test_service app{{.limits = {.idle_grace = 20s}}};
  app.get("/count", [&](request&) { return json(++call_count); });
  app.start();
  client connection = app.connect();
  std::jthread sender{[&](const std::stop_token& stop) {
    const std::string request_bytes = make_get("/count");
    for (std::size_t offset = 0; !stop.stop_requested();) {
      offset = (offset + connection.send_some(request_bytes.substr(offset))) % request_bytes.size();
    }
  }};
  http_response last = connection.read_response();
  app.request_stop();
  while (!last.has_connection_close()) last = connection.read_response();
  sender = {};
  connection.close();
  EXPECT_EQ(app.wait().exit_code(), 0);
  EXPECT_EQ(last.body, std::to_string(call_count));
}

TEST(Drain, DeliversUnacknowledgedResponseDespiteFurtherInput) {
  constexpr std::size_t body_size = 200'000;
  for (const bool keeps_alive : {true, false}) {
    test_service app{{.limits = {.idle_grace = 1ms}}};
    add_large_route(app, body_size);
    app.start();
    client slow = app.connect(4096);
    slow.send(make_get("/large", keeps_alive ? "" : "Connection: close\r\n"));
    EXPECT_EQ(slow.read_head().status, 200);
    app.request_stop();
    EXPECT_THAT(app.get_log().wait_for_line("waiting for"), HasSubstr("response not yet delivered"));
    slow.send(make_get("/livez"));  // If the server had closed the socket, this would cause a reset.
    EXPECT_TRUE(slow.read_bytes(body_size) == std::string(body_size, 'x'));
    if (keeps_alive) {
      EXPECT_TRUE(slow.read_response().has_connection_close());
    }
    slow.close();
    EXPECT_EQ(app.wait().exit_code(), 0);
  }
}

TEST(Drain, LogsPendingWorkAndRemainingTime) {
  gate handler_gate;
  test_service app;
  app.add_gated_route("/notes/{id}", handler_gate);
  app.start();
  const std::vector<client> connections = send_on_new_connections(app, 2, make_get("/notes/1"));
  handler_gate.wait_for_arrivals(2);
  app.request_stop();
  EXPECT_THAT(app.get_log().wait_for_line("waiting for"),
              ::testing::ContainsRegex(R"(/notes/\{id\} x2 .*left="[0-9.]+ s")"));
  handler_gate.open();
}

}  // namespace
}  // namespace lastcall::testing
