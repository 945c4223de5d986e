// Tests the supervisor's policy for generations that are being replaced.

#include <csignal>

#include "supervisor/supervisor_fixture.hpp"

namespace lastcall::cli {
namespace {

TEST(SupervisorRetire, ShortensRetireTimeoutToGraceOnStop) {
  supervisor_fixture fixture;
  fixture.replace_with(2);
  fixture.extend(1, 5min, extension_kind::provisional);
  fixture.time.advance(1min);
  fixture.target.stop();
  fixture.extend(1, 4min, extension_kind::provisional);  // This extension was sent before the stop.
  EXPECT_THAT(fixture.take_calls(10s), ElementsAre("launch 2", "retire 1", "close", "retire_promptly 1", "stop 2"));
  fixture.exit(2);
  EXPECT_THAT(fixture.take_calls(250ms), ElementsAre("kill 1"));
  fixture.exit(1, {.signal = SIGKILL});
  EXPECT_EQ(fixture.get_exit_code(), 137);
}

TEST(SupervisorRetire, ShortensOnlyOldestRetirementAtMaxRetiring) {
  supervisor_fixture fixture{{.max_retiring = 2}};
  fixture.replace_with(2);
  fixture.replace_with(3);
  EXPECT_THAT(fixture.take_calls(), ElementsAre("launch 2", "retire 1", "launch 3", "retire 2"));
  fixture.restart();
  fixture.restart();
  EXPECT_THAT(fixture.take_calls(10'250ms), ElementsAre("retire_promptly 1", "kill 1"));
  EXPECT_THAT(fixture.take_calls(2s), ElementsAre("launch 4")) << "a process that survives SIGKILL blocks no restart";
}

TEST(SupervisorRetire, ReplacesSelfStoppingGenerationBeforeItExits) {
  supervisor_fixture fixture;
  fixture.events->on_stopping(1);
  EXPECT_THAT(fixture.take_calls(100ms), ElementsAre("launch 2"));
  fixture.events->on_ready(2);
  EXPECT_THAT(fixture.take_calls(10'150ms), ElementsAre("kill 1"));
}

TEST(SupervisorRetire, CountsUnrequestedStopTowardsCrashLimit) {
  supervisor_fixture fixture{{.crash_limit = 1}};
  fixture.events->on_stopping(1);
  fixture.exit(1);
  EXPECT_EQ(fixture.get_exit_code(), 1);
}

TEST(SupervisorRetire, RetainsUnresponsiveGenerationWhileReplacementsFail) {
  supervisor_fixture fixture{{.crash_limit = 2}};
  fixture.events->on_heartbeat(1);
  EXPECT_THAT(fixture.take_calls(34s), ElementsAre("launch 2"));
  for (generation id = 2; id < 12; ++id) {
    fixture.exit(id, {.code = 1});
    EXPECT_THAT(fixture.take_calls(10s), ElementsAre(std::format("launch {}", id + 1)));
  }
  fixture.exit(12, {.code = 1});
  fixture.events->on_heartbeat(1);
  EXPECT_THAT(fixture.take_calls(20s), IsEmpty());
}

TEST(SupervisorRetire, LimitsFrozenAcceptingGenerationToGrace) {
  supervisor_fixture fixture;
  fixture.events->on_heartbeat(1);
  fixture.restart();
  fixture.events->on_ready(2);
  EXPECT_THAT(fixture.take_calls(45s), ElementsAre("launch 2", "retire 1", "retire_promptly 1", "kill 1"));
}

TEST(SupervisorRetire, FailsWaitingRestartIfOldGenerationCutWork) {
  for (const bool stop_first : {false, true}) {
    supervisor_fixture fixture{{.stop_first = stop_first}};
    fixture.restart(restart_completion::old_exited);
    if (stop_first) fixture.exit(1, {}, 3);
    fixture.events->on_ready(2);
    fixture.events->on_accepting_stopped(1);
    EXPECT_EQ(fixture.results.empty(), !stop_first);
    fixture.exit(1, {}, 3);
    EXPECT_THAT(fixture.results,
                ElementsAre("generation 2 took over, but generation 1 exited with code 0 after cutting 3 "
                            "requests or tasks"));
    EXPECT_EQ(fixture.published_cut_count, 3);
    fixture.target.stop();
    fixture.exit(2);
    EXPECT_EQ(fixture.get_exit_code(), 0) << "nothing was cut during the stop";
    EXPECT_EQ(fixture.report.value().retired_cut_count, 3);
  }
}

TEST(SupervisorRetire, FailsStopOnCutWorkRegardlessOfExitCode) {
  supervisor_fixture fixture;
  fixture.replace_with(2);
  fixture.target.stop();
  fixture.exit(2, {}, 0);
  fixture.exit(1, {}, 1);
  EXPECT_EQ(fixture.get_exit_code(), 1);
}

TEST(SupervisorRetire, ForwardsSecondInterruptToEveryGeneration) {
  supervisor_fixture fixture;
  fixture.replace_with(2);
  fixture.target.interrupt();
  (void)fixture.take_calls(1s);
  fixture.target.interrupt();
  EXPECT_THAT(fixture.take_calls(750ms), ElementsAre("force 1", "force 2", "kill 1", "kill 2"));
}

}  // namespace
}  // namespace lastcall::cli
