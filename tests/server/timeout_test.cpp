// The timeouts of an HTTP/1 connection. Route timeouts are in cancellation_test.cpp.

#include <netinet/tcp.h>

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

#include "os/net/address.hpp"
#include "os/net/socket.hpp"
#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// Sends `prefix` and then one byte per millisecond, and returns the response that ends that.
http_response trickle_until_response(const test_service& app, std::string_view prefix) {
  client slow = app.connect();
  slow.send(prefix);
  wait_until([&] { return slow.send_some("x") == 0 || slow.has_input(); });
  return slow.read_response();
}

TEST(ConnectionTimeout, Responds408ToStalledHeadOrBody) {
  test_service app{{.limits = {.header_timeout = 20ms, .body_timeout = 20ms}}};
  app.add_basic_routes();
  app.start();
  for (const std::string_view prefix : {std::string_view{"GET /hel"}, incomplete_post}) {
    client stalled = app.connect();
    EXPECT_EQ(stalled.send_request(prefix).status, 408) << prefix;
    EXPECT_TRUE(stalled.read_clean_eof()) << prefix;
  }
}

TEST(ConnectionTimeout, DoesNotRestartHeaderTimeoutForTrickledBytes) {
  test_service app{{.limits = {.max_header_bytes = 1'000'000, .header_timeout = 50ms}}};
  app.start();
  EXPECT_EQ(trickle_until_response(app, "GET / HTTP/1.1\r\nX: ").status, 408);
}

TEST(ConnectionTimeout, DoesNotRestartBodyTimeoutForTrickledBytes) {
  test_service app{{.limits = {.body_timeout = 50ms}}};
  app.add_basic_routes();
  app.start();
  // The body is too long to complete while a loaded machine delays the event loop.
  EXPECT_EQ(trickle_until_response(app, "POST /echo HTTP/1.1\r\nHost: t\r\nContent-Length: 100000\r\n\r\n").status,
            408);
}

TEST(ConnectionTimeout, ClosesIdleConnectionWithout408) {
  test_service app{{.limits = {.keep_alive = 50ms, .idle_grace = 20ms}}};
  app.start();
  EXPECT_TRUE(app.connect().read_clean_eof());
}

TEST(ConnectionTimeout, AbortsResponseToNonReadingClientAfterWriteTimeout) {
  constexpr std::size_t body_size = 20'000'000;
  test_service app{{.limits = {.write_timeout = 30ms}}};
  add_large_route(app, body_size);
  app.start();
  client non_reading = app.connect(4096);
  non_reading.send(make_get("/large"));
  wait_until([&] { return non_reading.send_some("\r") == 0; });  // A send fails once the connection has been reset.
  non_reading.read_until_closed();
  EXPECT_LT(non_reading.get_buffered_input().size(), body_size);
}

// While the send buffer has free space, only the kernel can detect that the peer no longer acknowledges data.
TEST(ConnectionTimeout, SetsTcpUserTimeoutToWriteTimeout) {
  test_service app{{.limits = {.write_timeout = 7s}}};
  app.start();
  client connection = app.connect();
  // No other connection is opened, so no socket can close between the checks below.
  EXPECT_EQ(connection.send_request(make_get("/livez")).status, 200);
  int accepted_count = 0;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd"}) {
    const int socket = std::stoi(entry.path().filename());
    if (os::get_tcp_info(socket).tcpi_state == TCP_ESTABLISHED &&
        os::address::from_socket(socket).port() == app.port()) {
      EXPECT_EQ(os::get_option(socket, IPPROTO_TCP, TCP_USER_TIMEOUT), 7000);
      ++accepted_count;
    }
  }
  EXPECT_EQ(accepted_count, 1);
}

}  // namespace
}  // namespace lastcall::testing
