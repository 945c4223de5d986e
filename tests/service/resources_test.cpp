#include <format>
#include <future>
#include <ranges>

#include <boost/asio/steady_timer.hpp>

#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// A non-movable resource that logs its construction and destruction.
struct logged_resource {
  logged_resource(event_log& event_sink, std::string resource_name)
      : events{event_sink}, name{std::move(resource_name)} {
    events.add("open " + name);
  }
  logged_resource(const logged_resource&) = delete;
  logged_resource& operator=(const logged_resource&) = delete;
  ~logged_resource() { events.add("destroy " + name); }

  event_log& events;
  std::string name;
};

TEST(Resources, OpenInOrderAndCloseInReverseAfterHooks) {
  event_log events;
  test_service app;
  const auto log_state = [&](const char* hook) {
    events.add(std::format("{} while {}", hook, to_string(app.state())));
  };
  const auto plain = app.resource("plain", [&] { return log_state("open"), logged_resource{events, "plain"}; });
  const auto coroutine = app.resource(
      "coroutine",
      [&, plain] -> task<std::unique_ptr<logged_resource>> {
        co_return std::make_unique<logged_resource>(events, "after " + plain->name);
      },
      [&](std::unique_ptr<logged_resource>& open) -> task<> {
        co_await sleep(1ms);
        events.add("close " + open->name);
      });
  app.on_shutdown("first", [&] { log_state("first"); });
  app.on_shutdown("second", [&, coroutine] -> task<> { co_return events.add("second with " + coroutine->name); });
  app.on_drain("drain", [&] { log_state("drain"); });
  app.on_ready("ready", [&] { log_state("ready"); });
  EXPECT_THROW((void)*plain, std::logic_error);
  app.start();
  events.wait_for_line("ready");
  const report stop_report = app.stop();
  EXPECT_THAT(events.get_lines(),
              ElementsAre("open while starting", "open plain", "open after plain", "ready while running",
                          "drain while draining", "first while closing", "second with after plain", "close after plain",
                          "destroy after plain", "destroy plain"));
  EXPECT_THAT(format_outcomes(stop_report.hooks), ElementsAre("drain done", "first done", "second done"));
  EXPECT_THAT(format_outcomes(stop_report.resources), ElementsAre("coroutine done", "plain done"));
  EXPECT_EQ(app.state(), state::closed);
  EXPECT_THROW((void)*plain, std::logic_error);
}

TEST(Resources, RollBackEarlierInstancesWhenAnyOpenFails) {
  constexpr int instance_count = 5;  // One shared, three per loop, one shared.
  for (int failing_index = 0; failing_index < instance_count; ++failing_index) {
    event_log events;
    int opened_count = 0;
    test_service app{{.threads = 3}};
    const auto open = [&] {
      if (opened_count == failing_index) throw std::runtime_error{"open failed"};
      return logged_resource{events, std::to_string(opened_count++)};
    };
    (void)app.resource("a", open);
    (void)app.per_loop("b", open);
    (void)app.resource("c", open);
    app.on_shutdown("uses every resource", [&] { events.add("hook"); });
    EXPECT_THAT([&] { app.start(); }, ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("open failed")));

    std::vector<std::string> expected;
    for (int index = 0; index < failing_index; ++index) expected.push_back(std::format("open {}", index));
    for (int index = failing_index; index-- > 0;) expected.push_back(std::format("destroy {}", index));
    EXPECT_EQ(events.get_lines(), expected);
    EXPECT_EQ(app.wait().exit_code(), 1);
    EXPECT_TRUE(is_connection_refused(app.port()));
  }
}

TEST(Resources, HaveOneInstancePerLoopThatThisLoopDestroys) {
  struct per_loop_timer {
    asio::steady_timer timer;
    std::shared_ptr<void> on_destruction;
  };
  event_log destructor_threads;
  const auto get_thread_id = [] { return std::format("{}", std::this_thread::get_id()); };
  test_service app{{.threads = 3}};
  const auto loop_timer = app.per_loop("timer", [&](const asio::any_io_executor& loop) {
    return per_loop_timer{asio::steady_timer{loop}, {nullptr, [&](void*) { destructor_threads.add(get_thread_id()); }}};
  });
  app.get("/own", [&, loop_timer](request&) -> task<response> {
    const bool is_same_loop = loop_timer->timer.get_executor() == co_await asio::this_coro::executor;
    co_return text(is_same_loop ? get_thread_id() : "wrong loop");
  });
  app.get("/blocking", blocking([loop_timer](request&) { return json(loop_timer->on_destruction != nullptr); }));
  app.start();
  std::vector<std::string> handler_threads;
  for (client& connection : std::array{app.connect(), app.connect(), app.connect()} | std::views::as_rvalue |
                                std::ranges::to<std::vector>()) {
    handler_threads.push_back(connection.send_request(make_get("/own")).body);
  }
  EXPECT_EQ(app.send_request(make_get("/blocking")).status, 500);
  app.get_log().wait_for_line("resource timer is per loop");
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_THAT(destructor_threads.get_lines(), ::testing::UnorderedElementsAreArray(handler_threads));
}

