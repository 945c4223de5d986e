#include <array>
#include <exception>
#include <stop_token>
#include <string>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// The parameter is one of `handler_paths`.
class HandlerCancellation : public ::testing::TestWithParam<std::string> {
 protected:
  /// Adds routes for `handler_paths`. Each handler logs "started", polls `is_done`, and logs its request's flags.
  void add_polling_routes(routes group, bool (*is_done)(const request&)) {
    const auto log_flags = [this](const request& incoming) {
      events.add("client_left=" + to_json(incoming.client_left()) + " cancelled=" + to_json(incoming.cancelled()));
      return text("done");
    };
    const auto poll_request = [=, this](request& incoming) {
      events.add("started");
      wait_until([&] { return is_done(incoming); });
      return log_flags(incoming);
    };
    group.get("/plain", poll_request);
    group.get("/blocking", blocking(poll_request));
    group.get("/coroutine", [=, this](request& incoming) -> task<response> {
      events.add("started");
      while (!is_done(incoming)) co_await shield(sleep(1ms));
      co_return log_flags(incoming);
    });
  }

  /// Starts `app`, and returns a connection whose request is in the handler.
  client start_handler(test_service& app) const {
    app.start();
    client connection = app.connect();
    connection.send(make_get(GetParam()));
    events.wait_for_line("started");
    return connection;
  }

  event_log events;
};
INSTANTIATE_TEST_SUITE_P(HandlerKinds, HandlerCancellation, ::testing::Values("/plain", "/coroutine", "/blocking"),
                         get_route_test_name);

TEST_P(HandlerCancellation, ReportsDisconnectWithoutCancellingByDefault) {
  test_service app;
  add_polling_routes(app.group(""), [](const request& incoming) { return incoming.client_left(); });
  start_handler(app).close();
  EXPECT_EQ(events.wait_for_line("client_left="), "client_left=true cancelled=false");
  EXPECT_EQ(app.stop().exit_code(), 0);
}

TEST_P(HandlerCancellation, CancelsOnDisconnectWithCancelOnLeave) {
  test_service app;
  add_polling_routes(app.group("", {.cancel_on_leave = true}),
                     [](const request& incoming) { return incoming.client_left(); });
  start_handler(app).close();
  EXPECT_EQ(events.wait_for_line("client_left="), "client_left=true cancelled=true");
  EXPECT_EQ(app.stop().exit_code(), 0);
}

TEST_P(HandlerCancellation, CancelsWhenRouteTimeoutExpires) {
  test_service app;
  add_polling_routes(app.group("", {.timeout = 300ms}),
                     [](const request& incoming) { return incoming.time_left() == 0s; });
  app.start();
  client connection = app.connect();
  // On a loaded machine the timeout can expire before the handler starts. That request gets 503 and never runs.
  wait_until([&] { return connection.send_request(make_get(GetParam())).status != 503; });
  EXPECT_EQ(events.wait_for_line("client_left="), "client_left=false cancelled=true");
}

TEST_P(HandlerCancellation, CancelsAtCut) {
  test_service app{with_immediate_cut()};
  add_polling_routes(app.group(""), [](const request& incoming) { return incoming.cancelled(); });
  const client connection = start_handler(app);
  EXPECT_THAT(app.stop().stuck, IsEmpty());
  EXPECT_EQ(events.count("cancelled=true"), 1);
}

TEST(Cancellation, RestoresCancellationStateForNextHandlerOnConnection) {
  gate handler_gate;
  test_service app{with_immediate_cut()};
  app.get("/uncancellable", [](request&) -> task<response> {
    co_await asio::this_coro::reset_cancellation_state(asio::disable_cancellation{});
    co_return text("done");
  });
  app.add_gated_route("/gated", handler_gate);
  app.start();
  client connection = app.connect();
  EXPECT_EQ(connection.send_request(make_get("/uncancellable")).body, "done");
  connection.send(make_get("/gated"));
  handler_gate.wait_for_arrivals();
  EXPECT_THAT(app.stop().stuck, IsEmpty());
}

TEST(Cancellation, BoundsTimeLeftOnlyOnceStopHasBegun) {
  gate handler_gate;
  test_service app{{.grace = 30s, .cleanup = 10s}};
  app.get("/time-left", [&](request& incoming) -> task<response> {
    const bool was_unlimited = incoming.time_left() == duration::max();
    co_await handler_gate.wait_until_open();
    co_return json(std::array{was_unlimited, incoming.time_left() > 0s, incoming.time_left() <= 20s});
  });
  app.start();
  client connection = app.connect();
  connection.send(make_get("/time-left"));
  handler_gate.wait_for_arrivals();
  app.request_stop();
  handler_gate.open();
  EXPECT_EQ(connection.read_response().body, "[true,true,true]");
}

TEST(Cancellation, InterruptsSuspendedHandlerOnResetWithCancelOnLeave) {
  gate never_opened;
  test_service app;
  app.add_gated_route("/gated", never_opened, {.cancel_on_leave = true});
  app.start();
  client connection = app.connect();
  connection.send(make_get("/gated"));
  never_opened.wait_for_arrivals();
  connection.reset();
  const report stop_report = app.stop();
  EXPECT_EQ(stop_report.exit_code(), 0);
  EXPECT_EQ(stop_report.in_total, (work_counts{.finished = 1}));
}

