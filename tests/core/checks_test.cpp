#include "core/lifecycle_fixture.hpp"

namespace lastcall {
namespace {

step make_check(const bool& is_healthy) {
  return [&is_healthy](const context&, completion done) {
    if (!is_healthy) throw std::runtime_error{"down"};
    done(nullptr);
  };
}

TEST(HealthCheck, DecidesReadinessIfCriticalAndLogsEachChangeOnce) {
  bool is_healthy = true;
  lifecycle_fixture fixture;
  fixture.service_lifecycle.add_check("db", make_check(is_healthy));
  fixture.start();
  EXPECT_TRUE(fixture.service_lifecycle.health().ready);
  is_healthy = false;
  fixture.test_scheduler->advance(5s);
  EXPECT_FALSE(fixture.service_lifecycle.health().ready);
  EXPECT_EQ(fixture.service_lifecycle.state(), state::running);
  is_healthy = true;
  fixture.test_scheduler->advance(5s);
  EXPECT_TRUE(fixture.service_lifecycle.health().ready);
  EXPECT_THAT(fixture.get_log_lines("check"),
              ElementsAre("check failing name=db error=down", "check passing again name=db"));
}

TEST(ManualCheck, DecidesReadinessImmediatelyAndLogsChangesAfterFirstPass) {
  lifecycle_fixture fixture;
  lifecycle& target = fixture.service_lifecycle;
  target.add_manual_check("app");
  fixture.start();
  EXPECT_EQ(target.state(), state::running);
  EXPECT_FALSE(target.health().ready);
  for (const std::string error : {"starting", "", "down", "still down", ""}) {
    target.set_check_result("app", error);
    EXPECT_EQ(target.health().ready, error.empty());
  }
  EXPECT_THAT(fixture.get_log_lines("check"),
              ElementsAre("check failing name=app error=down", "check passing again name=app"));
  EXPECT_THROW(target.set_check_result("other", ""), std::invalid_argument);
}

TEST(HealthCheck, OnlyDegradesHealthIfNotCritical) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.add_check("cache", fixture.make_step("cache", {.run_time = 1s, .fails = true}),
                                      {.critical = false});
  fixture.start();
  EXPECT_TRUE(fixture.service_lifecycle.health().ready);
  EXPECT_FALSE(fixture.service_lifecycle.health().degraded);
  fixture.test_scheduler->advance(1s);
  const health snapshot = fixture.service_lifecycle.health();
  EXPECT_TRUE(snapshot.ready);
  EXPECT_TRUE(snapshot.degraded);
  EXPECT_EQ(snapshot.checks.at(0).status, check_status::failing);
}

TEST(HealthCheck, FailsAtTimeoutAndNeverOverlapsItself) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.add_check("db", fixture.make_step("db", {.run_time = 10s, .is_cancellable = false}));
  fixture.start();
  fixture.test_scheduler->advance(1999ms);
  EXPECT_EQ(fixture.service_lifecycle.health().checks.at(0).status, check_status::pending);
  fixture.test_scheduler->advance(1ms);
  EXPECT_TRUE(fixture.contexts["db"].cancel.stop_requested());
  EXPECT_THAT(fixture.get_log_lines("check"), ElementsAre("check failing name=db error=no result within 2.0 s"));
  fixture.test_scheduler->advance(8999ms);
  EXPECT_EQ(fixture.service_lifecycle.health().checks.at(0).status, check_status::failing);
  EXPECT_EQ(fixture.events.size(), 1U);
  fixture.test_scheduler->advance(1ms);
  EXPECT_EQ(fixture.events.size(), 2U);
}

TEST(HealthCheck, StopsRunningWhenStopMakesServiceUnready) {
  lifecycle_fixture fixture{{.lame_duck = 5s}};
  fixture.service_lifecycle.add_check("db", fixture.make_step("db"));
  fixture.start();
  fixture.service_lifecycle.request_stop();
  EXPECT_FALSE(fixture.service_lifecycle.health().ready);
  fixture.run_until_closed();
  EXPECT_THAT(fixture.events, ElementsAre("db"));
}

TEST(HealthCheck, RejectsDuplicateNameAndNonPositiveDurations) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.add_check("db", fixture.make_step("db"));
  EXPECT_THROW(fixture.service_lifecycle.add_check("db", fixture.make_step("db")), std::invalid_argument);
  EXPECT_THROW(fixture.service_lifecycle.add_check("a", fixture.make_step("a"), {.interval = 0s}),
               std::invalid_argument);
  EXPECT_THROW(fixture.service_lifecycle.add_check("b", fixture.make_step("b"), {.timeout = 0s}),
               std::invalid_argument);
}

}  // namespace
}  // namespace lastcall
