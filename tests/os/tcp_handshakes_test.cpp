#include "os/net/tcp_handshakes.hpp"

#include <netinet/tcp.h>
#include <poll.h>

#include <gtest/gtest.h>

#include "os/net/listener.hpp"
#include "os/net/socket.hpp"

namespace lastcall::os {
namespace {

TEST(TcpHandshakes, ReportsOnlyAPendingHandshakeOfThatPort) {
  for (const char* host : {"127.0.0.1", "*"}) {
    const listener server{address::parse(host, 0).value()};
    const listener other{address::parse(host, 0).value()};
    const std::uint16_t port = server.get_address().port();
    EXPECT_EQ(has_pending_handshakes(port), false);

    // The kernel then ignores the client's ACK until data follows, as if that ACK were still in transit.
    ASSERT_TRUE(set_option(server.get(), IPPROTO_TCP, TCP_DEFER_ACCEPT, 60));
    const address target = address::parse("127.0.0.1", port).value();
    const descriptor client{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
    ASSERT_EQ(::connect(client.get(), target.data(), target.size()), 0);
    EXPECT_EQ(has_pending_handshakes(port), true);
    EXPECT_EQ(has_pending_handshakes(other.get_address().port()), false);

    ASSERT_EQ(::send(client.get(), "x", 1, 0), 1);
    pollfd acceptable{.fd = server.get(), .events = POLLIN};
    ASSERT_EQ(::poll(&acceptable, 1, 20'000), 1);
    EXPECT_EQ(has_pending_handshakes(port), false);
  }
}

}  // namespace
}  // namespace lastcall::os
