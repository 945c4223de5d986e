// The cut: what clients receive, and what the report counts, when a drain runs out of time.

#include <cstddef>
#include <stop_token>
#include <string>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(Cut, Responds500ToRunningRequestAnd503ToRequestsPipelinedBehindIt) {
  gate never_opened;
  test_service app{with_immediate_cut()};
  app.add_basic_routes();
  app.add_gated_route("/gated/{id}", never_opened);
  app.start();
  client connection = app.connect();
  connection.send(make_get("/gated/1") + make_get("/hello") + make_get("/hello"));
  never_opened.wait_for_arrivals();
  const report stop_report = app.stop();
  for (const int expected : {500, 503, 503}) EXPECT_EQ(connection.read_response().status, expected);
  EXPECT_TRUE(connection.read_clean_eof());
  ASSERT_THAT(format_work_items(stop_report.cut), ElementsAre("GET /hello x2", "* /gated/{id} x1"));
  EXPECT_GT(stop_report.cut.back().age, 0s);
  EXPECT_THAT(stop_report.stuck, IsEmpty());
  EXPECT_EQ(stop_report.in_total, work_counts{});
  EXPECT_EQ(stop_report.exit_code(), 1);
}

TEST(Cut, Responds503ToQueuedBlockingRequestWithoutRunningIt) {
  gate never_opened;
  event_log events;
  test_service app{with_immediate_cut({.blocking = {.threads = 1, .queue = 4}})};
  app.get("/blocking", blocking([&](request&, const std::stop_token& stop) {
            events.add("started");
            return json(never_opened.block_until_open(stop));
          }));
  app.start();
  client running = app.connect();
  client queued = app.connect();
  running.send(make_get("/blocking"));
  never_opened.wait_for_arrivals();
  queued.send(make_get("/blocking"));
  app.synchronize();
  EXPECT_THAT(format_work_items(app.stop().cut), ElementsAre("GET /blocking x2"));
  EXPECT_EQ(running.read_response().status, 500);
  EXPECT_EQ(queued.read_response().status, 503);
  EXPECT_EQ(events.count("started"), 1);
}

TEST(Cut, ResetsConnectionWithPartiallyDeliveredResponse) {
  // The first body fits in the kernel's send buffer. Most of the second stays in the server's write queue.
  for (const std::size_t body_size : {200'000, 20'000'000}) {
    SCOPED_TRACE(body_size);
    test_service app{with_immediate_cut()};
    add_large_route(app, body_size);
    app.start();
    client non_reading = app.connect(4096);
    non_reading.send(make_get("/large"));
    EXPECT_EQ(non_reading.read_head().status, 200);
    const report stop_report = app.stop();
    EXPECT_THAT(format_work_items(stop_report.cut), ElementsAre("undelivered answer to GET /large x1"));
    EXPECT_EQ(stop_report.in_total.finished, 0);
    EXPECT_EQ(non_reading.read_until_closed(), close_kind::reset);
  }
}

TEST(Cut, DoesNotSubtractResponseFromBeforeStopFromCountsDuringStop) {
  test_service app{with_immediate_cut()};
  add_large_route(app, 200'000);
  app.start();
  client non_reading = app.connect(4096);
  non_reading.send(make_get("/large"));
  non_reading.read_head();
  app.synchronize();
  const report stop_report = app.stop();
  EXPECT_THAT(format_work_items(stop_report.cut), ElementsAre("undelivered answer to GET /large x1"));
  EXPECT_EQ(stop_report.during_stop, work_counts{});
  EXPECT_EQ(stop_report.in_total.finished, 2);  // These are the two requests of `synchronize`.
}

TEST(Cut, DeliversOrCountsEveryPipelinedRequestOfNonReadingClient) {
  constexpr std::size_t request_count = 1000;
  test_service app{with_immediate_cut()};
  add_large_route(app, 10'000);
  app.start();
  client non_reading = app.connect(65536);
  non_reading.send(repeat_string(make_get("/large"), request_count));
  app.synchronize();
  const report stop_report = app.stop();
  non_reading.read_until_closed();
  std::size_t accounted_count = 0;
  for (const work_item& item : stop_report.cut) accounted_count += item.count;
  try {
    while (non_reading.read_response().status == 200) ++accounted_count;
  } catch (const connection_closed_error&) {  // NOLINT(bugprone-empty-catch): all delivered responses have been read.
  }
  EXPECT_GE(accounted_count, request_count);
  // A response in the client's receive buffer that was not yet acknowledged is both delivered and counted as cut.
  EXPECT_LE(accounted_count, request_count + 14);
}

TEST(Cut, CountsHandlerWhoseClientHasDisconnected) {
  gate never_opened;
  test_service app{with_immediate_cut()};
  app.add_gated_route("/gated", never_opened);
  app.start();
  client connection = app.connect();
  connection.send(make_get("/gated"));
  never_opened.wait_for_arrivals();
  connection.reset();
  app.synchronize();
  EXPECT_THAT(format_work_items(app.stop().cut), ElementsAre("* /gated x1"));
}

TEST(Cut, DoesNotCountIdleConnectionWithinIdleGrace) {
  test_service app{with_immediate_cut({.limits = {.idle_grace = 20s}})};
  app.start();
  client idle = app.connect();
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_TRUE(idle.read_clean_eof());
}

}  // namespace
}  // namespace lastcall::testing
