// Tests how the proxy divides requests between workers, canaries and standbys, and what it counts for each.

#include <poll.h>

#include <algorithm>
#include <cstddef>
#include <deque>
#include <format>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "proxy/gateway/session_table.hpp"
#include "proxy/stream_helpers.hpp"
#include "support/process.hpp"

namespace lastcall::testing {
namespace {

constexpr std::string_view closing_response = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n";

/// A proxy in front of four scripted workers. Each request reaches its worker on a new connection.
class worker_fixture : public proxy_fixture {
 public:
  struct assignment {
    std::size_t worker_index;
    forwarded_request request;
  };

  explicit worker_fixture(const proxy::proxy_settings& proxy_options = {}, settings options = {})
      : proxy_fixture{proxy_options, std::move(options)} {
    for (std::size_t index = 0; index < 4; ++index) workers.emplace_back(1, index);
    set_routes({.serving = get_routes({0, 1, 2, 3})});
  }

  [[nodiscard]] std::vector<proxy::backend_route> get_routes(const std::vector<std::size_t>& indexes) const {
    std::vector<proxy::backend_route> routes;
    routes.reserve(indexes.size());
    for (const std::size_t index : indexes) routes.push_back({.target = workers[index].target});
    return routes;
  }

  /// Sends `request_bytes` on a new connection, and returns when a worker has read their head.
  [[nodiscard]] assignment begin_request(std::string_view request_bytes) const {
    client downstream{port};
    downstream.send(request_bytes);
    std::vector<pollfd> entries;
    entries.reserve(workers.size());
    for (const scripted_app& worker : workers) entries.push_back({.fd = worker.listener.get(), .events = POLLIN});
    wait_for_any_socket_event(entries);
    const auto index = static_cast<std::size_t>(std::ranges::find(entries, POLLIN, &pollfd::revents) - entries.begin());
    app_connection upstream = workers.at(index).accept();
    std::string head = upstream.read_section();
    return {index, {.downstream = std::move(downstream), .upstream = std::move(upstream), .head = std::move(head)}};
  }

  /// Returns the index of the worker that received `request_bytes`, and the response that the client received.
  [[nodiscard]] std::pair<std::size_t, http_response> complete_request(
      std::string_view request_bytes, std::string_view response_bytes = closing_response) const {
    auto [index, forwarded] = begin_request(request_bytes);
    forwarded.upstream.send(response_bytes);
    return {index, forwarded.downstream.read_response()};
  }

  [[nodiscard]] std::size_t find_worker(std::string_view headers = "", std::string_view target = "/") const {
    return complete_request(make_get(target, headers)).first;
  }

  /// Returns the worker of each of `count` clients behind a load balancer.
  [[nodiscard]] std::vector<std::size_t> map_clients(int count) const {
    std::vector<std::size_t> indexes;
    indexes.reserve(static_cast<std::size_t>(count));
    for (int host = 0; host < count; ++host) {
      indexes.push_back(find_worker(std::format("X-Forwarded-For: 192.0.2.{}\r\n", host)));
    }
    return indexes;
  }

