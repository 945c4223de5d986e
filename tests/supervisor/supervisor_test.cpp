#include <csignal>
#include <format>

#include "supervisor/supervisor_fixture.hpp"

namespace lastcall::cli {
namespace {

TEST(Supervisor, RetiresPredecessorWhenSuccessorIsReadyAndKillsItAfterDeadline) {
  supervisor_fixture fixture;
  fixture.restart();
  EXPECT_THAT(fixture.take_calls(4min), ElementsAre("launch 2"));
  EXPECT_THAT(fixture.results, IsEmpty());
  fixture.events->on_ready(2);
  EXPECT_THAT(fixture.results, IsEmpty());
  fixture.events->on_accepting_stopped(1);
  EXPECT_THAT(fixture.results, ElementsAre("ok: generation 2 took over"));
  EXPECT_THAT(fixture.take_calls(5min), ElementsAre("retire 1"));
  EXPECT_THAT(fixture.take_calls(250ms), ElementsAre("kill 1"));
  fixture.exit(1, {.signal = SIGKILL});
  EXPECT_THAT(fixture.take_calls(1h), IsEmpty());
}

TEST(Supervisor, MergesRestartsRequestedDuringStart) {
  supervisor_fixture fixture;
  for (int count = 0; count < 3; ++count) fixture.restart();
  fixture.events->on_ready(2);
  fixture.events->on_ready(3);
  fixture.exit(1);
  fixture.exit(2);
  EXPECT_THAT(fixture.take_calls(), ElementsAre("launch 2", "retire 1", "launch 3", "retire 2"));
  EXPECT_THAT(fixture.results,
              ElementsAre("ok: generation 2 took over", "ok: generation 3 took over", "ok: generation 3 took over"));
}

TEST(Supervisor, KeepsServingWhenRestartsFailAndCountsNoCrash) {
  supervisor_fixture fixture{{.crash_limit = 1}};
  fixture.restart();
  fixture.exit(2, {.code = 3});
  fixture.restart();
  EXPECT_THAT(fixture.take_calls(5min), ElementsAre("launch 2", "launch 3", "retire_promptly 3"));
  fixture.events->on_ready(3);
  fixture.is_program_missing = true;
  fixture.restart();
  EXPECT_THAT(fixture.take_calls(), IsEmpty());
  EXPECT_THAT(fixture.results,
              ElementsAre("generation 2 exited with code 3 before it was ready; generation 1 keeps serving",
                          HasSubstr("generation 3 was not ready within 300.0 s"), HasSubstr("cannot run")));
  EXPECT_FALSE(fixture.report);
}

TEST(Supervisor, NeverRunsTwoGenerationsWithStopFirst) {
  supervisor_fixture fixture{{.stop_first = true}};
  fixture.restart();
  EXPECT_THAT(fixture.take_calls(5s), ElementsAre("retire_promptly 1"));
  fixture.exit(1, {});
  EXPECT_THAT(fixture.take_calls(5min), ElementsAre("launch 2", "retire_promptly 2"));
  EXPECT_THAT(fixture.results, ElementsAre(HasSubstr("nothing is serving")));
  EXPECT_THAT(fixture.take_calls(5s), IsEmpty());
  fixture.exit(2, {});
  EXPECT_THAT(fixture.take_calls(), ElementsAre("launch 3"));
}

TEST(Supervisor, BacksOffExponentiallyAndStopsAtCrashLimit) {
  supervisor_fixture fixture;
  duration max_delay = 100ms;
  for (generation crashing = 1; crashing < 8; ++crashing, max_delay *= 2) {
    fixture.exit(crashing, {.signal = SIGSEGV});
    EXPECT_THAT(fixture.take_calls(max_delay / 2 - 1ns), IsEmpty());
    EXPECT_THAT(fixture.take_calls(max_delay / 2 + 1ns), ElementsAre(std::format("launch {}", crashing + 1)));
    if (crashing % 2 == 0) fixture.events->on_ready(crashing + 1);
  }
  fixture.exit(8, {.signal = SIGSEGV});
  ASSERT_TRUE(fixture.report);
  EXPECT_EQ(fixture.report->exit_code, 139);
  EXPECT_THAT(fixture.report->failure,
              HasSubstr("stopping after 8 consecutive failures: generation 8 was killed by SIGSEGV"));
}

TEST(Supervisor, ResetsFailureCountAfterStablePeriod) {
  supervisor_fixture fixture{{.crash_limit = 2}};
  for (generation crashing = 1; crashing < 10; ++crashing) {
    fixture.time.advance(10s);
    fixture.exit(crashing, {.code = 1});
    ASSERT_THAT(fixture.take_calls(100ms), ElementsAre(std::format("launch {}", crashing + 1)));
    fixture.events->on_ready(crashing + 1);
  }
}

TEST(Supervisor, ExitsWithNonzeroCodeWhenFirstStartFails) {
  for (const auto& [code, expected_code] : {std::pair{2, 2}, std::pair{0, 1}}) {
    supervisor_fixture fixture{{}, false};
    fixture.exit(1, {.code = code});
    ASSERT_TRUE(fixture.report);
    EXPECT_EQ(fixture.report->exit_code, expected_code);
  }
}

TEST(Supervisor, DetectsHangOnlyAfterFirstHeartbeat) {
  supervisor_fixture fixture;
  EXPECT_THAT(fixture.take_calls(1h), IsEmpty());
  for (int heartbeat_index = 0; heartbeat_index < 5; ++heartbeat_index) {
    fixture.events->on_heartbeat(1);
    EXPECT_THAT(fixture.take_calls(29s), IsEmpty());
  }
  EXPECT_THAT(fixture.take_calls(5s), ElementsAre("launch 2"));
  fixture.events->on_ready(2);
  EXPECT_THAT(fixture.take_calls(10'250ms), ElementsAre("retire_promptly 1", "kill 1"));
}

TEST(Supervisor, StopsBothGenerationsDuringRestartAndReturnsServingExitCode) {
  for (const int code : {0, 1}) {
    supervisor_fixture fixture;
    fixture.restart();
    fixture.restart();
    fixture.target.stop();
    fixture.target.stop();
    fixture.events->on_ready(2);
    EXPECT_THAT(fixture.take_calls(), ElementsAre("launch 2", "close", "stop 1", "retire_promptly 2"));
    EXPECT_THAT(fixture.results, ElementsAre("the service is stopping", "the service is stopping"));
    fixture.exit(2, {.signal = SIGTERM});
    EXPECT_FALSE(fixture.report);
    fixture.exit(1, {.code = code});
    ASSERT_TRUE(fixture.report);
    EXPECT_EQ(fixture.report->exit_code, code);
  }
}

TEST(Supervisor, CountsCutWorkOfStartingGenerationOnStop) {
  supervisor_fixture fixture;
  fixture.restart();
  fixture.target.stop();
  fixture.exit(1, {});
  fixture.exit(2, {.code = 1});
  ASSERT_TRUE(fixture.report);
  EXPECT_EQ(fixture.report->exit_code, 1);
}

TEST(Supervisor, CountsWaitingClientsWhenNothingServes) {
  for (const int waiting : {0, 1}) {
    supervisor_fixture fixture;
    fixture.waiting_count = waiting;
    fixture.exit(1, {.code = 5});
    fixture.target.stop();
    EXPECT_THAT(fixture.take_calls(1h), ElementsAre("close"));
    ASSERT_TRUE(fixture.report);
    EXPECT_EQ(fixture.report->exit_code, waiting);
  }
}

TEST(Supervisor, LetsStartingGenerationEmptyAcceptQueueOnStop) {
  supervisor_fixture fixture{{}, false};
  fixture.waiting_count = 8;
  fixture.target.stop();
  EXPECT_THAT(fixture.take_calls(), ElementsAre("close", "stop 1"));
  fixture.waiting_count = 0;
  fixture.exit(1, {});
  ASSERT_TRUE(fixture.report);
  EXPECT_EQ(fixture.report->exit_code, 0);
}

TEST(Supervisor, UsesExitCodeOfGenerationThatMayHaveServedBeforeReady) {
  for (const auto& [status, code] : {std::pair<os::exit_status, int>{{.code = 1}, 1}, {{.signal = SIGTERM}, 0}}) {
    supervisor_fixture fixture;
    fixture.exit(1, {.code = 5});
    EXPECT_THAT(fixture.take_calls(100ms), ElementsAre("launch 2"));
    fixture.target.stop();
    fixture.target.interrupt();
    EXPECT_THAT(fixture.take_calls(), ElementsAre("close", "stop 2", "interrupt 2"));
    fixture.exit(2, status);
    ASSERT_TRUE(fixture.report);
    EXPECT_EQ(fixture.report->exit_code, code);
  }
}

TEST(Supervisor, GrantsOneExtensionAndEndsEvenIfKillFails) {
  supervisor_fixture fixture;
  fixture.target.stop();
  fixture.extend(1, 20s);
  fixture.extend(1, 1h);
  EXPECT_THAT(fixture.take_calls(20s - 1ns), ElementsAre("close", "stop 1"));
  EXPECT_THAT(fixture.take_calls(1ns), ElementsAre("kill 1"));
  fixture.time.advance(100ms);
  EXPECT_THAT(fixture.deadlines, ElementsAre(12'250ms, 22s));
  ASSERT_TRUE(fixture.report);
  EXPECT_EQ(fixture.report->exit_code, 137);
}

TEST(Supervisor, IgnoresExtensionBeforeStopRequest) {
  supervisor_fixture fixture{{}, false};
  fixture.extend(1, 1h);
  fixture.events->on_ready(1);
  fixture.extend(1, 1h);
  fixture.target.stop();
  fixture.extend(1, 20s);
  EXPECT_THAT(fixture.take_calls(19s), ElementsAre("close", "stop 1"));
  EXPECT_THAT(fixture.take_calls(1s), ElementsAre("kill 1"));
}

TEST(Supervisor, IncludesRetiringGenerationInStopDeadline) {
  supervisor_fixture fixture;
  fixture.restart();
  fixture.events->on_ready(2);
  fixture.extend(1, 60s);
  fixture.time.advance(5s);
  fixture.target.stop();
  EXPECT_THAT(fixture.deadlines, ElementsAre(57s));
}

TEST(Supervisor, StopsWhenLauncherFails) {
  supervisor_fixture fixture;
  fixture.events->on_launcher_failed();
  EXPECT_THAT(fixture.take_calls(), ElementsAre("close", "stop 1"));
  fixture.exit(1);
  EXPECT_TRUE(fixture.report);
}

TEST(Supervisor, ForcesStopOnlyOnDelayedSecondInterrupt) {
  supervisor_fixture fixture;
  fixture.target.interrupt();
  fixture.time.advance(10ms);
  fixture.target.interrupt();
  EXPECT_THAT(fixture.take_calls(1s), ElementsAre("close", "interrupt 1"));
  fixture.target.interrupt();
  EXPECT_THAT(fixture.take_calls(750ms), ElementsAre("force 1", "kill 1"));
}

}  // namespace
}  // namespace lastcall::cli
