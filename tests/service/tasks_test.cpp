#include <atomic>

#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(Tasks, ReturnResultOrCancelAtTimeoutOfWithin) {
  test_service app;
  app.get("/{ms}", [](request& incoming) {
    const auto work = [](duration delay) -> task<response> {
      co_await sleep(delay);
      co_return text("in time");
    };
    return within(incoming.param<duration>("ms") == 0ms ? duration{1h} : duration{1ms},
                  work(incoming.param<duration>("ms")));
  });
  app.start();
  EXPECT_EQ(app.call("GET", "/0").body(), "in time");
  EXPECT_EQ(app.call("GET", "/1h").status(), 504);
  app.get_log().wait_for_line("no result within 1 ms");
}

TEST(Tasks, DelayTheStopUntilFollowUpTasksFinish) {
  event_log events;
  gate handler_gate;
  test_service app;
  (void)app.resource("db", [] { return 0; }, [&](int) { events.add("closed"); });
  app.post("/job", [&](request&) {
    app.spawn("job", [&, job_name = std::make_unique<std::string>("job")] -> task<> {
      co_await handler_gate.wait_until_open();
      events.add(*job_name);  // The captures have outlived the handler.
      app.spawn("follow-up", [&] { events.add("follow-up"); });
    });
    return response{202};
  });
  app.start();
  EXPECT_EQ(app.send_request(make_post("/job", "")).status, 202);
  app.request_stop();
  wait_until([&] { return is_connection_refused(app.port()); });
  handler_gate.open();
  EXPECT_EQ(app.wait().in_total.finished, 3);
  EXPECT_THAT(events.get_lines(), ElementsAre("job", "follow-up", "closed"));
  EXPECT_THROW(app.spawn("too late", [] {}), std::runtime_error);
}

TEST(Tasks, WaitForResourcesWhenSpawnedBeforeStart) {
  event_log events;
  test_service app;
  const auto db = app.resource("db", [] { return std::string{"open"}; });
  app.spawn("warm up", [&, db] { events.add(*db); });
  app.start();
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_THAT(events.get_lines(), ElementsAre("open"));
}

TEST(Tasks, LogAndCountExceptionWithoutStoppingTheService) {
  test_service app;
  app.start();
  app.spawn("mail", [] { throw std::runtime_error{"no route to host"}; });
  EXPECT_THAT(app.get_log().wait_for_line("task failed"), HasSubstr("name=mail"));
  EXPECT_EQ(app.state(), state::running);
  const report stop_report = app.stop();
  EXPECT_EQ(stop_report.in_total, (work_counts{.finished = 1, .failed = 1}));
  EXPECT_EQ(stop_report.exit_code(), 0);
}

TEST(Tasks, ThrowWhenQueueIsFullAndAppearInCutReport) {
  gate handler_gate;
  test_service app{with_immediate_cut({.blocking = {.threads = 1, .queue = 1}})};
  app.start();
  const auto block = [&](const std::stop_token& stop) { handler_gate.block_until_open(stop); };
  app.spawn("running", block);
  app.spawn("queued", block);
  app.spawn("waiting", [&] { return handler_gate.wait_until_open(); });
  EXPECT_THROW(app.spawn("overflow", block), overloaded);
  handler_gate.wait_for_arrivals(2);
  const report stop_report = app.stop();
  EXPECT_THAT(format_work_items(stop_report.cut), UnorderedElementsAre("running x1", "queued x1", "waiting x1"));
  EXPECT_THAT(stop_report.stuck, IsEmpty());
  EXPECT_EQ(stop_report.in_total, (work_counts{.finished = 1, .failed = 1}));
}

TEST(PeriodicTask, SurvivesFailuresNeverOverlapsAndStopsAtTheDrain) {
  gate handler_gate;
  std::atomic<int> run_count = 0;
  test_service app;
  app.every(1ms, "vacuum", [&] {
    if (++run_count < 3) throw std::runtime_error{"locked"};
    handler_gate.block_until_open();
  });
  app.start();
  handler_gate.wait_for_arrivals();
  app.request_stop();
  handler_gate.open();
  EXPECT_EQ(app.wait().in_total, (work_counts{.finished = 3, .failed = 2}));
  EXPECT_EQ(run_count, 3);
}

TEST(Worker, ReceivesStopRequestAndFinishesCurrentJob) {
  event_log events;
  gate queue_gate;
  gate job;
  test_service app;
  app.worker("consumer", [&](std::stop_token stop) -> task<> {
    events.add(co_await until(stop, queue_gate.wait_until_open()) ? "claimed" : "stop requested");
    co_await job.wait_until_open();
    events.add("finished");
  });
  app.start();
  queue_gate.wait_for_arrivals();
  app.request_stop();
  job.wait_for_arrivals();
  EXPECT_EQ(app.state(), state::draining);
  job.open();
  EXPECT_EQ(app.wait().exit_code(), 0);
  EXPECT_THAT(events.get_lines(), ElementsAre("stop requested", "finished"));
}

TEST(Worker, StopsTheServiceWhenItExitsEarly) {
  for (const bool should_throw : {true, false}) {
    test_service app;
    app.worker("consumer", [should_throw] {
      if (should_throw) throw std::runtime_error{"broker disconnected"};
    });
    app.start();
    const report stop_report = app.wait();
    EXPECT_EQ(stop_report.failure, should_throw ? "worker consumer failed: broker disconnected"
                                                : "worker consumer returned while the service was running");
    EXPECT_EQ(stop_report.exit_code(), 1);
  }
}

}  // namespace
}  // namespace lastcall::testing
