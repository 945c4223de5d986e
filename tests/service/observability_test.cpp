#include <fstream>
#include <ranges>

#include <boost/json/parse.hpp>

#include "support/http2_client.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

using ::testing::Contains;
using ::testing::IsSupersetOf;
using ::testing::MatchesRegex;

std::string fetch_admin_page(const service& app, std::string_view path) {
  return client{app.admin_port()}.send_request(make_get(path)).body;
}

std::vector<std::string> fetch_metric_lines(const service& app) {
  const std::string page = fetch_admin_page(app, "/metrics");
  std::vector<std::string> lines;
  for (const auto line : std::views::split(page, '\n')) lines.emplace_back(line.begin(), line.end());
  return lines;
}

void expect_promtool_accepts(const service& app) {
  const temporary_directory directory;
  std::ofstream{directory / "page"} << fetch_admin_page(app, "/metrics");
  process check{{"sh", "-c", R"(exec promtool check metrics <"$0")", directory / "page"}};
  EXPECT_EQ(check.read_all_output(), "");
  EXPECT_EQ(check.wait(), 0);
}

TEST(Metrics, CountResponsesOfEveryLoopAndProtocolByRoutePattern) {
  test_service app{{.admin_port = 0, .threads = 2}};
  app.get("/notes/{id}", [](request& incoming) { return json(incoming.param<int>("id")); });
  app.get("/slow", [](request&) -> task<response> {
    co_await sleep(3ms);
    throw std::runtime_error{"deliberate failure"};
  });
  app.ready_when("cache", [] { return false; }, {.critical = false});
  app.start();
  client connection = app.connect();
  for (const char* path : {"/notes/1", "/notes/2", "/notes/x", "/slow"}) connection.send_request(make_get(path));
  http2_client h2_connection{app.connect()};
  h2_connection.send(make_headers_frame(1, "GET", "/notes/3"));
  h2_connection.wait_for_response(1);
  EXPECT_THAT(fetch_metric_lines(app),
              IsSupersetOf({R"(lastcall_requests_total{method="GET",route="/notes/{id}",code="200"} 3)",
                            R"(lastcall_requests_total{method="GET",route="/notes/{id}",code="400"} 1)",
                            R"(lastcall_requests_total{method="GET",route="/slow",code="500"} 1)",
                            R"(lastcall_request_duration_seconds_count{method="GET",route="/notes/{id}"} 4)",
                            R"(lastcall_request_duration_seconds_bucket{method="GET",route="/slow",le="0.0025"} 0)",
                            R"(lastcall_request_duration_seconds_bucket{method="GET",route="/slow",le="30"} 1)",
                            R"(lastcall_check_passing{check="cache",critical="false"} 0)",
                            R"(lastcall_state{state="running"} 1)", "lastcall_connections 2", "lastcall_ready 1"}));
  expect_promtool_accepts(app);
}

TEST(Metrics, UseNoClientInputAsLabel) {
  test_service app{{.admin_port = 0}};
  app.route("*", "/any/{rest...}", [](request&) { return text("any"); });
  app.start();
  const auto send_requests = [&](const std::string& token) {
    for (const char* path : {"/", "/any/"}) (void)app.call(token, path + token);
    (void)app.send_request(token + " bad\r\n\r\n");
    return fetch_metric_lines(app).size();
  };
  const std::size_t line_count = send_requests("ZEBRA");
  EXPECT_EQ(send_requests("YAK"), line_count);
  EXPECT_THAT(fetch_metric_lines(app), Contains(R"(lastcall_requests_total{method="",route="",code="404"} 2)"));
  EXPECT_THAT(fetch_admin_page(app, "/metrics"), Not(HasSubstr("ZEBRA")));
}

TEST(Metrics, AreNotServedOnThePublicPort) {
  test_service app{{.admin_port = 0}};
  app.start();
  for (const char* path : {"/metrics", "/status"}) EXPECT_EQ(app.call("GET", path).status(), 404);
}

TEST(Metrics, IncludeUserMetricsWithEscapedLabels) {
  test_service app{{.admin_port = 0}};
  app.counter("orders_total", "Orders", {{"kind", "a\"b\\\n\xff"}}).add(2);
  app.start();
  app.counter("orders_total", "Orders", {{"kind", "a\"b\\\n\xff"}}).add();
  app.gauge("queue_depth", "Depth").set(7);
  app.gauge("queue_depth", "Depth").add(-2);
  app.histogram("wait_seconds", "Wait", {0.5, 1}).observe(0.75);
  EXPECT_THAT(fetch_metric_lines(app),
              IsSupersetOf({"orders_total{kind=\"a\\\"b\\\\\\n\uFFFD\"} 3", "queue_depth 5",
                            R"(wait_seconds_bucket{le="0.5"} 0)", R"(wait_seconds_bucket{le="1"} 1)"}));
  expect_promtool_accepts(app);
}

TEST(Metrics, RejectInvalidNamesLabelsAndValues) {
  test_service app;
  const counter existing = app.counter("existing_total", "Help");
  EXPECT_THROW(existing.add(-1), std::invalid_argument);
  EXPECT_THROW(app.gauge("existing_total", "Help"), std::invalid_argument);
  for (const char* name : {"", "two words", "1st", "lastcall_ready"}) {
    EXPECT_THROW(app.gauge(name, "Help"), std::invalid_argument) << name;
  }
  EXPECT_THROW(app.gauge("fine", "Two\nlines"), std::invalid_argument);
  for (const char* label : {"a-b", "le"}) EXPECT_THROW(app.gauge("fine", "Help", {{label, ""}}), std::invalid_argument);
  EXPECT_THROW(app.histogram("spread", "Help", {1, 1}), std::invalid_argument);
}

