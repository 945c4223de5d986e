// Tests the supervisor's policy for several workers, recycling and streams.

#include <ranges>
#include <set>

#include "supervisor/supervisor_simulation.hpp"

namespace lastcall::cli {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::SizeIs;

TEST(SupervisorWorkers, ReplacesCrashedWorkerAloneWithItsOwnRelease) {
  supervisor_simulation simulation{{.worker_count = 3}};
  simulation.directory = "second";
  simulation.exit(2, {.code = 1});
  EXPECT_THAT(simulation.list_serving(), ElementsAre(1, 3));
  simulation.time.advance(200ms);
  ASSERT_THAT(simulation.list_serving(), ElementsAre(1, 3, 4));
  EXPECT_EQ(simulation.processes.at(4).worker_index, 1);
  EXPECT_EQ(simulation.processes.at(4).generation_number, 1);
  EXPECT_EQ(simulation.processes.at(4).directory, "first");
}

TEST(SupervisorWorkers, ReplacesHungWorkerAlone) {
  supervisor_simulation simulation{{.hang_timeout = 1s, .worker_count = 3}};
  simulation.processes.at(1).is_hung = true;
  simulation.time.advance(2s);
  EXPECT_THAT(simulation.list_serving(), ElementsAre(2, 3, 4));
}

TEST(SupervisorWorkers, StopsOnlyWhenEveryWorkerReachesCrashLimit) {
  supervisor_simulation simulation{{.crash_limit = 2, .worker_count = 2}};
  simulation.select_start = [](const launch_request&) { return simulated_start::crashes; };
  simulation.exit(1, {.code = 1});
  simulation.time.advance(1min);
  EXPECT_FALSE(simulation.report);
  simulation.exit(2, {.code = 1});
  simulation.time.advance(1s);
  EXPECT_EQ(simulation.report.value().exit_code, 1);
}

TEST(SupervisorWorkers, KeepsEveryOldWorkerIfOneNewWorkerFails) {
  supervisor_simulation simulation{{.worker_count = 3}};
  simulation.select_start = [](const launch_request& request) {
    return request.worker_index == 2 ? simulated_start::crashes : simulated_start::succeeds;
  };
  simulation.deploy();
  simulation.time.advance(1s);
  EXPECT_THAT(
      simulation.results,
      ElementsAre("worker 2 of generation 2 exited with code 1 before it was ready; generation 1 keeps serving"));
  EXPECT_THAT(simulation.list_serving(), ElementsAre(1, 2, 3));
  EXPECT_THAT(simulation.processes, SizeIs(3));
}

TEST(SupervisorWorkers, LimitsProcessCountToMaxSurge) {
  supervisor_simulation simulation{{.worker_count = 4, .max_surge = 1}};
  simulation.restart();
  for (int step = 0; step < 500; ++step) {
    simulation.time.advance(1ms);
    ASSERT_THAT(simulation.list_serving(), SizeIs(4));
  }
  EXPECT_THAT(simulation.results, ElementsAre("ok: generation 2 took over"));
  EXPECT_EQ(simulation.max_process_count, 5);
}

TEST(SupervisorWorkers, KeepsAllWorkersServingIfRollingRestartFailsPartWay) {
  supervisor_simulation simulation{{.worker_count = 4, .max_surge = 1}};
  simulation.select_start = [](const launch_request& request) {
    return request.worker_index == 1 ? simulated_start::crashes : simulated_start::succeeds;
  };
  simulation.restart();
  simulation.time.advance(1s);
  EXPECT_THAT(simulation.list_serving(), ElementsAre(2, 3, 4, 5));
  EXPECT_THAT(simulation.results,
              ElementsAre(HasSubstr("3 workers of generation 1 and 1 worker of generation 2 keep serving")));
}

TEST(SupervisorRecycling, ReplacesWorkersByAgeOneAtATimeWithJitter) {
  supervisor_simulation simulation{{.worker_count = 4, .recycling = {.max_age = 60s}}};
  simulation.select_drain_time = [] { return 0ms; };
  simulation.time.advance(53s);
  EXPECT_EQ(simulation.launch_count, 4);
  std::set<std::size_t> launch_counts;
  for (int second = 0; second < 8; ++second) {
    simulation.time.advance(1s);
    launch_counts.insert(simulation.launch_count);
  }
  EXPECT_GT(launch_counts.size(), 2);
  EXPECT_THAT(simulation.list_serving(), ElementsAre(5, 6, 7, 8));
  EXPECT_EQ(simulation.max_process_count, 5);
}

TEST(SupervisorRecycling, KeepsWorkerUntilItsReplacementIsReady) {
  supervisor_simulation simulation{{.crash_limit = 1, .recycling = {.max_request_count = 100}}};
  simulation.select_start = [](const launch_request&) { return simulated_start::crashes; };
  simulation.processes.at(1).statistics.response_count = 89;
  simulation.time.advance(1s);
  EXPECT_EQ(simulation.launch_count, 1);
  simulation.processes.at(1).statistics.response_count = 100;
  simulation.time.advance(5s);
  EXPECT_THAT(simulation.list_serving(), ElementsAre(1));
  simulation.select_start = [](const launch_request&) { return simulated_start::succeeds; };
  simulation.time.advance(11s);
  EXPECT_FALSE(simulation.processes.contains(1));
  EXPECT_THAT(simulation.list_serving(), SizeIs(1));
}

TEST(SupervisorRecycling, SlowsDownIfEveryProcessExceedsMaxMemory) {
  supervisor_simulation simulation{{.recycling = {.max_memory_bytes = 1000}}};
  for (int step = 0; step < 1200; ++step) {
    for (simulated_process& process : simulation.processes | std::views::values) process.memory_bytes = 2000;
    simulation.time.advance(100ms);
  }
  EXPECT_EQ(simulation.launch_count, 8) << "the delays are 0, 1, 2, 4, 8, 16 and 32 s";
}

TEST(SupervisorStreams, ClosesStreamsOfStandbyThatExceededMaxMemory) {
  supervisor_simulation simulation{
      {.recycling = {.max_memory_bytes = 1000}, .rollback_window = 1s, .stream_drain_timeout = 1h}};
  simulation.start_delay = 1s;
  simulation.restart();
  simulation.processes.at(1).memory_bytes = 2000;
  simulation.time.advance(3s);
  EXPECT_THAT(simulation.results, ElementsAre(HasSubstr("passed its rollback window")));
  EXPECT_FALSE(simulation.processes.contains(1));
}

TEST(SupervisorStreams, NeverBlocksRestartAndBoundsProcessCount) {
  supervisor_simulation simulation{{.max_retiring = 1, .stream_drain_timeout = 1h}};
  for (std::size_t count = 1; count <= 20; ++count) {
    simulation.deploy();
    ASSERT_THAT(simulation.results, SizeIs(count));
    EXPECT_EQ(simulation.processes.contains(1), count <= 17);
  }
  EXPECT_LE(simulation.max_process_count, 19);
}

}  // namespace
}  // namespace lastcall::cli
