// Tests how `lastcall run --proxy` starts, replaces and stops an app that has no shutdown logic of its own.

#include <filesystem>
#include <fstream>
#include <thread>

#include "proxy/proxied_service.hpp"
#include "proxy/proxy_fixture.hpp"
#include "support/load_generator.hpp"

namespace lastcall::testing {
namespace {

/// Sends `request`, and returns when the app has received it without responding.
client send_pending_request(const proxied_service& app, const std::string& request = make_get("/wait")) {
  client downstream{app.port()};
  downstream.send(request);
  app.wait_for_line("app: waiting");
  return downstream;
}

void wait_for_readiness_status(const proxied_service& app, int status) {
  wait_until([&] { return client{app.port()}.send_request(make_get("/readyz")).status == status; });
}

TEST(ProxyLifecycle, LosesNoRequestInRestartsUnderLoad) {
  proxied_service app{{"--threads=2"}};
  load_generator keep_alive_load{app.port(), make_post("/echo", "body"), 4, true};
  load_generator new_connection_load{app.port(), make_get("/pid"), 2, false};
  for (std::size_t generation = 1; generation <= 3; ++generation) {
    EXPECT_EQ(app.restart().wait(), 0);
    app.wait_for_line(std::format("generation {} exited with code 0", generation));
    keep_alive_load.wait_for_progress();
    new_connection_load.wait_for_progress();
  }
  EXPECT_THAT(keep_alive_load.finish(), ::testing::IsEmpty());
  EXPECT_THAT(new_connection_load.finish(), ::testing::IsEmpty());
  EXPECT_EQ(app.stop(), 0);
}

TEST(ProxyLifecycle, SignalsOldAppOnlyAfterLastRequestAndStopDelay) {
  proxied_service app{{"--stop-delay=300"}};
  client pending = send_pending_request(app);
  EXPECT_EQ(app.restart().wait(), 0);
  EXPECT_EQ(app.get_serving_pid(), app.get_generation_pid(2));
  const time_point completed_at = clock::now();
  app.complete_pending_requests(1);
  EXPECT_EQ(pending.read_response().body, "released");
  app.wait_for_line("generation 1 exited with code 0");
  EXPECT_GE(clock::now() - completed_at, 300ms);
}

TEST(ProxyLifecycle, DelaysStopForPostWhoseClientDisconnected) {
  proxied_service app;
  const std::uint16_t port = app.port();
  send_pending_request(app, make_post("/wait", "order")).reset();
  app.supervisor.send_signal(SIGTERM);
  app.wait_for_line("waiting for *");
  EXPECT_TRUE(is_connection_refused(port));
  EXPECT_FALSE(process_status{app.get_generation_pid(1)}.is_dead());
  app.complete_pending_requests(1);
  EXPECT_EQ(app.supervisor.wait(), 0);
}

TEST(ProxyLifecycle, CutsAndReportsRequestThatExceedsGracePeriod) {
  proxied_service app{{"--grace-ms=2s", "--cleanup-ms=1900"}};
  client pending = send_pending_request(app);
  app.supervisor.send_signal(SIGTERM);
  EXPECT_EQ(pending.read_response().status, 500);
  EXPECT_EQ(app.supervisor.wait(), 1);
}

TEST(ProxyLifecycle, CutsImmediatelyOnSecondSigint) {
  proxied_service app;
  const client pending = send_pending_request(app);
  wait_until([&] {
    if (app.supervisor.has_exited()) return true;
    app.supervisor.send_signal(SIGINT);
    return false;
  });
  EXPECT_NE(app.supervisor.wait(), 0);
}

TEST(ProxyLifecycle, DoesNotResendRequestThatCrashesAppAndHoldsLaterRequests) {
  const proxied_service app{{"--hold-ms=1m"}};
  client downstream{app.port()};
  EXPECT_EQ(downstream.send_request(make_get("/crash")).status, 502);
  app.wait_for_line("exited with code 3");
  const std::string next_pid = downstream.send_request(make_get("/pid")).body;
  EXPECT_EQ(next_pid, std::to_string(app.get_generation_pid(2)));
  EXPECT_EQ(app.supervisor.get_output().count("app: crashing"), 1);
}

TEST(ProxyLifecycle, Returns503AfterHoldTimeout) {
  const std::uint16_t port = reserve_port();
  proxied_service app{{"--hold-ms=100", std::format("--port={}", port)}, "exec sleep 1000"};
  app.wait_for_line("started");
  client downstream{port};
  const http_response received = downstream.send_request(make_post("/echo", "body"));
  EXPECT_EQ(received.status, 503);
  EXPECT_EQ(received.get_header("retry-after"), "1");
  EXPECT_EQ(downstream.send_request(make_get("/readyz")).status, 503);
  EXPECT_EQ(downstream.send_request(make_get("/livez")).status, 200);
  EXPECT_EQ(app.supervisor.get_output().count(R"("message":"ready")"), 0);
  EXPECT_EQ(app.stop(), 0);
}

TEST(ProxyLifecycle, HoldsRequestsBetweenGenerationsWithStopFirst) {
  const proxied_service app{{"--stop-first", "--hold-ms=1m"}};
  load_generator load{app.port(), make_post("/echo", "body"), 2, true};
  EXPECT_EQ(app.restart().wait(), 0);
  EXPECT_TRUE(process_status{app.get_generation_pid(1)}.is_dead());
  load.wait_for_progress();
  EXPECT_THAT(load.finish(), ::testing::IsEmpty());
}

TEST(ProxyLifecycle, ReportsReadyAsSoonAsFirstGenerationTakesOver) {
  const proxied_service app;
  app.wait_for_line("took over");
  EXPECT_EQ(client{app.port()}.send_request(make_get("/readyz")).status, 200);
}

TEST(ProxyLifecycle, AppliesEachReadinessChangeBeforeNextRequest) {
  const proxy_fixture proxy;
  client downstream{proxy.port};
  for (int iteration = 0; iteration < 10; ++iteration) {
    EXPECT_EQ(downstream.send_request(make_get("/readyz")).status, 200);
    proxy.frontend->set_readiness_error("the app exited");
    EXPECT_EQ(downstream.send_request(make_get("/readyz")).status, 503);
    proxy.frontend->set_readiness_error("");
  }
  EXPECT_EQ(proxy.log->count(R"("message":"ready")"), 1);
}

TEST(ProxyLifecycle, ReportsReadinessOfReadyPath) {
  const proxied_service app{{"--ready-path=/healthz"}};
  wait_for_readiness_status(app, 200);
  std::ofstream{app.get_path("journal.unhealthy")} << "yes";
  wait_for_readiness_status(app, 503);
  EXPECT_THAT(app.supervisor.get_output().wait_for_line("check failing"), HasSubstr("returned status 500"));
  // The time before the app was first ready is not logged as a failure and a recovery.
  EXPECT_EQ(app.supervisor.get_output().count("check passing"), 0);
  process restart = app.restart();
  app.wait_for_line("not ready yet: the ready path returned status 500");
  EXPECT_EQ(app.get_serving_pid(), app.get_generation_pid(1));
  std::filesystem::remove(app.get_path("journal.unhealthy"));
  EXPECT_EQ(restart.wait(), 0);
  wait_for_readiness_status(app, 200);
}

TEST(ProxyLifecycle, Treats404AtExplicitReadyPathAsNotReady) {
  const proxied_service app{{"--ready-path=/typo"}};
  app.wait_for_line("not ready yet: the ready path returned status 404");
  EXPECT_EQ(app.supervisor.get_output().count("took over"), 0);
}

TEST(ProxyLifecycle, ReplacesFrozenApp) {
  const proxied_service app{{"--stuck-loop-ms=2s", "--grace-ms=500"}};
  EXPECT_EQ(client{app.port()}.send_request(make_get("/spin")).status, 502);
  EXPECT_GE(app.supervisor.get_output().count("no heartbeat"), 1);
  EXPECT_NE(app.get_serving_pid(), app.get_generation_pid(1));
}

TEST(ProxyLifecycle, ExitsWithExitCodeOfApp) {
  proxied_service app{{}, "trap 'exit 7' TERM; (" + node_app_script + ") & wait; wait"};
  EXPECT_EQ(client{app.port()}.send_request(make_get("/pid")).status, 200);
  EXPECT_EQ(app.stop(), 7);
}

TEST(ProxyLifecycle, WarnsWhenAppListensOnEveryAddress) {
  const proxied_service app;
  EXPECT_EQ(app.get_serving_pid(), app.get_generation_pid(1));
  EXPECT_EQ(app.supervisor.get_output().count("every address"), 0);
  app.deploy("HOST=0.0.0.0 " + node_app_script);
  EXPECT_EQ(app.restart().wait(), 0);
  app.wait_for_line("listens on every address");
}

TEST(ProxyLifecycle, LetsRetiringAppExceedGracePeriod) {
  const proxied_service app{{"--grace-ms=100"}};
  client pending = send_pending_request(app);
  EXPECT_EQ(app.restart().wait(), 0);
  EXPECT_EQ(app.restart().wait(), 0);
  app.wait_for_line("generation 2 ");
  std::this_thread::sleep_for(300ms);  // No event marks the end of GRACE_MS, which must have no effect here.
  app.complete_pending_requests(1);
  EXPECT_EQ(pending.read_response().body, "released");
}

TEST(ProxyLifecycle, CutsAndCountsRequestThatExceedsRetireTimeout) {
  proxied_service app{{"--retire-timeout=1s", "--admin-port=0"}};
  client pending = send_pending_request(app);
  process restart = app.restart("--wait");
  EXPECT_EQ(pending.read_response().status, 502);
  EXPECT_EQ(restart.wait(), 1);
  EXPECT_THAT(restart.read_all_output(), HasSubstr("generation 2 took over, but generation 1"));
  EXPECT_THAT(client{app.admin_port()}.send_request(make_get("/metrics")).body,
              ::testing::ContainsRegex("\nlastcall_work_cut_total [12]\n"));
  pending.close();
  EXPECT_EQ(app.stop(), 0);
  EXPECT_THAT(app.supervisor.get_output().wait_for_line("supervisor stopped"), HasSubstr("cut_in_restarts"));
}

TEST(ProxyLifecycle, FailsStopThatCutsRequestOnRetiringApp) {
  proxied_service app{{"--grace-ms=1s"}};
  client pending = send_pending_request(app);
  EXPECT_EQ(app.restart().wait(), 0);
  EXPECT_NE(app.stop(), 0);
  EXPECT_GE(pending.read_response().status, 500);
  EXPECT_THAT(app.supervisor.get_output().wait_for_line(R"("stopped")"), HasSubstr(R"("cut")"));
}

TEST(ProxyLifecycle, ExitsWithoutWaitingForProbeOfFrozenApp) {
  proxied_service app{{"--grace-ms=200", "--ready-interval=10ms"}};
  ::kill(app.get_serving_pid(), SIGSTOP);
  std::this_thread::sleep_for(50ms);  // A probe, whose timeout is 5 s, is now in flight.
  const time_point start = clock::now();
  EXPECT_EQ(app.stop(), 137);
  EXPECT_LT(clock::now() - start, 4s);
}

}  // namespace
}  // namespace lastcall::testing
