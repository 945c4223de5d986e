// Tests the connections to the app: reuse, held requests, descriptor limits and the accounting of cut requests.

#include "proxy/descriptor_plan.hpp"
#include "proxy/proxied_service.hpp"
#include "proxy/proxy_fixture.hpp"
#include "support/http2_client.hpp"

namespace lastcall::testing {
namespace {

/// Makes the kernel drop each SYN to `app`, until the result is destroyed.
client fill_accept_queue(const scripted_app& app) {
  os::check_syscall(::listen(app.listener.get(), 0), "listen");
  return client{app.listener.get_address().port()};
}

TEST(ProxyPool, ClosesIdleConnectionWhenReusePeriodExpires) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_get("/"));
  request.upstream.send("HTTP/1.1 204 No Content\r\nKeep-Alive: timeout=1\r\n\r\n");
  EXPECT_EQ(request.downstream.read_response().status, 204);
  EXPECT_EQ(request.upstream.read_to_end(), "");
  EXPECT_EQ(proxy.app.target->get_request_count(), 1);
  EXPECT_EQ(proxy.app.target->get_response_count(), 1);
}

TEST(ProxyPool, MeasuresReusePeriodFromResponseHead) {
  const proxy_fixture proxy;
  const std::string head = "HTTP/1.1 200 OK\r\nKeep-Alive: timeout=1\r\nTransfer-Encoding: chunked\r\n\r\n";
  auto slow_request = proxy.forward_request(make_get("/"));
  slow_request.upstream.send(head);
  slow_request.downstream.read_head();
  // The expiry of a later connection shows that the reuse period has passed.
  auto later_request = proxy.forward_request(make_get("/"));
  later_request.upstream.send(head + make_chunk(""));
  later_request.upstream.read_to_end();

  slow_request.upstream.send(make_chunk(""));
  EXPECT_EQ(slow_request.downstream.read_chunk(), "");
  slow_request.downstream.send(make_get("/second"));
  EXPECT_THAT(proxy.app.accept().read_section(), HasSubstr("/second"));
}

