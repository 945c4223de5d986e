#include <csignal>
#include <filesystem>
#include <future>

#include <boost/asio/post.hpp>

#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

std::ptrdiff_t count_entries(const char* directory) {
  return std::ranges::distance(std::filesystem::directory_iterator{directory});
}

void run_service_once() {
  test_service app{{.admin_port = 0, .threads = 2}};
  const auto db = app.per_loop("db", [] { return 1; });
  app.get("/plain", [db](request&) { return json(*db); });
  app.get("/blocking", blocking([&](request&) { return app.spawn("job", [] {}), text(""); }));
  app.ready_when("db", [] { return true; });
  app.start();
  ASSERT_EQ(app.send_request(make_get("/plain")).body, "1");
  ASSERT_EQ(app.send_request(make_get("/blocking")).status, 200);
  ASSERT_EQ(app.stop().exit_code(), 0);
}

TEST(Embedding, LeaksNoThreadOrDescriptorInTwoHundredLifecycles) {
  run_service_once();  // A sanitizer starts its own thread together with the first thread of the test.
  const auto thread_count = count_entries("/proc/self/task");
  const auto descriptor_count = count_entries("/proc/self/fd");
  for (int iteration = 0; iteration < 200; ++iteration) run_service_once();
  EXPECT_EQ(count_entries("/proc/self/fd"), descriptor_count);
  // A joined thread stays in /proc for a short time.
  wait_until([&] { return count_entries("/proc/self/task") <= thread_count; });
}

TEST(Embedding, InstallsNoSignalHandlerAndIgnoresTheEnvironment) {
  ::setenv("GRACE_MS", "unreadable", 1);  // NOLINT(concurrency-mt-unsafe)
  test_service app;
  ::unsetenv("GRACE_MS");  // NOLINT(concurrency-mt-unsafe)
  app.start();
  for (const int number : {SIGTERM, SIGINT}) {
    struct sigaction current{};
    ::sigaction(number, nullptr, &current);
    EXPECT_TRUE(current.sa_handler == SIG_DFL || current.sa_handler == SIG_IGN);
  }
}

TEST(Embedding, MergesTwoStopRequestsIntoOneReport) {
  event_log events;
  test_service app;
  app.on_shutdown("once", [&] { events.add("hook"); });
  app.start();
  auto second_waiter = std::async(std::launch::async, [&] { return app.wait(); });
  app.request_stop("first");
  app.request_stop("second");
  const report first_report = app.wait();
  const report second_report = second_waiter.get();
  EXPECT_EQ(first_report.cause, "first");
  EXPECT_EQ(second_report.cause, "first");
  EXPECT_EQ(first_report.close_time, second_report.close_time);
  EXPECT_EQ(events.count("hook"), 1);
  EXPECT_THROW(app.start(), std::logic_error);
}

TEST(Embedding, AllowsHandlerToRequestStopButNotToWait) {
  test_service app;
  const auto wait = [&](request&) { return json(app.wait().cause); };
  app.get("/wait", wait);
  app.get("/wait-blocking", blocking(wait), {.blocking = {.threads = 1}});
  app.post("/fail", [&](request&) { return app.fail("disk failure"), text("stopping"); });
  app.start();
  for (const char* target : {"/wait", "/wait-blocking"}) EXPECT_EQ(app.send_request(make_get(target)).status, 500);
  app.get_log().wait_for_line("would deadlock", 2);
  EXPECT_EQ(app.send_request(make_post("/fail", "")).body, "stopping");
  const report stop_report = app.wait();
  EXPECT_EQ(stop_report.failure, "disk failure");
  EXPECT_EQ(stop_report.exit_code(), 1);
}

TEST(Embedding, DrainsInTheDestructor) {
  event_log events;
  gate handler_gate;
  std::optional<client> connection;
  {
    test_service app;
    app.add_gated_route("/gated", handler_gate);
    app.on_drain("release", [&] { handler_gate.open(); });
    app.start();
    connection.emplace(app.connect()).send(make_get("/gated"));
    handler_gate.wait_for_arrivals();
  }
  EXPECT_EQ(connection->read_response().body, "passed");
}

TEST(Embedding, StopsOnUncaughtExceptionInEventLoop) {
  test_service app;
  app.on_ready("post", [](const asio::any_io_executor& loop) {
    asio::post(loop, [] { throw std::runtime_error{"uncaught error"}; });
  });
  app.start();
  EXPECT_THAT(app.wait().failure, HasSubstr("uncaught error"));
}

}  // namespace
}  // namespace lastcall::testing
