#include "core/lifecycle_fixture.hpp"

namespace lastcall {
namespace {

TEST(Drain, AcceptsFollowUpWorkOnlyUntilLastCallEnds) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_shutdown("flush", fixture.make_step("flush", {.run_time = 1s}));
  fixture.start();
  fixture.start_work("first", {.run_time = 1s});
  fixture.service_lifecycle.request_stop();
  fixture.test_scheduler->advance(500ms);
  EXPECT_TRUE(fixture.start_work("follow-up", {.run_time = 2s}));
  fixture.test_scheduler->advance(2s);
  EXPECT_EQ(fixture.service_lifecycle.get_phase(), phase::close);
  EXPECT_FALSE(fixture.start_work("late", {}));
  const report result = fixture.run_until_closed();
  EXPECT_EQ(result.during_stop, work_counts{.finished = 2});
  EXPECT_EQ(result.last_call_time, 2500ms);
  EXPECT_EQ(result.exit_code(), 0);
}

TEST(Retirement, SkipsLameDuckAndDrainHooksAndStaysReady) {
  lifecycle_fixture fixture{{.lame_duck = 3s}};
  fixture.service_lifecycle.on_drain("deregister", fixture.make_step("deregister"));
  fixture.service_lifecycle.on_shutdown("flush", fixture.make_step("flush"));
  fixture.start();
  fixture.start_work("job", {.run_time = 1s});
  fixture.service_lifecycle.request_stop({.succession = succession::successor});
  fixture.service_lifecycle.request_stop({.succession = succession::none});
  fixture.test_scheduler->advance();
  EXPECT_EQ(fixture.service_lifecycle.get_phase(), phase::last_call);
  EXPECT_TRUE(fixture.service_lifecycle.health().ready);
  const report result = fixture.run_until_closed();
  EXPECT_THAT(fixture.events, ElementsAre("job", "flush"));
  EXPECT_EQ(result.exit_code(), 0);
}

TEST(Drain, CutsAndReportsRemainingWorkWhenCleanupTimeBegins) {
  lifecycle_fixture fixture;
  fixture.add_resource("db");
  fixture.start();
  fixture.start_work("before", {});
  fixture.start_work("job", until_cancelled);
  fixture.test_scheduler->advance(1s);
  fixture.start_work("job", until_cancelled);
  fixture.start_work("late", {.run_time = 8500ms, .is_cancellable = false});
  fixture.start_work("quick", {.run_time = 1s});
  fixture.service_lifecycle.request_stop();
  fixture.test_scheduler->advance(8s);
  EXPECT_FALSE(fixture.start_work("rejected", {}));
  const report result = fixture.run_until_closed();
  EXPECT_EQ(to_text(result.cut), "job x2 (9.0 s), late (8.0 s)");
  EXPECT_EQ(to_text(result.stuck), "");
  EXPECT_EQ(result.cut_time, 500ms);
  EXPECT_EQ(result.during_stop.finished, 1U);
  EXPECT_EQ(result.in_total.finished, 2U);
  EXPECT_THAT(format_outcomes(result.resources), ElementsAre("db done"));
  EXPECT_EQ(result.exit_code(), 1);
  EXPECT_TRUE(fixture.records.back().essential);
}

TEST(Drain, WaitsForLameDuckUnlessRequestSkipsOrEndsIt) {
  for (const duration skip_at : {0s, 2s, 7s}) {
    lifecycle_fixture fixture{{.lame_duck = 5s}};
    fixture.start();
    fixture.service_lifecycle.request_stop();
    fixture.test_scheduler->advance(skip_at);
    EXPECT_EQ(fixture.stop({.lame_duck = false}).lame_duck_time, std::min<duration>(skip_at, 5s));
  }
}

TEST(Drain, MergesRepeatedRequestsIntoOneStopAndOneReport) {
  lifecycle_fixture fixture{{.lame_duck = 2s}};
  fixture.start();
  fixture.service_lifecycle.request_stop({.cause = "first"});
  fixture.test_scheduler->advance(1s);
  EXPECT_EQ(fixture.stop({.cause = "second"}).cause, "first");
  EXPECT_EQ(fixture.service_lifecycle.get_stop_plan().deadline, time_point{10s});
  EXPECT_EQ(fixture.stop({.cause = "third", .failure = "too late"}).exit_code(), 0);
  EXPECT_EQ(fixture.service_lifecycle.wait().cause, "first");
  EXPECT_THAT(fixture.get_log_lines("stop"), ElementsAre("stopping cause=first within=10.0 s", "stopped cause=first"));
}

TEST(Drain, LogsAwaitedWorkEverySecond) {
  lifecycle_fixture fixture{{.lame_duck = 1500ms}};
  fixture.start();
  fixture.start_work("job", {.run_time = 3500ms});
  fixture.stop();
  EXPECT_THAT(fixture.get_log_lines("waiting"),
              ElementsAre("waiting for load balancers to stop sending requests phase=lame_duck left=500 ms",
                          "waiting for job (2.0 s) phase=last_call left=6.0 s",
                          "waiting for job (3.0 s) phase=last_call left=5.0 s"));
}

TEST(ForcedStop, CancelsStartup) {
  lifecycle_fixture fixture;
  fixture.add_resource("db", hanging);
  fixture.start();
  fixture.service_lifecycle.force_stop("now", 500ms);
  EXPECT_EQ(to_text(fixture.run_until_closed().stuck), "opening db (300 ms)");
}

TEST(ForcedStop, CutsImmediatelyAndLeavesTimeForHooksInEveryPhaseBeforeClose) {
  for (const auto& [force_time, current] :
       {std::pair{0ms, phase::run}, {1000ms, phase::lame_duck}, {3000ms, phase::last_call}, {8100ms, phase::cut}}) {
    SCOPED_TRACE(to_string(current));
    lifecycle_fixture fixture{{.lame_duck = 2s}};
    fixture.service_lifecycle.on_shutdown("flush", fixture.make_step("flush"));
    fixture.start();
    fixture.start_work("job", hanging);
    if (current != phase::run) fixture.service_lifecycle.request_stop();
    fixture.test_scheduler->advance(force_time);
    ASSERT_EQ(fixture.service_lifecycle.get_phase(), current);
    fixture.service_lifecycle.force_stop("now", 500ms);
    EXPECT_THAT(format_outcomes(fixture.run_until_closed().hooks), ElementsAre("flush done"));
    EXPECT_EQ(fixture.service_lifecycle.get_stop_plan().deadline, time_point{force_time + 500ms});
    EXPECT_EQ(fixture.get_phase_offset(phase::close), force_time + 200ms);
  }
}

TEST(ForcedStop, CancelsShutdownHookAndReportsUnclosedResources) {
  for (const bool is_cancellable : {true, false}) {
    lifecycle_fixture fixture;
    fixture.service_lifecycle.on_shutdown(
        "slow", fixture.make_step("slow", {.run_time = forever, .is_cancellable = is_cancellable}));
    fixture.add_resource("db");
    fixture.start();
    fixture.service_lifecycle.request_stop();
    fixture.test_scheduler->advance(1s);
    fixture.service_lifecycle.force_stop("now", 500ms);
    EXPECT_THAT(format_outcomes(fixture.run_until_closed().resources),
                ElementsAre(is_cancellable ? "db done" : "db skipped"));
    EXPECT_THAT(format_outcomes(fixture.service_lifecycle.wait().hooks), ElementsAre("slow overran"));
    EXPECT_EQ(fixture.get_phase_offset(phase::closed), is_cancellable ? 1000ms : 1400ms);
  }
}

TEST(ForcedStop, DoesNotExtendDeadline) {
  lifecycle_fixture fixture;
  fixture.start();
  fixture.start_work("job", hanging);
  fixture.service_lifecycle.request_stop();
  fixture.test_scheduler->advance(9s);
  fixture.service_lifecycle.force_stop("now", 5s);
  EXPECT_EQ(fixture.service_lifecycle.get_stop_plan().deadline, time_point{10s});
}

TEST(Retirement, HasItsOwnTimeoutWhichCanOnlyBeShortened) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.set_retire_timeout(5min);
  fixture.start();
  fixture.start_work("request", until_cancelled);
  fixture.service_lifecycle.request_stop({.succession = succession::successor});
  EXPECT_EQ(fixture.service_lifecycle.get_stop_plan().deadline, time_point{5min});
  EXPECT_FALSE(fixture.service_lifecycle.is_interrupted());
  fixture.test_scheduler->advance(1min);
  fixture.service_lifecycle.set_retire_timeout(10s);
  fixture.service_lifecycle.set_retire_timeout(1h);
  EXPECT_EQ(fixture.run_until_closed().exit_code(), 1);
  EXPECT_EQ(fixture.get_phase_offset(phase::cut), 68s);
}

TEST(Retirement, DoesNotApplyItsTimeoutToOtherStops) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.set_retire_timeout(5min);
  fixture.start();
  fixture.service_lifecycle.request_stop({.lame_duck = false});
  fixture.service_lifecycle.set_retire_timeout(1s);
  EXPECT_EQ(fixture.service_lifecycle.get_stop_plan().deadline, time_point{10s});
  EXPECT_TRUE(fixture.service_lifecycle.is_interrupted());
}

TEST(Retirement, CancelsHookInTimeToCloseResourcesWhenShortened) {
  lifecycle_fixture fixture;
  fixture.add_resource("db");
  fixture.service_lifecycle.on_shutdown("flush", fixture.make_step("flush", until_cancelled));
  fixture.service_lifecycle.set_retire_timeout(5min);
  fixture.start();
  fixture.service_lifecycle.request_stop({.succession = succession::successor});
  fixture.test_scheduler->advance(1s);
  fixture.service_lifecycle.set_retire_timeout(10s);
  EXPECT_THAT(format_outcomes(fixture.run_until_closed().resources), ElementsAre("db done"));
}

}  // namespace
}  // namespace lastcall