TEST(ProxyPool, DiscardsConnectionWithBytesAfterResponse) {
  const proxy_fixture proxy;
  auto request = proxy.forward_request(make_get("/"));
  const std::string body(100'000, 'x');
  request.upstream.send("HTTP/1.1 200 OK\r\nContent-Length: 100000\r\n\r\n" + body + std::string{ok_response});
  EXPECT_TRUE(request.downstream.read_response().body == body);
  request.downstream.send(make_get("/second"));
  EXPECT_THAT(proxy.app.accept().read_section(), HasSubstr("/second"));
}

TEST(ProxyPool, AppliesHoldTimeoutToConnecting) {
  const proxy_fixture proxy{{.hold = 100ms}};
  const client queued = fill_accept_queue(proxy.app);
  EXPECT_EQ(client{proxy.port}.send_request(make_post("/", "body")).status, 503);
}

TEST(ProxyPool, MovesConnectingRequestToSuccessor) {
  const proxy_fixture proxy{{.hold = 5min}};
  const client queued = fill_accept_queue(proxy.app);
  client downstream{proxy.port};
  downstream.send(make_post("/", "body"));
  proxy.synchronize();
  proxy.retire_app();
  app_connection upstream = proxy.successor.accept();
  upstream.read_section();
  EXPECT_EQ(upstream.read_bytes(4), "body");
  upstream.send(ok_response);
  EXPECT_EQ(downstream.read_response().body, "ok");
  proxy.log->wait_for_line("released generation 1");
}

TEST(ProxyPool, SendsEventSourceRetryFieldInsteadOfErrorStatus) {
  const proxy_fixture proxy{{.hold = 0ms}};
  const std::string subscribe = make_get("/", "Accept: text/event-stream\r\nCache-Control: no-cache\r\n");
  auto request = proxy.forward_request(subscribe);
  request.upstream.close();
  const http_response after_crash = request.downstream.read_response();
  proxy.route_to(nullptr);
  for (const http_response& received : {after_crash, client{proxy.port}.send_request(subscribe)}) {
    EXPECT_EQ(received.status, 200);
    EXPECT_EQ(received.get_header("content-type"), "text/event-stream");
    EXPECT_THAT(received.body, HasSubstr("retry: "));
  }
  EXPECT_EQ(client{proxy.port}.send_request(make_get("/")).status, 503);
}

TEST(ProxyCuts, CountsCutBeforeStopInMetricButNotInExitCode) {
  const proxy_fixture proxy;
  auto waiting = proxy.forward_request(make_post("/waiting", ""));
  auto streaming = proxy.forward_request(make_get("/streaming"));
  streaming.upstream.send("HTTP/1.0 200 OK\r\n\r\npart");
  streaming.downstream.read_head();
  EXPECT_EQ(streaming.downstream.read_chunk(), "part");
  proxy.retire_app();
  proxy.frontend->cut_requests(proxy.app.target, "the retire timeout", [&] { proxy.log->add("cut is done"); });
  proxy.log->wait_for_line("cut is done");
  EXPECT_EQ(proxy.app.target->get_cut_count(), 2);
  EXPECT_EQ(waiting.downstream.read_response().status, 502);
  EXPECT_THROW(streaming.downstream.read_chunk(), connection_closed_error);
  proxy.log->wait_for_line("the request was cut: the retire timeout", 2);
  proxy.log->wait_for_line("released generation 1");
  EXPECT_THAT(proxy.get_metrics(), HasSubstr("\nlastcall_work_cut_total 2\n"));
  waiting.downstream.close();
  streaming.downstream.close();
  proxy.frontend->request_stop(false);
  EXPECT_EQ(proxy.frontend->wait_for_report().exit_code(), 0);
}

TEST(ProxyCuts, ReportsRequestsOfAppThatDisconnectsDuringStop) {
  const proxy_fixture proxy;
  auto waiting = proxy.forward_request(make_post("/waiting", ""));
  auto streaming = proxy.forward_request(make_post("/streaming", ""));
  streaming.upstream.send("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n" + make_chunk("part"));
  streaming.downstream.read_head();
  proxy.retire_app();
  proxy.frontend->request_stop(false);
  waiting.upstream.close();
  streaming.upstream.close();
  EXPECT_EQ(waiting.downstream.read_response().status, 502);
  const report result = proxy.frontend->wait_for_report();
  EXPECT_EQ(result.exit_code(), 1);
  ASSERT_EQ(result.cut.size(), 1);
  EXPECT_EQ(result.cut.front().count, 2);
  EXPECT_EQ(proxy.app.target->get_cut_count(), 2);
}

TEST(ProxyDescriptors, PlansOneUpstreamSocketPerConnectionWithinLimit) {
  for (const std::size_t spare_count : {200U, 1000U, 500'000U}) {
    for (const std::size_t loop_count : {1U, 3U, 16U}) {
      for (const bool buffers_requests : {false, true}) {
        const auto plan = proxy::plan_descriptors(spare_count, SIZE_MAX, loop_count, buffers_requests);
        const std::size_t upstream_count = plan.upstream_sockets_per_loop * loop_count;
        EXPECT_LE(plan.max_connections + upstream_count + (plan.temporary_files_per_loop * loop_count),
                  spare_count - 50);
        EXPECT_GE(upstream_count, plan.max_connections);
        EXPECT_GE(plan.max_connections, spare_count / 5);
      }
    }
  }
  EXPECT_EQ(proxy::plan_descriptors(1000, 10, 2, false).max_connections, 10);
}

TEST(ProxyDescriptors, HoldsStreamsBeyondLimitAndStillRestarts) {
  const supervised_service app{{"--proxy", "--threads=1", "--grace-ms=5m", "--hold-ms=1m"},
                               node_app_script,
                               {"prlimit", "--nofile=128:128", "--"}};
  constexpr int stream_count = 120;
  http2_client http2_connection{client{app.port()}};
  for (int index = 0; index < stream_count; ++index)
    http2_connection.send(make_headers_frame((2 * index) + 1, "GET", "/wait"));
  http2_connection.synchronize();
  app.wait_for_line("app: waiting", 20);
  app.deploy("NO_WAIT=1 " + node_app_script);
  EXPECT_EQ(app.restart().wait(), 0);
  EXPECT_LT(app.supervisor.get_output().count("app: waiting"), 64);
  ::kill(app.get_generation_pid(1), SIGUSR2);
  for (int index = 0; index < stream_count; ++index)
    EXPECT_EQ(http2_connection.wait_for_response((2 * index) + 1).status, 200);
}

}  // namespace
}  // namespace lastcall::testing
