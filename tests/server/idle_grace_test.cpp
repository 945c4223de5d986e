#include <initializer_list>
#include <thread>

#include "server/connection/reuse_intervals.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// Returns the idle grace at the time `age` after `intervals` were observed.
duration derive_idle_grace(std::initializer_list<duration> intervals, duration max_interval = 6s, duration age = 0s) {
  reuse_intervals observed;
  const time_point now = clock::now();
  for (const duration interval : intervals) observed.record(interval, now);
  return observed.get_idle_grace(max_interval, now + age);
}

TEST(IdleGrace, DefaultsTo500MsWithoutLongReuseIntervals) {
  EXPECT_EQ(derive_idle_grace({}), 500ms);
  EXPECT_EQ(derive_idle_grace({1ms, 20ms, 99ms}), 500ms);
}

TEST(IdleGrace, CoversLongestReuseIntervalWithMargin) {
  EXPECT_EQ(derive_idle_grace({100ms, 450ms}), 2100ms);
  EXPECT_EQ(derive_idle_grace({3s, 100ms}), 5500ms);
  EXPECT_EQ(derive_idle_grace({20s}, 3min), 25'500ms);
}

TEST(IdleGrace, IgnoresReuseIntervalsThatAreTooLongOrExpired) {
  EXPECT_EQ(derive_idle_grace({7s, 1h}), 500ms);
  EXPECT_EQ(derive_idle_grace({3s}, 6s, 11min), 500ms);
}

/// Returns a connection that has been reused after at least `reuse_interval`, and has been idle since.
client connect_sparse_client(test_service& app, duration reuse_interval) {
  client sparse = app.connect();
  EXPECT_EQ(sparse.send_request(make_get("/hello")).body, "hello");
  app.synchronize();
  std::this_thread::sleep_for(reuse_interval);
  EXPECT_EQ(sparse.send_request(make_get("/hello")).body, "hello");
  return sparse;
}

TEST(IdleGrace, KeepsConnectionOfSparseClientOpenInDrain) {
  test_service app;
  app.add_basic_routes();
  app.start();
  client sparse = connect_sparse_client(app, 1300ms);
  app.request_stop();
  // The server logs this after 1 s, which is more than the default idle grace.
  EXPECT_THAT(app.get_log().wait_for_line("waiting for"), HasSubstr("idle connection"));
  const http_response last = sparse.send_request(make_get("/hello"));
  EXPECT_EQ(last.body, "hello");
  EXPECT_TRUE(last.has_connection_close());
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST(IdleGrace, EndsBeforeCutToLeaveTimeForHooks) {
  // The derived idle grace is 5.5 s, and the cut comes after 4.8 s. The drain waits for at most 3/5 of `grace`.
  test_service app{{.grace = 6s}};
  app.add_basic_routes();
  app.start();
  client sparse = connect_sparse_client(app, 1300ms);
  const report stop_report = app.stop();
  EXPECT_TRUE(sparse.read_clean_eof());
  EXPECT_GE(stop_report.last_call_time, 3500ms);
  EXPECT_EQ(stop_report.cut_time, 0s);
}

TEST(IdleGrace, FallsBackToDefaultOnInterrupt) {
  test_service app{{.grace = 1h}};
  app.add_basic_routes();
  app.start();
  client sparse = connect_sparse_client(app, 1300ms);
  app.request_stop();
  app.request_interrupt();
  EXPECT_TRUE(sparse.read_clean_eof());
  EXPECT_LT(app.wait().last_call_time, 5s);  // The derived idle grace is 5.5 s.
}

}  // namespace
}  // namespace lastcall::testing
