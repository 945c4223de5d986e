#include <unistd.h>

#include <format>
#include <stdexcept>
#include <string>

#include <boost/json/parse.hpp>

#include "core/traffic_monitor.hpp"
#include "service/hosted_service.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

constexpr const char* sample_supervisor_status =
    R"({"uptime_seconds":1.5,"restarts":{"succeeded":3},"last_restart":null,"generations":[{"generation":2,)"
    R"("state":"serving","workers":[{"worker":0,"state":"serving","pid":11,"memory_bytes":4096},"unknown"]}]})";

TEST(BlockedLoop, IsLoggedOnceWithItsRoute) {
  gate first_gate;
  gate second_gate;
  test_service app{{.block_warning = 10ms}};
  app.get("/first/{id}", [&first_gate](request&) { return json(first_gate.block_until_open()); });
  app.get("/second", [&second_gate](request&) { return json(second_gate.block_until_open()); });
  app.start();
  auto first = app.send("GET", "/first/7");
  EXPECT_THAT(app.get_log().wait_for_line("GET /first/{id}"), HasSubstr("blocking its event loop"));
  first_gate.open();
  EXPECT_EQ(first.get().status(), 200);
  auto second = app.send("GET", "/second");
  app.get_log().wait_for_line("GET /second");
  second_gate.open();
  EXPECT_EQ(second.get().status(), 200);
  EXPECT_EQ(app.get_log().count("GET /first/{id}"), 1);
}

TEST(TaskFailure, IsLoggedWithTypeAndPid) {
  test_service app;
  app.start();
  app.spawn("mail", [] { throw std::out_of_range{"no such user"}; });
  EXPECT_THAT(app.get_log().wait_for_line("task failed"),
              HasSubstr(std::format("type=std::out_of_range pid={}", ::getpid())));
}

TEST(Registration, ReportsEveryMistakeAtStart) {
  test_service app;
  app.get("no-slash", [](request&) { return text(""); });
  app.every(0s, "sweep", [] {});
  app.ready_when("db", [] {});
  app.ready_when("db", [] {});
  EXPECT_THAT([&app] { app.start(); },
              ::testing::ThrowsMessage<std::invalid_argument>(::testing::AllOf(
                  HasSubstr("no-slash"), HasSubstr("period of task sweep"), HasSubstr("named \"db\""))));
}

TEST(TrafficMonitor, RecordsRequestsButNoProbes) {
  hosted_service app{"test", {.port = 0, .threads = 1, .log = [](const log_record&) {}}, {}};
  app.get("/hello", [](request&) { return text("hello"); });
  app.start();
  client connection{app.port()};
  for (const std::string& probe :
       {make_get("/readyz"), make_get("/livez"), make_get("/hello", "User-Agent: kube-probe/1.34\r\n")}) {
    EXPECT_EQ(connection.send_request(probe).status, 200);
  }
  EXPECT_FALSE(app.get_lifecycle().get_traffic_monitor().get_last_arrival());
  EXPECT_EQ(connection.send_request(make_get("/hello")).status, 200);
  EXPECT_TRUE(app.get_lifecycle().get_traffic_monitor().get_last_arrival());
}

TEST(AdminPages, ShowProcessAndSupervisor) {
  hosted_service app{"test", {.port = 0, .admin_port = 0, .threads = 1, .log = [](const log_record&) {}}, {}};
  app.gauge("process_threads", "Defined by the program").set(-1);
  app.start();
  client admin{app.admin_port()};
  const auto get_supervisor = [&admin] {
    return boost::json::parse(admin.send_request(make_get("/status")).body).at("supervisor");
  };
  EXPECT_TRUE(get_supervisor().is_null());

  app.set_supervisor_status(sample_supervisor_status);
  EXPECT_EQ(get_supervisor(), boost::json::parse(sample_supervisor_status));
  const std::string page = admin.send_request(make_get("/metrics")).body;
  EXPECT_THAT(page, HasSubstr("\nlastcall_supervisor_restarts_total{outcome=\"succeeded\"} 3\n"));
  EXPECT_THAT(page, HasSubstr("\nlastcall_worker_memory_bytes{generation=\"2\",worker=\"0\",pid=\"11\"} 4096\n"));
  for (const char* name :
       {"resident_memory_bytes", "virtual_memory_bytes", "start_time_seconds", "open_fds", "max_fds"}) {
    EXPECT_THAT(page, ::testing::ContainsRegex(std::format("\nprocess_{} [1-9]", name)));
  }
  EXPECT_THAT(page, HasSubstr("\nprocess_cpu_seconds_total "));
  EXPECT_THAT(page, Not(::testing::ContainsRegex("\nprocess_threads [0-9]")));

  app.set_supervisor_status("{\"truncated");
  EXPECT_TRUE(get_supervisor().is_null());
}

}  // namespace
}  // namespace lastcall::testing
