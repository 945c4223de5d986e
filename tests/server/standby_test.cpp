// A standby and its resumption, and the streams that a retiring service keeps.

#include <string>

#include "server/handoff_fixture.hpp"
#include "support/certificates.hpp"
#include "support/http2_client.hpp"
#include "support/process.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

using ServerStandby = handoff_fixture;  // NOLINT(readability-identifier-naming)
using KeptStreams = handoff_fixture;    // NOLINT(readability-identifier-naming)

void add_standby_echo_route(service& app, const route_options& options = {}) {
  app.group("", options).websocket("/ws", [](request&, websocket& socket) -> task<> {
    while (auto message = co_await socket.receive()) socket.send(std::move(*message));
  });
}

std::string exchange_standby_message(client& connection, const std::string& payload) {
  connection.send(make_masked_frame(opcode::text, payload));
  return read_websocket_frame(connection).data;
}

TEST_F(ServerStandby, MovesConnectionBackAndForthAndKeepsStreams) {
  add_standby_echo_route(old_service);
  old_service.start_serving();
  client connection = connect_to_old_service();
  client stream = upgrade_to_websocket(old_service.connect(), "/ws");
  new_service.start_serving();
  const auto switch_traffic = [&](handoff_service& from, handoff_service& to, const std::string& expected_name) {
    to.get_server().resume();
    from.connect_to(to);
    from.get_server().enter_standby();
    wait_until([&] { return request_service_name(connection) == expected_name; });
    client new_connection = to.connect();
    wait_until([&] { return request_service_name(new_connection) == expected_name; });
    EXPECT_EQ(exchange_standby_message(stream, expected_name), expected_name);
  };
  for (int round = 0; round < 2; ++round) {
    switch_traffic(old_service, new_service, "new");
    EXPECT_TRUE(old_service.get_lifecycle().health().ready);
    switch_traffic(new_service, old_service, "old");
  }
}

TEST_F(ServerStandby, SendsGoawayToHttp2Client) {
  old_service.start_serving();
  http2_client connection{old_service.connect()};
  connection.synchronize();
  new_service.start_serving();
  old_service.connect_to(new_service);
  old_service.get_server().enter_standby();
  EXPECT_EQ(connection.read_until_closed(), close_kind::orderly);
  EXPECT_EQ(connection.goaways.size(), 2);
}

TEST_F(ServerStandby, ClosesTlsConnectionAfterNextResponseUntilResumed) {
  const temporary_directory directory;
  handoff_service tls_service{shared_listener, "tls", {.tls = make_certificate(directory, "standby")}};
  tls_service.start_serving();
  client first = tls_service.connect();
  client second = tls_service.connect();
  const os::descriptor successor = tls_service.connect_to_test();
  tls_service.get_server().enter_standby();
  EXPECT_EQ(request_service_name(first), "tls close");
  tls_service.get_server().resume();
  EXPECT_EQ(request_service_name(second), "tls");
}

TEST_F(ServerStandby, ServesPipelinedRequestsInStopAfterResume) {
  old_service.add_gated_route("/gated", handler_gate);
  old_service.start_serving();
  client connection = connect_to_old_service();
  old_service.get_server().enter_standby();
  EXPECT_EQ(connection.send_request(make_get("/name") + make_get("/gated")).body, "old");
  handler_gate.wait_for_arrivals();
  old_service.get_server().resume();
  handler_gate.open();
  EXPECT_FALSE(connection.read_response().has_connection_close());

  old_service.retire();
  ASSERT_FALSE(connection.send_request(make_get("/name") + make_get("/name")).has_connection_close());
  EXPECT_TRUE(connection.read_response().has_connection_close());
}

TEST_F(ServerStandby, ClosesIdleConnectionWithoutSuccessor) {
  handoff_service app{shared_listener, "app", {.limits = {.idle_grace = 10ms}}};
  app.start_serving();
  client connection = app.connect();
  EXPECT_EQ(request_service_name(connection), "app");
  app.get_server().enter_standby();
  EXPECT_TRUE(connection.read_clean_eof());
  app.retire();
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST_F(ServerStandby, CountsResponsesWithoutProbes) {
  old_service.get("/fail", [](request&) { return error(502, "failed"); });
  old_service.add_gated_route("/gated", handler_gate);
  old_service.start_serving();
  client connection = old_service.connect();
  for (const char* target : {"/name", "/fail", "/readyz", "/missing"}) connection.send_request(make_get(target));
  connection.send(make_get("/gated"));
  handler_gate.wait_for_arrivals();
  EXPECT_EQ(old_service.get_server().get_activity(),
            (request_activity{.response_count = 3, .error_count = 1, .active_count = 1}));
  handler_gate.open();
  EXPECT_EQ(connection.read_response().body, "passed");
}

TEST_F(KeptStreams, StayOpenInRetirementUntilClosed) {
  add_standby_echo_route(old_service, {.drain_budget = 1ms});
  old_service.start_serving();
  client connection = connect_to_old_service();
  client stream = upgrade_to_websocket(old_service.connect(), "/ws");
  EXPECT_EQ(exchange_standby_message(stream, "before"), "before");
  old_service.get_server().keep_streams();
  old_service.retire_to(new_service);
  EXPECT_EQ(request_service_name(connection), "new");
  wait_until([&] { return clock::now() > old_service.get_lifecycle().get_phase_start_time(phase::last_call) + 20ms; });
  EXPECT_EQ(exchange_standby_message(stream, "after"), "after");

  old_service.get_server().close_streams();
  EXPECT_EQ(read_websocket_frame(stream).get_close_code(), 1001);
  stream.close();
  EXPECT_EQ(old_service.wait().exit_code(), 0);
}

}  // namespace
}  // namespace lastcall::testing