TEST(Status, ListsPendingWorkWhileEventLoopIsStuck) {
  gate handler_gate;
  test_service app{{.admin_port = 0}};
  app.get("/stuck", [&](request&) { return json(handler_gate.block_until_open()); });
  app.spawn("import", [&] { handler_gate.block_until_open(); });
  app.start();
  auto result = app.send("GET", "/stuck?secret");
  handler_gate.wait_for_arrivals(2);
  EXPECT_TRUE(boost::json::parse(fetch_admin_page(app, "/status")).at("stop").is_null());
  app.request_stop();
  wait_until([&] { return fetch_admin_page(app, "/status").contains("last_call"); });
  const auto status = boost::json::parse(fetch_admin_page(app, "/status"));
  EXPECT_EQ(status.at("state"), "draining");
  EXPECT_THAT(status.at("stop").at("waiting_for").as_string().c_str(),
              ::testing::AllOf(HasSubstr("GET /stuck"), HasSubstr("import"), Not(HasSubstr("secret"))));
  EXPECT_GT(status.at("stop").at("deadline_in_ms").as_int64(), status.at("stop").at("cut_in_ms").as_int64());
  EXPECT_THAT(fetch_metric_lines(app), Contains(R"(lastcall_requests_in_flight{method="GET",route="/stuck"} 1)"));
  handler_gate.open();
  EXPECT_EQ(result.get().body(), "true");
}

TEST(Status, ListsCutWorkAfterTheStop) {
  gate handler_gate;
  test_service app{with_immediate_cut({.admin_port = 0})};
  app.add_gated_route("/gated", handler_gate);
  app.start();
  auto result = app.send("GET", "/gated");
  handler_gate.wait_for_arrivals();
  EXPECT_EQ(app.stop().exit_code(), 1);
  EXPECT_EQ(result.get().status(), 500);
  EXPECT_THAT(fetch_metric_lines(app), IsSupersetOf({"lastcall_work_cut_total 1", "lastcall_work_in_flight 0"}));
  EXPECT_EQ(boost::json::parse(fetch_admin_page(app, "/status")).at("stop").at("cut").at(0).at("name"), "* /gated");
}

TEST(Metrics, DoNotDecreaseWhenStopTruncatesResponse) {
  test_service app{with_immediate_cut({.admin_port = 0})};
  app.get("/large", [](request&) { return bytes(std::string(200'000, 'x')); });
  app.start();
  client non_reading_client = app.connect(4096);
  non_reading_client.send(make_get("/large"));
  non_reading_client.read_head();
  EXPECT_EQ(app.stop().in_total.finished, 0);
  EXPECT_THAT(fetch_metric_lines(app), IsSupersetOf({"lastcall_work_finished_total 1", "lastcall_work_cut_total 1"}));
}

TEST(AccessLog, LogsRequestIdSharedByHandlerAndClient) {
  test_service app{{.access_log = true}};
  app.get("/notes/{id}", [](request& incoming) { return text(incoming.id()); });
  app.start();
  (void)app.call("GET", "/readyz");
  const response result = app.call("GET", "/notes/7?token=secret");
  EXPECT_THAT(result.body(), MatchesRegex("[0-9a-f]{16}"));
  EXPECT_EQ(result.header("X-Request-Id"), result.body());
  EXPECT_THAT(
      app.get_log().wait_for_line(result.body()),
      ::testing::ContainsRegex(R"( method=GET path=/notes/7 route=/notes/\{id\} status=200 us=[0-9]+ peer=127)"));
  EXPECT_EQ(app.get_log().count("secret") + app.get_log().count("readyz"), 0);
  EXPECT_NE(app.call("GET", "/notes/7").body(), result.body());
  EXPECT_EQ(app.call("GET", "/notes/7", "", {{"X-Request-Id", "from-the-balancer"}}).body(), "from-the-balancer");
  EXPECT_THAT(app.call("GET", "/notes/7", "", {{"X-Request-Id", "two words"}}).body(), MatchesRegex("[0-9a-f]{16}"));
}

TEST(AccessLog, LogsRejectedRequestsAndClientDisconnects) {
  gate handler_gate;
  test_service app{{.access_log = true}};
  app.add_gated_route("/gated", handler_gate);
  app.start();
  EXPECT_EQ(app.send_request("GET /a b c\r\n\r\n").status, 400);
  EXPECT_THAT(app.get_log().wait_for_line("status=400"), Not(HasSubstr("path")));
  client disconnecting_client = app.connect();
  disconnecting_client.send(make_get("/gated"));
  handler_gate.wait_for_arrivals();
  disconnecting_client.reset();
  app.synchronize();
  handler_gate.open();
  EXPECT_THAT(app.get_log().wait_for_line("status=499"), HasSubstr("path=/gated"));
}

TEST(AccessLog, IsDisabledByDefault) {
  test_service app;
  app.start();
  EXPECT_FALSE(app.call("GET", "/").header("X-Request-Id"));
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_EQ(app.get_log().count("status="), 0);
}

TEST(Logger, SharesLogAndLevelWithServiceAndOutlivesIt) {
  std::optional<logger> log;
  {
    test_service app{{.log_level = log_level::warning}};
    log = app.log();
    log->info("filtered");
    log->warning("visible", {{"size", std::size_t{3}}, {"share", 0.5}, {"ok", true}, {"name", std::string_view{"a"}}});
    EXPECT_THAT(app.get_log().wait_for_line("visible"), HasSubstr("warning visible size=3 share=0.5 ok=true name=a"));
    EXPECT_EQ(app.logged().size(), 1);
  }
  log->error("too late");
}

}  // namespace
}  // namespace lastcall::testing