  std::deque<scripted_app> workers;
};

TEST(ProxyBalancing, SelectsWorkerWithFewestActiveRequestsAcrossEventLoops) {
  const worker_fixture proxy{{}, {.threads = 3}};
  std::vector<worker_fixture::assignment> pending;
  std::set<std::size_t> idle_indexes{0, 1, 2, 3};
  for (int count = 0; count < 3; ++count) {
    pending.push_back(proxy.begin_request(make_get("/")));
    EXPECT_EQ(idle_indexes.erase(pending.back().worker_index), 1);
  }
  for (int count = 0; count < 6; ++count) EXPECT_EQ(proxy.find_worker(), *idle_indexes.begin());
}

TEST(ProxyBalancing, RotatesBetweenIdleWorkers) {
  const worker_fixture proxy;
  std::multiset<std::size_t> indexes;
  while (indexes.size() < 8) indexes.insert(proxy.find_worker());
  EXPECT_THAT(indexes, ::testing::ElementsAre(0, 0, 1, 1, 2, 2, 3, 3));
}

TEST(ProxyBalancing, MovesUnsentRequestFromWorkerThatRefusesConnections) {
  const worker_fixture proxy{{.sticky = true}};
  const auto dead_worker = std::make_shared<proxy::backend>(1, os::address::parse("127.0.0.1", reserve_port()).value());
  proxy.set_routes({.serving = {{.target = dead_worker}, {.target = proxy.workers[1].target}}});
  const auto [index, reply] = proxy.complete_request(make_get("/", "Cookie: lastcall_worker=0\r\n"));
  EXPECT_EQ(index, 1);
  EXPECT_EQ(reply.status, 200);
  EXPECT_GE(dead_worker->get_request_count(), 1);
  EXPECT_EQ(dead_worker->get_active_count(), 0);
}

TEST(ProxyBalancing, SendsCanaryItsShare) {
  const worker_fixture proxy;
  for (const int percent : {0, 20, 100}) {
    proxy.set_routes({.serving = proxy.get_routes({0, 1}),
                      .canary = proxy.get_routes({2, 3}),
                      .canary_percent = static_cast<double>(percent)});
    int canary_count = 0;
    for (int count = 0; count < 25; ++count) canary_count += proxy.find_worker() >= 2 ? 1 : 0;
    EXPECT_NEAR(canary_count, percent / 4.0, percent == 20 ? 1 : 0);
  }
}

TEST(ProxyBalancing, KeepsStreamsOnStandbyAndSwitchesBack) {
  const worker_fixture proxy;
  proxy.route_to(proxy.app.target);
  auto stream = open_event_stream(proxy, make_get("/"), "id: 1\n\n");
  proxy.set_routes({.serving = proxy.get_routes({0}), .standby = {{.target = proxy.app.target}}});
  EXPECT_EQ(proxy.find_worker(), 0);
  proxy.set_routes({.serving = {{.target = proxy.app.target}}, .standby = proxy.get_routes({0})});
  EXPECT_THAT(proxy.forward_request(make_get("/again")).head, ::testing::StartsWith("GET /again"));
  stream.upstream.send(make_chunk("id: 2\n\n"));
  EXPECT_EQ(stream.downstream.read_chunk(), "id: 2\n\n");
}

TEST(ProxyBalancing, CountsAppErrorsAndOwnBadGatewayResponses) {
  const worker_fixture proxy;
  proxy.set_routes({.serving = proxy.get_routes({0})});
  for (const int status : {200, 404, 500, 504}) {
    const auto bytes = std::format("HTTP/1.1 {} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n", status);
    EXPECT_EQ(proxy.complete_request(make_get("/"), bytes).second.status, status);
  }
  EXPECT_EQ(proxy.complete_request(make_get("/"), "not HTTP\r\n\r\n").second.status, 502);
  const auto pending = proxy.begin_request(make_get("/"));
  const proxy::backend& worker = *proxy.workers[0].target;
  EXPECT_EQ(worker.get_request_count(), 6);
  EXPECT_EQ(worker.get_active_count(), 1);
  EXPECT_EQ(worker.get_response_count(), 4);
  EXPECT_EQ(worker.get_completed_count(), 5);
  EXPECT_EQ(worker.get_error_count(), 3);
}

TEST(ProxySticky, MovesOnlyClientsOfMissingWorkerAndReturnsThemToItsReplacement) {
  worker_fixture proxy{{.sticky = true}};
  const std::vector<std::size_t> original = proxy.map_clients(24);
  EXPECT_EQ(std::set(original.begin(), original.end()).size(), 4);
  proxy.set_routes({.serving = proxy.get_routes({3, 1, 0})});
  const std::vector<std::size_t> degraded = proxy.map_clients(24);
  for (std::size_t host = 0; host < original.size(); ++host)
    EXPECT_EQ(degraded[host] == original[host], original[host] != 2);

  proxy.workers[2].target = std::make_shared<proxy::backend>(2, proxy.workers[2].listener.get_address(), 2);
  proxy.set_routes({.serving = proxy.get_routes({3, 1, 0, 2})});
  EXPECT_EQ(proxy.map_clients(24), original);
  EXPECT_EQ(proxy.find_worker("X-Forwarded-For: 192.0.2.7:4711, 10.0.0.1\r\n"), original[7]);
}

TEST(ProxySticky, IgnoresAddressesThatTrustedProxyDidNotAdd) {
  const worker_fixture proxy{{.sticky = true}, {.trusted_proxies = {"loopback"}}};
  const std::vector<std::size_t> indexes = proxy.map_clients(8);
  EXPECT_GT(std::set(indexes.begin(), indexes.end()).size(), 1);
  for (std::size_t host = 0; host < indexes.size(); ++host) {
    EXPECT_EQ(proxy.find_worker(std::format("X-Forwarded-For: 198.51.100.1, 192.0.2.{}\r\n", host)), indexes[host]);
  }
}

TEST(ProxySticky, FollowsCookieWhenAddressChanges) {
  const worker_fixture proxy{{.sticky = true}};
  const auto [index, first] = proxy.complete_request(make_get("/"));
  EXPECT_EQ(first.get_header("set-cookie"), std::format("lastcall_worker={}; Path=/; HttpOnly; SameSite=Lax", index));
  for (int host = 0; host < 8; ++host) {
    const auto headers = std::format("Cookie: a=1; lastcall_worker={}\r\nX-Forwarded-For: 192.0.2.{}\r\n", index, host);
    const auto [next_index, next] = proxy.complete_request(make_get("/", headers));
    EXPECT_EQ(next_index, index);
    EXPECT_EQ(next.get_header("set-cookie"), "");
  }
  for (const char* value : {"", "-1", "4", "x", "99999999999999999999999"}) {
    EXPECT_EQ(proxy.find_worker(std::format("Cookie: lastcall_worker={}\r\n", value)), index);
  }
}

TEST(ProxySticky, SetsNoCookieOnResponseForSharedCaches) {
  const worker_fixture proxy{{.sticky = true}};
  const auto result =
      proxy.complete_request(make_get("/"), "HTTP/1.1 204 X\r\nCache-Control: max-age=9, public\r\n\r\n");
  EXPECT_EQ(result.second.get_header("set-cookie"), "");
}

TEST(ProxySticky, SpreadsEngineIoSessionsOfOneAddressAndFollowsTheirIds) {
  const worker_fixture proxy{{.sticky = true}};
  for (std::size_t expected_index = 0; expected_index < 4; ++expected_index) {
    auto [index, handshake] =
        proxy.begin_request(make_get("/io/?EIO=4&transport=polling", "Accept-Encoding: gzip\r\n"));
    EXPECT_EQ(index, expected_index);
    EXPECT_FALSE(handshake.head.contains("Accept-Encoding"));
    handshake.upstream.send("HTTP/1.1 200 OK\r\nConnection: close\r\nTransfer-Encoding: chunked\r\n\r\n");
    proxy.synchronize();
    const std::string body = std::format(R"(0{{"sid":"id-{}","upgrades":[]}})", index);
    handshake.upstream.send(make_chunk(body) + make_chunk(""));
    EXPECT_EQ(handshake.downstream.read_response().body, body);
  }
  for (const std::size_t index : {2U, 0U, 3U, 1U}) {
    EXPECT_EQ(proxy.find_worker("", std::format("/io/?EIO=4&transport=polling&t=%&sid=id-{}", index)), index);
  }
}

TEST(ProxySticky, KeepsEachClientOnOneSideOfCanary) {
  const worker_fixture proxy{{.sticky = true}};
  proxy.set_routes({.serving = proxy.get_routes({0}), .canary = proxy.get_routes({1}), .canary_percent = 50});
  const std::vector<std::size_t> indexes = proxy.map_clients(16);
  EXPECT_EQ(std::set(indexes.begin(), indexes.end()).size(), 2);
  EXPECT_EQ(proxy.map_clients(16), indexes);
}

TEST(SessionTable, RemovesOnlyUnusedSessions) {
  const scripted_app app;
  proxy::session_table sessions;
  const time_point start = clock::now();
  for (const char* id : {"used", "unused"}) sessions.add_session(id, app.target, start);
  for (duration elapsed = 4min; elapsed < 30min; elapsed += 4min) {
    EXPECT_EQ(sessions.find_backend("used", start + elapsed).lock(), app.target);
  }
  EXPECT_TRUE(sessions.find_backend("unused", start + 30min).expired());
}

}  // namespace
}  // namespace lastcall::testing
