#include "core/lifecycle_fixture.hpp"

namespace lastcall {
namespace {

TEST(Phase, AllowsOnlyListedTransitions) {
  std::vector<std::string> allowed;
  for (std::uint8_t from = 0; from < 7; ++from) {
    for (std::uint8_t to = 0; to < 7; ++to) {
      if (is_valid_transition(phase{from}, phase{to}))
        allowed.push_back(std::format("{}>{}", to_string(phase{from}), to_string(phase{to})));
    }
  }
  EXPECT_THAT(allowed, ElementsAre("start>run", "start>lame_duck", "run>lame_duck", "lame_duck>last_call",
                                   "last_call>cut", "last_call>close", "cut>close", "close>closed"));
}

TEST(Phase, MapsToStatesInOrder) {
  lifecycle_fixture fixture;
  fixture.start();
  fixture.start_work("job", until_cancelled);
  fixture.stop();
  std::vector<std::string> observed;
  for (const phase entered : fixture.phases)
    observed.push_back(std::format("{} {}", to_string(entered), to_string(to_state(entered))));
  EXPECT_THAT(observed, ElementsAre("start starting", "run running", "lame_duck draining", "last_call draining",
                                    "cut draining", "close closing", "closed closed"));
}

TEST(Startup, BecomesReadyAfterOpeningResourcesInOrder) {
  lifecycle_fixture fixture;
  fixture.add_resource("a", {.run_time = 1s});
  fixture.add_resource("b", {.run_time = 2s});
  fixture.start();
  EXPECT_THAT(fixture.events, ElementsAre("open a"));
  fixture.test_scheduler->advance(2999ms);
  EXPECT_FALSE(fixture.service_lifecycle.health().ready);
  fixture.test_scheduler->advance(1ms);
  EXPECT_TRUE(fixture.service_lifecycle.health().ready);
  EXPECT_TRUE(fixture.service_lifecycle.wait_until_ready());
}

TEST(Startup, RollsBackWhenNthResourceFails) {
  constexpr int count = 5;
  for (int failing_index = 0; failing_index < count; ++failing_index) {
    lifecycle_fixture fixture;
    for (int index = 0; index < count; ++index)
      fixture.add_resource(std::to_string(index), {.fails = index == failing_index});
    fixture.service_lifecycle.on_ready("ready", fixture.make_step("ready"));
    fixture.service_lifecycle.on_drain("drain", fixture.make_step("drain"));
    fixture.service_lifecycle.on_shutdown("shutdown", fixture.make_step("shutdown"));
    fixture.start();
    const report result = fixture.run_until_closed();

    std::vector<std::string> expected;
    for (int index = 0; index <= failing_index; ++index) expected.push_back(std::format("open {}", index));
    for (int index = failing_index - 1; index >= 0; --index) expected.push_back(std::format("close {}", index));
    EXPECT_EQ(fixture.events, expected);
    EXPECT_EQ(result.failure, std::format("could not open {}: broken", failing_index));
    EXPECT_EQ(result.exit_code(), 1);
    EXPECT_FALSE(fixture.service_lifecycle.wait_until_ready());
  }
}

TEST(Startup, CancelsOpenStepAndSkipsLameDuckOnStop) {
  lifecycle_fixture fixture{{.lame_duck = 5s}};
  fixture.add_resource("a");
  fixture.add_resource("b", {.run_time = forever, .fails = true});
  fixture.add_resource("c");
  fixture.start();
  EXPECT_EQ(fixture.stop().exit_code(), 0);
  EXPECT_THAT(fixture.events, ElementsAre("open a", "open b", "close a"));
  EXPECT_EQ(fixture.get_phase_offset(phase::closed), 0s);
}

TEST(Startup, OpensNothingIfStopWasRequestedFirst) {
  lifecycle_fixture fixture;
  fixture.add_resource("a");
  fixture.service_lifecycle.request_stop({.cause = "early"});
  fixture.start();
  EXPECT_EQ(fixture.run_until_closed().cause, "early");
  EXPECT_THAT(fixture.events, IsEmpty());
}

TEST(Startup, ClosesResourceThatOpensAfterStopAndStaysUnready) {
  lifecycle_fixture fixture;
  fixture.add_resource("a");
  fixture.add_resource("b", {.run_time = 3s, .is_cancellable = false});
  fixture.start();
  EXPECT_THAT(format_outcomes(fixture.stop().resources), ElementsAre("b done", "a done"));
  EXPECT_EQ(fixture.get_phase_offset(phase::close), 3s);
  EXPECT_FALSE(fixture.service_lifecycle.became_ready());
}

TEST(Startup, StaysUnreadyWhenCheckPassesAfterStop) {
  lifecycle_fixture fixture;
  fixture.service_lifecycle.add_check("db", fixture.make_step("db", {.run_time = 1s, .is_cancellable = false}));
  fixture.start();
  fixture.stop();
  EXPECT_THAT(fixture.phases,
              ElementsAre(phase::start, phase::lame_duck, phase::last_call, phase::close, phase::closed));
  EXPECT_FALSE(fixture.service_lifecycle.health().ready);
}

TEST(Startup, TimesOutAndNamesResource) {
  lifecycle_fixture fixture{{.start_timeout = 3s}};
  fixture.add_resource("a");
  fixture.add_resource("b", {.run_time = forever, .fails = true});
  fixture.start();
  EXPECT_EQ(fixture.run_until_closed().failure, "not ready within 3.0 s: still opening b");
  EXPECT_THAT(fixture.events, ElementsAre("open a", "open b", "close a"));
}

TEST(Startup, RejectsSecondStartAndLateRegistration) {
  lifecycle_fixture fixture;
  EXPECT_THROW(fixture.service_lifecycle.wait(), std::logic_error);
  fixture.start();
  EXPECT_THROW(fixture.service_lifecycle.start(), std::logic_error);
  EXPECT_THROW(fixture.add_resource("late"), std::logic_error);
  EXPECT_THROW(fixture.service_lifecycle.on_shutdown("late", fixture.make_step("late")), std::logic_error);
}

}  // namespace
}  // namespace lastcall
