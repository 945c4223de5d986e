// These tests include only the public header, as the tests of an application do.

#include <gtest/gtest.h>

#include <lastcall/testing.hpp>

namespace public_api_test {
namespace {

namespace lc = lastcall;
using namespace std::chrono_literals;

void add_routes(lc::service& app) {
  app.post("/echo", [](lc::request& request) { return lc::text(request.body()); });
  app.get("/slow", [&app](lc::request&) -> lc::task<lc::response> {
    while (app.state() == lc::state::running) co_await lc::sleep(1ms);
    co_return lc::text("Done");
  });
}

TEST(TestServer, FinishesRunningRequestDuringStop) {
  lc::test_server app;
  add_routes(app);
  app.start();
  EXPECT_EQ(app.call("POST", "/echo", "hi").body(), "hi");

  auto slow = app.send("GET", "/slow");
  app.wait_until_running("GET /slow");
  const lc::report report = app.stop();
  EXPECT_EQ(slow.get().body(), "Done");
  EXPECT_EQ(report.exit_code(), 0);

  EXPECT_EQ(report.during_stop.finished, 1);
  EXPECT_EQ(app.logged().back().message, "stopped");
  EXPECT_THROW(app.call("GET", "/slow"), std::runtime_error);
}

TEST(TestServer, ReadsLargeStreamedAndHeadResponses) {
  lc::test_server app;
  add_routes(app);
  app.get("/host", [](lc::request& request) { return lc::text(std::string{*request.header("Host")}); });
  app.subscription("/events", [](lc::request&, lc::subscriber& client) -> lc::task<> {
    co_await client.send({.data = "first"});
    co_await lc::sleep(1h);
  });
  app.start();
  EXPECT_EQ(app.call("GET", "/host", "", {{"host", "shop.test"}}).body(), "shop.test");
  EXPECT_EQ(app.call("HEAD", "/host").header("Content-Type"), "text/plain; charset=utf-8");
  auto events = app.send("GET", "/events");
  app.wait_until_running("GET /events");
  auto large = app.send("POST", "/echo", std::string(12'000'000, 'x'));
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_EQ(large.get().body().size(), 12'000'000);
  EXPECT_TRUE(events.get().body().starts_with("data: first\n\n"));
}

TEST(TestServer, ThrowsOnMisuseAndOnTruncatedResponse) {
  lc::test_server app;
  app.get("/half", [](lc::request&) {
    return lc::stream("text/plain", [](lc::writer& out) -> lc::task<> {
      co_await out.write("half");
      co_await lc::sleep(1ms);
      throw std::runtime_error{"deliberate failure"};
    });
  });
  EXPECT_THROW(app.call("GET", "/half"), std::logic_error);
  app.start();
  EXPECT_THROW(app.call("GET", "/half", "", {{"X", "a\r\nY: b"}}), std::invalid_argument);
  try {
    // On a slow machine, the producer throws before the response head has been sent.
    EXPECT_EQ(app.call("GET", "/half").status(), 500);
  } catch (const std::runtime_error& error) {
    EXPECT_STREQ(error.what(), "the response is truncated");
  }
}

}  // namespace
}  // namespace public_api_test
