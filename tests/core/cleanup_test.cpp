#include "core/lifecycle_fixture.hpp"

namespace lastcall {
namespace {

TEST(Cleanup, RunsHooksInOrderThenClosesResourcesInReverse) {
  lifecycle_fixture fixture;
  for (const std::string name : {"1", "2"}) {
    fixture.service_lifecycle.on_shutdown("s" + name, fixture.make_step("shutdown " + name));
    fixture.service_lifecycle.on_drain("d" + name, fixture.make_step("drain " + name, {.run_time = 1s}));
    fixture.service_lifecycle.on_ready("r" + name, fixture.make_step("ready " + name));
    fixture.add_resource(name);
  }
  fixture.start();
  const report result = fixture.stop();
  EXPECT_THAT(fixture.events, ElementsAre("open 1", "open 2", "ready 1", "ready 2", "drain 1", "drain 2", "shutdown 1",
                                          "shutdown 2", "close 2", "close 1"));
  EXPECT_THAT(format_outcomes(result.hooks), ElementsAre("d1 done", "d2 done", "s1 done", "s2 done"));
  EXPECT_FALSE(fixture.contexts["shutdown 1"].work_remains);
  EXPECT_EQ(result.exit_code(), 0);
}

TEST(Cleanup, RunsAfterReadyHookFails) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_ready("register", fixture.make_step("register", failing));
  fixture.service_lifecycle.on_ready("next", fixture.make_step("next"));
  fixture.service_lifecycle.on_shutdown("flush", fixture.make_step("flush"));
  fixture.start();
  EXPECT_EQ(fixture.run_until_closed().failure, "on_ready hook register failed: broken");
  EXPECT_THAT(fixture.events, ElementsAre("register", "flush"));
}

TEST(Cleanup, DelaysDrainHooksUntilReadyHookEnds) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_ready("register",
                                     fixture.make_step("register", {.run_time = 2s, .is_cancellable = false}));
  fixture.service_lifecycle.on_drain("deregister", fixture.make_step("deregister"));
  fixture.start();
  fixture.service_lifecycle.request_stop();
  fixture.test_scheduler->advance(1999ms);
  EXPECT_THAT(fixture.events, ElementsAre("register"));
  EXPECT_THAT(format_outcomes(fixture.run_until_closed().hooks), ElementsAre("deregister done"));
}

TEST(Cleanup, ContinuesAfterStepThrows) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_drain("drain", fixture.make_step("drain", failing));
  fixture.service_lifecycle.on_shutdown("odd", [](const context&, completion) { throw 7; });
  fixture.service_lifecycle.on_shutdown("flush", fixture.make_step("flush"));
  fixture.add_resource("a");
  fixture.add_resource("b", {}, failing);
  fixture.start();
  const report result = fixture.stop();
  EXPECT_THAT(
      format_outcomes(result.hooks),
      ElementsAre("drain failed: broken", "odd failed: an exception that is not a std::exception", "flush done"));
  EXPECT_THAT(format_outcomes(result.resources), ElementsAre("b failed: broken", "a done"));
  EXPECT_EQ(result.exit_code(), 1);
}

TEST(Cleanup, CancelsStepAfterHalfOfRemainingTime) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_shutdown("slow", fixture.make_step("slow", until_cancelled));
  fixture.add_resource("a");
  fixture.add_resource("b", {}, until_cancelled);
  fixture.start();
  const report result = fixture.stop();
  EXPECT_THAT(format_outcomes(result.hooks), ElementsAre("slow overran"));
  EXPECT_THAT(format_outcomes(result.resources), ElementsAre("b overran", "a done"));
  EXPECT_EQ(fixture.contexts["slow"].deadline, time_point{4950ms});
  EXPECT_EQ(result.resources.at(0).elapsed, 2475ms);
  EXPECT_EQ(result.exit_code(), 1);
}

TEST(Cleanup, CutsDrainHookThatOverrunsAndSkipsNextHook) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_drain("slow", fixture.make_step("slow", until_cancelled));
  fixture.service_lifecycle.on_drain("next", fixture.make_step("next"));
  fixture.start();
  EXPECT_THAT(format_outcomes(fixture.stop().hooks), ElementsAre("slow overran", "next skipped"));
  EXPECT_EQ(fixture.get_phase_offset(phase::closed), 8s);
}

TEST(Cleanup, RunsNextHookAndLeavesResourcesOpenWhenHookHangs) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_shutdown("hang", fixture.make_step("hang", hanging));
  fixture.service_lifecycle.on_shutdown("flush", fixture.make_step("flush"));
  fixture.add_resource("db");
  fixture.start();
  const report result = fixture.stop();
  EXPECT_THAT(format_outcomes(result.hooks), ElementsAre("hang overran", "flush done"));
  EXPECT_TRUE(fixture.contexts["flush"].work_remains);
  EXPECT_THAT(format_outcomes(result.resources), ElementsAre("db skipped"));
  EXPECT_EQ(to_text(result.stuck), "on_shutdown hook hang (7.5 s)");
}

TEST(Cleanup, LeavesEarlierResourcesOpenWhenCloseEndsAfterReport) {
  lifecycle_fixture fixture;
  fixture.add_resource("a");
  fixture.add_resource("b", {}, {.run_time = 20s, .is_cancellable = false});
  fixture.start();
  EXPECT_THAT(format_outcomes(fixture.stop().resources), ElementsAre("b overran", "a skipped"));
  EXPECT_THAT(fixture.events, ElementsAre("open a", "open b", "close b"));
  EXPECT_EQ(fixture.get_phase_offset(phase::closed), 9900ms);
}

TEST(Cleanup, LeavesResourcesOpenAndSetsWorkRemainsWhenWorkIsStuck) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.on_shutdown("flush", fixture.make_step("flush"));
  fixture.add_resource("db");
  fixture.start();
  fixture.start_work("job", hanging);
  const report result = fixture.stop();
  EXPECT_THAT(fixture.events, ElementsAre("open db", "job", "flush"));
  EXPECT_TRUE(fixture.contexts["flush"].work_remains);
  EXPECT_EQ(to_text(result.stuck), "job (9.4 s)");
  EXPECT_THAT(format_outcomes(result.resources), ElementsAre("db skipped"));
  EXPECT_EQ(result.exit_code(), 1);
}

}  // namespace
}  // namespace lastcall
