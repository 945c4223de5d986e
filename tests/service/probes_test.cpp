#include <atomic>

#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(Probes, StayReadyAndLiveWhenOptionalCheckFails) {
  test_service app;
  app.ready_when("db", [] -> task<bool> { co_return true; });
  app.ready_when("cache", [] { throw std::runtime_error{"password=hunter2"}; }, {.critical = false});
  app.start();
  wait_until([&] { return app.send_request(make_get("/readyz")).body.contains("failing"); });
  const http_response readiness = app.send_request(make_get("/readyz"));
  EXPECT_EQ(readiness.status, 200);
  EXPECT_EQ(readiness.body,
            R"({"state":"running","ready":true,"degraded":true,"checks":{"db":"passing","cache":"failing"}})");
  EXPECT_TRUE(app.health().passes("db"));
  EXPECT_FALSE(app.health().passes("cache") || app.health().passes("unknown"));
  EXPECT_EQ(app.send_request(make_get("/livez")).status, 200);
}

TEST(Probes, FailOnlyReadinessWhileCriticalCheckFails) {
  std::atomic<bool> is_healthy = true;
  test_service app;
  app.ready_when("db", [&] { return is_healthy.load(); }, {.interval = 1ms});
  app.start();
  EXPECT_EQ(app.send_request(make_get("/readyz")).status, 200);
  for (const int status : {503, 200}) {
    is_healthy = status == 200;
    wait_until([&] { return app.send_request(make_get("/readyz")).status == status; });
    EXPECT_EQ(app.send_request(make_get("/livez")).status, 200);
  }
}

TEST(Probes, FailLivenessWhileLoopIsStuckAndOtherLoopsAccept) {
  gate loop_gate;
  test_service app{{.admin_port = 0, .threads = 2, .stuck_loop = 600ms}};
  app.add_basic_routes();
  app.get("/block", [&](request&) { return json(loop_gate.block_until_open()); });
  app.start();
  client blocking_client = app.connect();
  blocking_client.send(make_get("/block"));
  client admin{app.admin_port()};
  wait_until([&] { return admin.send_request(make_get("/livez")).status == 503; });
  std::vector<client> other_clients;
  for (int count = 0; count < 4; ++count)
    EXPECT_EQ(other_clients.emplace_back(app.connect()).send_request(make_get("/hello")).status, 200);
  loop_gate.open();
  wait_until([&] { return admin.send_request(make_get("/livez")).status == 200; });
}

TEST(Probes, RemainAvailableOnAdminPortAfterTheStop) {
  test_service app{{.admin_port = 0}};
  app.add_basic_routes();
  app.start();
  client admin{app.admin_port()};
  EXPECT_EQ(admin.send_request(make_get("/hello")).status, 404);
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_THAT(client{app.admin_port()}.send_request(make_get("/readyz")).body, HasSubstr(R"("state":"closed")"));
}

}  // namespace
}  // namespace lastcall::testing