TEST(Resources, AllowProbesDuringSlowOpenAndRollBackOnStop) {
  event_log events;
  gate open_gate;
  const std::uint16_t port = reserve_port();
  test_service app{{.port = port}};
  (void)app.resource("first", [&] { return logged_resource{events, "first"}; });
  // This open function returns successfully even though the stop has been requested.
  (void)app.per_loop("model", [&](const std::stop_token& stop) {
    return open_gate.block_until_open(stop), logged_resource{events, "model"};
  });
  app.get("/use", [&](request&) { return events.add("handler"), text(""); });
  app.on_ready("ready", [&] { events.add("ready"); });
  auto started = std::async(std::launch::async, [&] { app.start(); });
  open_gate.wait_for_arrivals();

  client early_client{port};
  EXPECT_EQ(early_client.send_request(make_get("/livez")).status, 200);
  EXPECT_THAT(early_client.send_request(make_get("/readyz")).body, HasSubstr(R"("state":"starting","ready":false)"));
  EXPECT_EQ(early_client.send_request(make_get("/use")).status, 503);
  app.request_stop();
  EXPECT_EQ(early_client.send_request(make_get("/use")).status, 503);
  started.get();
  EXPECT_EQ(app.wait().exit_code(), 0);
  EXPECT_THAT(events.get_lines(), ElementsAre("open first", "open model", "destroy model", "destroy first"));
}

TEST(Resources, FailToOpenAfterStartTimeout) {
  test_service app{{.start_timeout = 10ms}};
  (void)app.resource("db", [] -> task<int> {
    co_await sleep(duration::max());
    co_return 0;
  });
  EXPECT_THAT([&] { app.start(); }, ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("still opening db")));
}

TEST(Resources, DoNotOpenWhenPortIsInUse) {
  test_service owner;
  owner.start();
  const std::uint16_t unused_port = reserve_port();
  for (const settings& conflicting :
       {settings{.port = owner.port()}, settings{.port = unused_port, .admin_port = owner.port()}}) {
    event_log events;
    test_service app{conflicting};
    (void)app.resource("db", [&] { return logged_resource{events, "db"}; });
    const auto mentions_port = HasSubstr(std::format("127.0.0.1:{}: Address already in use", owner.port()));
    EXPECT_THAT([&] { app.start(); }, ::testing::ThrowsMessage<std::runtime_error>(mentions_port));
    EXPECT_THAT(events.get_lines(), IsEmpty());
    EXPECT_TRUE(is_connection_refused(unused_port));
  }
}

TEST(Hooks, ContinueAfterHookThrowsOrTimesOut) {
  event_log events;
  gate never_opened;
  test_service app{{.grace = 3s}};
  (void)app.resource(
      "db", [&] { return logged_resource{events, "db"}; },
      [](logged_resource&) { throw std::runtime_error{"bad close"}; });
  app.on_shutdown("throws", [] { throw std::runtime_error{"bad hook"}; });
  app.on_shutdown("hangs", [&] { return never_opened.wait_until_open(); });
  app.on_shutdown("last", [&] { events.add("last"); });
  app.start();
  const report stop_report = app.stop();
  EXPECT_THAT(format_outcomes(stop_report.hooks), ElementsAre("throws failed", "hangs overran", "last done"));
  EXPECT_EQ(stop_report.hooks.front().error, "bad hook");
  EXPECT_THAT(format_outcomes(stop_report.resources), ElementsAre("db failed"));
  EXPECT_THAT(events.get_lines(), ElementsAre("open db", "last", "destroy db"));
  EXPECT_EQ(stop_report.exit_code(), 1);
}

}  // namespace
}  // namespace lastcall::testing
