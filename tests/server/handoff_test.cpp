// The passing of connections to a successor, and the fallback to the ordinary drain.

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include "server/handoff/handoff_protocol.hpp"
#include "server/handoff_fixture.hpp"

namespace lastcall::testing {
namespace {

using Handoff = handoff_fixture;          // NOLINT(readability-identifier-naming)
using HandoffFallback = handoff_fixture;  // NOLINT(readability-identifier-naming)

os::descriptor_message wait_for_handoff_message(const os::descriptor& channel) {
  std::optional<os::descriptor_message> message;
  wait_until([&] {
    message = os::receive_descriptor_message(channel.get(), handoff_protocol::max_message_size,
                                             os::max_descriptors_per_message);
    return message.has_value();
  });
  return std::move(message).value();
}

/// Reads the greeting and the first offer, and does not acknowledge that.
std::vector<transferred_connection> wait_for_handoff_offer(const os::descriptor& channel) {
  EXPECT_TRUE(handoff_protocol::parse_greeting(wait_for_handoff_message(channel).bytes));
  return handoff_protocol::parse_offer(wait_for_handoff_message(channel)).value();
}

TEST_F(Handoff, MovesIdleConnectionsAndExitsWithoutIdleGrace) {
  new_service.get("/peer", [](request& incoming) { return text(incoming.peer()); });
  old_service.start_serving();
  std::vector<client> connections;
  while (connections.size() <= os::max_descriptors_per_message) connections.push_back(old_service.connect());
  connections.push_back(connect_to_old_service());
  old_service.retire_to(new_service);
  EXPECT_EQ(old_service.wait().exit_code(), 0);
  for (client& connection : connections) ASSERT_EQ(request_service_name(connection), "new");
  EXPECT_EQ(connections.back().send_request(make_get("/peer")).body, "127.0.0.1");
}

TEST_F(Handoff, MovesBusyConnectionWithItsPipelinedInput) {
  old_service.add_gated_route("/gated", handler_gate);
  old_service.start_serving();
  client connection = old_service.connect();
  connection.send(make_get("/gated") + make_get("/name") + "GET /na");
  handler_gate.wait_for_arrivals();
  old_service.retire_to(new_service);
  handler_gate.open();
  const http_response last_response = connection.read_response();
  EXPECT_EQ(last_response.body, "passed");
  EXPECT_FALSE(last_response.has_connection_close());
  EXPECT_EQ(connection.read_response().body, "new");
  EXPECT_EQ(old_service.wait().in_total.finished, 1);
  EXPECT_EQ(connection.send_request("me HTTP/1.1\r\nHost: test\r\n\r\n").body, "new");
}

TEST_F(Handoff, CompletesPartlyReadRequestFirst) {
  old_service.start_serving();
  client connection = connect_to_old_service();
  connection.send("GET /na");
  old_service.synchronize();
  old_service.retire_to(new_service);
  EXPECT_EQ(connection.send_request("me HTTP/1.1\r\nHost: test\r\n\r\n").body, "old");
  EXPECT_EQ(request_service_name(connection), "new");
}

TEST_F(Handoff, KeepsAndReportsResponseThatIsNeverAcknowledged) {
  old_service.start_serving();
  client connection = old_service.connect(4096);
  connection.send(make_post("/echo", std::string(30'000, 'x')));
  wait_until([&] { return connection.has_input(); });
  client idle_connection = connect_to_old_service();
  old_service.retire_to(new_service);
  EXPECT_EQ(request_service_name(idle_connection), "new");
  old_service.get_lifecycle().force_stop("test", 4s);
  EXPECT_THAT(format_work_items(old_service.wait().cut), ElementsAre("undelivered answer to POST /echo x1"));
}

TEST_F(Handoff, ServesClientThatSendsBeforeItReads) {
  old_service.add_gated_route("/gated", handler_gate);
  old_service.start_serving();
  client connection = old_service.connect(4096);
  connection.send(make_post("/echo", std::string(30'000, 'x')));
  wait_until([&] { return connection.has_input(); });
  old_service.retire_to(new_service);
  connection.send(make_get("/gated"));
  handler_gate.wait_for_arrivals();
  handler_gate.open();
  EXPECT_EQ(connection.read_response().body.size(), 30'000);
  EXPECT_EQ(connection.read_response().body, "passed");
  wait_until([&] { return request_service_name(connection) == "new"; });
}

TEST_F(Handoff, WithdrawsOfferForLaterSuccessor) {
  old_service.start_serving();
  client connection = connect_to_old_service();
  const os::descriptor first_successor = old_service.connect_to_test();
  const auto offer = wait_for_handoff_offer(first_successor);
  old_service.retire_to(new_service);
  EXPECT_EQ(old_service.wait().exit_code(), 0);
  EXPECT_FALSE(handoff_protocol::send_acknowledgement(first_successor.get(), offer.size()));
  EXPECT_EQ(request_service_name(connection), "new");
}

TEST_F(Handoff, PassesReuseIntervalsOn) {
  reuse_intervals observed;
  observed.record(3s, clock::now());
  new_service.start_serving();
  handoff_channel channel;
  new_service.get_server().receive_connections(std::move(channel.receiving_end));
  ASSERT_TRUE(handoff_protocol::send_greeting(channel.sending_end.get(), {.intervals = observed.get_snapshot()}));
  ASSERT_TRUE(handoff_protocol::send_offer(channel.sending_end.get(), {}));
  wait_until([&] { return handoff_protocol::receive_acknowledgement(channel.sending_end.get()).has_value(); });

  const auto greeting = handoff_protocol::parse_greeting(wait_for_handoff_message(new_service.connect_to_test()).bytes);
  reuse_intervals inherited;
  inherited.merge(greeting.value().intervals);
  EXPECT_EQ(inherited.get_idle_grace(10s, clock::now()), 5500ms);
}

TEST_F(HandoffFallback, DrainsIfSuccessorExitsBeforeAcknowledgement) {
  old_service.start_serving();
  client connection = connect_to_old_service();
  {
    const os::descriptor successor = old_service.connect_to_test();
    old_service.retire();
    EXPECT_EQ(wait_for_handoff_offer(successor).size(), 1);
  }
  EXPECT_EQ(request_service_name(connection), "old close");
  EXPECT_EQ(old_service.wait().exit_code(), 0);
}

TEST_F(HandoffFallback, DrainsIfSuccessorIsFrozen) {
  old_service.start_serving();
  client connection = connect_to_old_service();
  const os::descriptor successor = old_service.connect_to_test();
  old_service.retire();
  const auto offer = wait_for_handoff_offer(successor);
  EXPECT_EQ(request_service_name(connection), "old close");
  EXPECT_FALSE(handoff_protocol::send_acknowledgement(successor.get(), offer.size()));
  EXPECT_TRUE(connection.read_clean_eof());
  EXPECT_EQ(old_service.wait().exit_code(), 0);
}

TEST_F(HandoffFallback, DrainsConnectionsAboveSuccessorLimit) {
  handoff_service small_service{shared_listener, "small", {.limits = {.max_connections = 2}}};
  old_service.start_serving();
  std::vector<client> connections;
  while (connections.size() < 4) connections.push_back(connect_to_old_service());
  old_service.retire_to(small_service);
  std::vector<std::string> names;
  names.reserve(connections.size());
  for (client& connection : connections) names.push_back(request_service_name(connection));
  EXPECT_THAT(names, UnorderedElementsAre("small", "small", "old close", "old close"));
  EXPECT_EQ(old_service.wait().exit_code(), 0);
}

TEST_F(HandoffFallback, DrainsIfSuccessorIsStoppingOrHasAnotherListener) {
  const os::listener other_listener{os::address::parse("127.0.0.1", 0).value()};
  handoff_service unrelated_service{other_listener, "unrelated"};
  old_service.start_serving();
  client first = connect_to_old_service();
  client second = connect_to_old_service();
  old_service.retire_to(unrelated_service);
  EXPECT_EQ(request_service_name(first), "old close");

  new_service.start_serving();
  new_service.retire();
  old_service.connect_to(new_service);
  EXPECT_EQ(request_service_name(second), "old close");
}

TEST_F(HandoffFallback, ClosesChannelForAnotherVersion) {
  new_service.start_serving();
  handoff_channel channel;
  ASSERT_TRUE(handoff_protocol::send_greeting(channel.sending_end.get(), {}));
  std::string greeting = wait_for_handoff_message(channel.receiving_end).bytes;
  ++greeting.front();
  new_service.get_server().receive_connections(std::move(channel.receiving_end));
  ASSERT_TRUE(os::send_descriptor_message(channel.sending_end.get(), greeting, {}));
  EXPECT_EQ(wait_for_handoff_message(channel.sending_end).bytes, "");
}

TEST_F(HandoffFallback, CountsRequestOnOfferedConnectionAtCut) {
  old_service.start_serving();
  client connection = connect_to_old_service();
  const os::descriptor successor = old_service.connect_to_test();
  old_service.retire();
  const auto offer = wait_for_handoff_offer(successor);
  connection.send(make_get("/name"));
  old_service.get_lifecycle().force_stop("test", 4s);
  // The offer can also time out just before the cut, and the request is then served.
  const int status = connection.read_response().status;
  EXPECT_THAT(status, ::testing::AnyOf(200, 503));
  EXPECT_EQ(old_service.wait().exit_code(), status == 200 ? 0 : 1);
}

}  // namespace
}  // namespace lastcall::testing