TEST(Cancellation, RecordsCancelOnLeaveAsStatus499) {
  gate never_opened;
  test_service app{{.access_log = true}};
  app.add_gated_route("/poll", never_opened, {.cancel_on_leave = true});
  app.start();
  client connection = app.connect();
  connection.send(make_get("/poll"));
  never_opened.wait_for_arrivals();
  connection.close();
  EXPECT_THAT(app.get_log().wait_for_line("/poll"), HasSubstr("status=499"));
  EXPECT_EQ(app.stop().in_total.failed, 0);
}

TEST(Cancellation, Responds504AtTimeoutAndKeepsResourceOpenUntilHandlerReturns) {
  gate handler_gate;
  event_log events;
  test_service app;
  (void)app.resource("db", [] { return 0; }, [&](int) { events.add("resource closed"); });
  app.add_basic_routes();
  // The timeout must leave the pool's thread enough time to start the first handler on a loaded machine.
  routes pooled = app.group("", {.timeout = 2s, .blocking = {.threads = 1, .queue = 1}});
  pooled.get("/uncancellable", blocking([&](request&) {
               handler_gate.block_until_open();
               events.add("handler returned");
               return text("too late");
             }));
  app.start();
  client connection = app.connect();
  EXPECT_EQ(connection.send_request(make_get("/uncancellable")).status, 504);
  // The second request times out in the queue, so the client can safely retry it.
  EXPECT_EQ(connection.send_request(make_get("/uncancellable")).status, 503);
  EXPECT_EQ(connection.send_request(make_get("/hello")).body, "hello");
  connection.close();
  app.request_stop();
  handler_gate.open();
  EXPECT_EQ(app.wait().in_total, (work_counts{.finished = 2, .rejected = 1, .failed = 1}));
  EXPECT_THAT(events.get_lines(), ElementsAre("handler returned", "resource closed"));
}

TEST(Cancellation, SkipsHandlerWhenTimeoutExpiresInMiddleware) {
  gate middleware_gate;
  event_log events;
  test_service app;
  routes group = app.group("", {.timeout = 10ms});
  group.use([&](request&, next call_next) -> task<response> {
    co_await shield(middleware_gate.wait_until_open());
    co_return co_await shield(call_next());
  });
  group.get("/late", [&](request&) {
    events.add("handler ran");
    return text("");
  });
  app.start();
  EXPECT_EQ(app.send_request(make_get("/late")).status, 503);
  middleware_gate.open();
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_THAT(events.get_lines(), IsEmpty());
}

TEST(Cancellation, CompletesShieldedTaskAndRemainsCancelledAfterIt) {
  gate never_opened;
  event_log events;
  test_service app{with_immediate_cut()};
  const auto roll_back = [] -> task<std::string> {
    co_await sleep(1ms);
    co_return co_await offload([] { return std::string{"rolled back"}; });
  };
  app.get("/order", [&](request&) -> task<response> {
    try {
      co_await never_opened.wait_until_open();
    } catch (const std::exception&) {
      events.add("cancelled");
    }
    events.add(co_await shield(roll_back()));
    co_await sleep(0ms);
    events.add("resumed after the shield");
    co_return text("");
  });
  app.start();
  client connection = app.connect();
  connection.send(make_get("/order"));
  never_opened.wait_for_arrivals();
  EXPECT_THAT(app.stop().stuck, IsEmpty());
  EXPECT_THAT(events.get_lines(), ElementsAre("cancelled", "rolled back"));
}

TEST(Cancellation, PropagatesExceptionsAndCancellationThroughOffload) {
  gate never_opened;
  event_log events;
  test_service app;
  app.get("/throw", [](request&) -> task<response> {
    co_return co_await offload([] -> response { throw http_error{409, "conflict"}; });
  });
  const auto block_in_pool = [&](request&) -> task<response> {
    co_await offload(
        [&](const std::stop_token& stop) { events.add(never_opened.block_until_open(stop) ? "opened" : "stopped"); });
    co_return text("");
  };
  app.get("/block", block_in_pool, {.cancel_on_leave = true});
  app.start();
  EXPECT_EQ(app.send_request(make_get("/throw")).status, 409);
  client connection = app.connect();
  connection.send(make_get("/block"));
  never_opened.wait_for_arrivals();
  connection.close();
  EXPECT_EQ(events.wait_for_line(""), "stopped");
}

TEST(Cancellation, DoesNotStopTokenOfEarlierRequestOnConnection) {
  std::stop_token first_token;
  gate never_opened;
  test_service app;
  app.get("/save-token", [&](request& incoming) {
    first_token = incoming.stop_token();
    return text("");
  });
  app.add_gated_route("/gated", never_opened, {.timeout = 20ms});
  app.start();
  client connection = app.connect();
  EXPECT_EQ(connection.send_request(make_get("/save-token")).status, 200);
  int status = 0;
  wait_until([&] {  // A 503 means that the timeout expired before the handler started.
    status = connection.send_request(make_get("/gated")).status;
    return status != 503;
  });
  EXPECT_EQ(status, 504);
  connection.close();
  (void)app.stop();
  EXPECT_FALSE(first_token.stop_requested());
}

}  // namespace
}  // namespace lastcall::testing
