// Accepting connections: address families, the distribution over event loops, and `max_connections`.

#include <cstddef>
#include <filesystem>
#include <functional>
#include <map>
#include <string>
#include <thread>
#include <vector>

#include "server/helpers.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(Acceptor, ServesIpv6AndUnixSocketsAndReportsPeerAddress) {
  const auto get_peer = [](const std::string& listen_host, const std::string& connect_host) {
    test_service app{{.host = listen_host}};
    app.get("/peer", blocking([](request& incoming) { return text(incoming.peer()); }));
    app.start();
    const std::string peer = client{app.port(), connect_host}.send_request(make_get("/peer")).body;
    EXPECT_EQ(app.stop().exit_code(), 0) << listen_host;
    return peer;
  };
  EXPECT_EQ(get_peer("::1", "::1"), "::1");
  EXPECT_EQ(get_peer("*", "127.0.0.1"), "127.0.0.1");
  const temporary_directory directory;
  const std::string socket_path = directory / "app.sock";
  EXPECT_EQ(get_peer(socket_path, socket_path), "");
  EXPECT_FALSE(std::filesystem::exists(socket_path));
}

TEST(Acceptor, DistributesConnectionsEvenlyOverEventLoops) {
  test_service app{{.threads = 4}};
  app.get("/thread", [](request&) { return json(std::hash<std::thread::id>{}(std::this_thread::get_id())); });
  app.start();
  std::vector<client> connections;
  std::map<std::string, int> connection_counts;
  while (connections.size() < 20) {
    ++connection_counts[connections.emplace_back(app.connect()).send_request(make_get("/thread")).body];
  }
  EXPECT_EQ(connection_counts.size(), 4);
  for (const auto& [thread_id, connection_count] : connection_counts) EXPECT_EQ(connection_count, 5) << thread_id;
}

TEST(ConnectionLimit, QueuesClientUntilIdleConnectionCanBeClosed) {
  gate handler_gate;
  test_service app{{.limits = {.max_connections = 1, .idle_grace = 10ms}}};
  app.add_basic_routes();
  app.add_gated_route("/gated", handler_gate);
  app.start();
  client first = app.connect();
  first.send(make_get("/gated"));
  handler_gate.wait_for_arrivals();
  client second = app.connect();
  second.send(make_get("/hello"));
  app.get_log().wait_for_line("out of connections");
  EXPECT_FALSE(second.has_input());

  handler_gate.open();
  EXPECT_EQ(first.read_response().body, "passed");
  EXPECT_EQ(second.read_response().body, "hello");
  EXPECT_TRUE(first.read_clean_eof());
}

TEST(ConnectionLimit, EvictsStalledClientForQueuedClient) {
  test_service app{{.limits = {.max_connections = 2, .header_timeout = 1h, .body_timeout = 1h}}};
  app.add_basic_routes();
  app.start();
  // Each client sends at once after connecting, because a connection that stays idle for 500 ms could be closed.
  client stalled_in_head = app.connect();
  stalled_in_head.send("GET /hel");
  client stalled_in_body = app.connect();
  stalled_in_body.send(incomplete_post);
  EXPECT_EQ(app.send_request(make_get("/hello")).body, "hello");
  EXPECT_EQ(stalled_in_head.read_response().status, 408);
}

TEST(ConnectionLimit, BoundsHandlersWhoseClientsHaveDisconnected) {
  gate handler_gate;
  test_service app{{.limits = {.max_connections = 2}}};
  app.add_basic_routes();
  app.add_gated_route("/gated", handler_gate);
  app.start();
  for (std::size_t handler_count = 1; handler_count <= 2; ++handler_count) {
    client connection = app.connect();
    connection.send(make_get("/gated"));
    handler_gate.wait_for_arrivals(handler_count);
    connection.reset();
  }
  wait_until([&] { return app.send_request(make_get("/hello")).status == 503; });
  handler_gate.open();
  wait_until([&] { return app.send_request(make_get("/hello")).status == 200; });
}

}  // namespace
}  // namespace lastcall::testing
