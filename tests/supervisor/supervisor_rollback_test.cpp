// Tests the supervisor's policy during a rollback window.

#include "supervisor/supervisor_simulation.hpp"

namespace lastcall::cli {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::SizeIs;
using ::testing::StartsWith;

auto fail_everywhere(double error_rate) {
  return [error_rate](generation) { return error_rate; };
}

double fail_in_second_generation(generation number) {
  return number == 2 ? 1 : 0;
}

TEST(SupervisorRollback, KeepsStandbyUntilWindowEnds) {
  supervisor_simulation simulation{{.rollback_window = 5s}};
  simulation.deploy();
  simulation.time.advance(4900ms);
  EXPECT_EQ(simulation.processes.at(1).state, simulated_state::standby);
  EXPECT_THAT(simulation.results, IsEmpty());
  simulation.time.advance(400ms);
  EXPECT_THAT(simulation.results, ElementsAre(StartsWith("ok: generation 2 took over, and passed")));
  EXPECT_THAT(simulation.processes, SizeIs(1));
}

TEST(SupervisorRollback, RollsBackFailingReleaseWithinThirtyRequests) {
  for (const duration baseline_time : {0s, 5s}) {
    for (const duration healthy_time : {0s, 8s}) {
      supervisor_simulation simulation{{.worker_count = 2, .rollback_window = 10s}};
      simulation.send_traffic(baseline_time, fail_everywhere(0.01));
      simulation.deploy();
      simulation.send_traffic(healthy_time, fail_everywhere(0.01));
      EXPECT_LE(simulation.send_traffic(1s, fail_in_second_generation), 30);
      EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("rolled back to generation 1")));
      EXPECT_THAT(simulation.list_serving(), ElementsAre(1, 2));
    }
  }
}

TEST(SupervisorRollback, RollsBackReleaseThatFailsOneRequestInTen) {
  supervisor_simulation simulation{{.rollback_window = 20s}};
  simulation.send_traffic(10s, fail_everywhere(0.01));
  simulation.deploy();
  simulation.send_traffic(10s, [](generation number) { return number == 2 ? 0.1 : 0.01; });
  EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("rolled back to generation 1")));
}

TEST(SupervisorRollback, AcceptsHundredReleasesWithBackgroundErrors) {
  supervisor_simulation simulation{{.rollback_window = 1s}};
  for (int count = 0; count < 100; ++count) {
    simulation.restart();
    simulation.send_traffic(1400ms, fail_everywhere(0.01));
  }
  EXPECT_THAT(simulation.results, SizeIs(100));
  EXPECT_THAT(simulation.results, Each(StartsWith("ok: ")));
}

TEST(SupervisorRollback, AcceptsReleaseDuringSharedOutage) {
  for (const double canary_percent : {100.0, 20.0}) {
    for (const double error_rate : {1.0, 0.3}) {
      for (const bool begins_before_restart : {false, true}) {
        supervisor_simulation simulation{{.rollback_window = 4s, .canary_percent = canary_percent}};
        simulation.send_traffic(2s, fail_everywhere(0));
        if (begins_before_restart) simulation.send_traffic(1s, fail_everywhere(error_rate));
        simulation.deploy();
        if (!begins_before_restart) simulation.send_traffic(1s, fail_everywhere(0));
        simulation.send_traffic(7s, fail_everywhere(error_rate));
        EXPECT_THAT(simulation.results, ElementsAre(StartsWith("ok: ")));
      }
    }
  }
}

TEST(SupervisorRollback, RollsBackBadReleaseAfterSharedOutageEnds) {
  supervisor_simulation simulation{{.rollback_window = 30s}};
  simulation.deploy();
  simulation.send_traffic(1s, fail_everywhere(1));
  EXPECT_THAT(simulation.list_serving(), ElementsAre(2));
  simulation.send_traffic(10s, fail_in_second_generation);
  EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("rolled back")));
}

TEST(SupervisorRollback, IgnoresFewerErrorsThanMinimumSample) {
  supervisor_simulation simulation{{.rollback_window = 1s}};
  simulation.deploy();
  EXPECT_EQ(simulation.send_traffic(45ms, fail_in_second_generation), 9);
  simulation.time.advance(2s);
  EXPECT_THAT(simulation.results, ElementsAre(StartsWith("ok: ")));
}

TEST(SupervisorRollback, ReturnsToSameProcessesOnCrash) {
  supervisor_simulation simulation{{.worker_count = 2, .rollback_window = 10s, .canary_percent = 10}};
  simulation.deploy();
  EXPECT_EQ(simulation.canary_percent, 10);
  simulation.exit(4, {.signal = SIGSEGV});
  EXPECT_THAT(simulation.list_serving(), ElementsAre(1, 2));
  EXPECT_EQ(simulation.canary_percent, 100);
  simulation.time.advance(1s);
  EXPECT_THAT(simulation.results,
              ElementsAre("worker 1 of generation 2 was killed by SIGSEGV; rolled back to generation 1"));
  EXPECT_EQ(simulation.launch_count, 4);
}

TEST(SupervisorRollback, DetectsHangThatBeginsJustBeforeWindowEnds) {
  supervisor_simulation simulation{{.rollback_window = 1s}};
  simulation.deploy();
  simulation.time.advance(900ms);
  simulation.processes.at(2).is_hung = true;
  simulation.time.advance(1s);
  EXPECT_THAT(simulation.list_serving(), ElementsAre(1));
  simulation.time.advance(3s);
  EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("generation 2 hung for")));
}

TEST(SupervisorRollback, AcceptsReleaseThatStallsBriefly) {
  supervisor_simulation simulation{{.rollback_window = 1s}};
  simulation.deploy();
  simulation.processes.at(2).is_hung = true;
  simulation.time.advance(2s);
  EXPECT_THAT(simulation.list_serving(), ElementsAre(1));
  simulation.processes.at(2).is_hung = false;
  simulation.time.advance(1s);
  EXPECT_THAT(simulation.results, ElementsAre(StartsWith("ok: ")));
  EXPECT_THAT(simulation.list_serving(), ElementsAre(2));
}

TEST(SupervisorRollback, RollsBackOnFailingReadinessUnlessStandbyFailsToo) {
  for (const bool is_shared : {false, true}) {
    supervisor_simulation simulation{{.rollback_window = 5s}};
    simulation.deploy();
    simulation.processes.at(2).readiness_error = "database";
    simulation.time.advance(1s);
    EXPECT_THAT(simulation.list_serving(), ElementsAre(1));
    if (is_shared) simulation.processes.at(1).readiness_error = "database";
    simulation.time.advance(5s);
    EXPECT_THAT(simulation.results,
                ElementsAre(HasSubstr(is_shared ? "ok: " : "readiness check (database); rolled back")));
  }
}

TEST(SupervisorRollback, RollsBackOnRequestAndThenRunsQueuedRestart) {
  supervisor_simulation simulation{{.rollback_window = 10s}};
  simulation.roll_back();
  simulation.deploy();
  simulation.deploy();
  EXPECT_EQ(simulation.launch_count, 2);
  simulation.roll_back();
  EXPECT_THAT(simulation.list_serving(), ElementsAre(1));
  simulation.time.advance(11s);
  EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("there is no standby"), "ok: rolled back to generation 1",
                                              "lastcall rollback cancelled generation 2; rolled back to generation 1",
                                              StartsWith("ok: generation 3 took over")));
}

TEST(SupervisorRollback, ReportsFailureWithoutRollbackAfterStandbyCrashes) {
  supervisor_simulation simulation{{.rollback_window = 10s}};
  simulation.deploy();
  simulation.exit(1, {.code = 1});
  simulation.roll_back();
  simulation.send_traffic(1s, fail_in_second_generation);
  EXPECT_EQ(simulation.launch_count, 2);
  EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("no standby remains"), HasSubstr("was not rolled back")));
}

TEST(SupervisorRollback, KeepsNewGenerationIfStandbyHangs) {
  for (const duration hang_time : {0s, 4s}) {
    supervisor_simulation simulation{{.rollback_window = 20s}};
    simulation.deploy();
    simulation.processes.at(1).is_hung = true;
    simulation.time.advance(hang_time);
    EXPECT_EQ(simulation.send_traffic(50ms, fail_in_second_generation), 10);
    simulation.time.advance(5s);
    EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("was not rolled back")));
    EXPECT_THAT(simulation.list_serving(), ElementsAre(2));
  }
}

TEST(SupervisorRollback, FailsRestartIfBothGenerationsHang) {
  supervisor_simulation simulation{{.rollback_window = 10s}};
  simulation.deploy();
  simulation.processes.at(1).is_hung = true;
  simulation.time.advance(4s);
  simulation.processes.at(2).is_hung = true;
  simulation.time.advance(7s);
  EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("generation 2 hung; no standby remains")));
}

TEST(SupervisorRollback, RefusesRequestedRollbackToHungStandby) {
  supervisor_simulation simulation{{.rollback_window = 20s}};
  simulation.deploy();
  simulation.processes.at(1).is_hung = true;
  simulation.time.advance(4s);
  simulation.roll_back();
  EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("no standby remains")));
  EXPECT_THAT(simulation.list_serving(), ElementsAre(2));
}

TEST(SupervisorRollback, ReplacesMissingStandbyWithOldRelease) {
  supervisor_simulation simulation{{.worker_count = 2, .rollback_window = 10s}};
  simulation.directory = "second";
  simulation.deploy();
  simulation.exit(1, {.code = 1});
  simulation.roll_back();
  simulation.time.advance(1s);
  ASSERT_THAT(simulation.list_serving(), ElementsAre(2, 5));
  EXPECT_EQ(simulation.processes.at(5).directory, "first");
}

TEST(SupervisorRollback, SuspendsRecyclingOnlyIfFilesWereReplacedInPlace) {
  for (const char* directory : {"first", "second"}) {
    supervisor_simulation simulation{{.recycling = {.max_age = 2s}, .rollback_window = 10s}};
    simulation.directory = directory;
    simulation.deploy();
    simulation.time.advance(3s);
    simulation.roll_back();
    simulation.time.advance(1s);
    EXPECT_THAT(simulation.list_serving(), ElementsAre(simulation.directory == "first" ? 1 : 3));
  }
}

TEST(SupervisorRollback, SkipsWindowIfProgramSupportsNoStandby) {
  supervisor_simulation simulation{{.rollback_window = 10s}};
  simulation.supports_standby = false;
  simulation.deploy();
  EXPECT_THAT(simulation.results, ElementsAre("ok: generation 2 took over"));
}

}  // namespace
}  // namespace lastcall::cli
