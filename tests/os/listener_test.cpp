#include "os/net/listener.hpp"

#include <poll.h>

#include <optional>

#include "os/fixtures.hpp"

namespace lastcall::os {
namespace {

address parse_address(std::string_view host, std::uint16_t port = 0) {
  return address::parse(host, port).value();
}

std::expected<descriptor, int> connect_to(const address& local_address) {
  descriptor client{::socket(local_address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0)};
  if (::connect(client.get(), local_address.data(), local_address.size()) < 0) return std::unexpected{errno};
  return client;
}

void wait_for_connection(const listener& server) {
  pollfd waiting{.fd = server.get(), .events = POLLIN};
  ASSERT_EQ(::poll(&waiting, 1, 30'000), 1);
}

void expect_in_use(const address& local_address) {
  EXPECT_THAT([&] { listener{local_address}; },
              testing::ThrowsMessage<std::system_error>("cannot listen on " + local_address.to_text() +
                                                        ": Address already in use"));
}

TEST(Address, ParsesEachForm) {
  for (const auto& [host, text] : {std::pair{"localhost", "127.0.0.1:80"},
                                   {"0.0.0.0", "0.0.0.0:80"},
                                   {"*", "[::]:80"},
                                   {"::1", "[::1]:80"},
                                   {"[::1]", "[::1]:80"},
                                   {"/run/a.sock", "unix:/run/a.sock"},
                                   {"unix:a", "unix:a"}}) {
    EXPECT_EQ(parse_address(host, 80).to_text(), text);
  }
}

TEST(Address, RejectsHostNamesUrlsAndOverlongPaths) {
  for (const char* invalid : {"", "example.test", "1.2.3", "127.0.0.1:80", "tcp://127.0.0.1:80", "unix:", "[::1"})
    EXPECT_FALSE(address::parse(invalid, 0)) << invalid;
  EXPECT_TRUE(address::parse(std::string(107, '/'), 0));
  EXPECT_FALSE(address::parse(std::string(108, '/'), 0));
}

TEST(Address, IdentifiesLocalAddresses) {
  for (const char* host : {"127.9.9.9", "::1", "::ffff:127.0.0.1", "./a"})
    EXPECT_TRUE(parse_address(host).is_local()) << host;
  for (const char* host : {"*", "0.0.0.0", "192.0.2.1"}) EXPECT_FALSE(parse_address(host).is_local()) << host;
}

TEST(Listener, ReportsAddressThatIsInUse) {
  const listener first{parse_address("localhost")};
  EXPECT_NE(first.get_address().port(), 0);
  expect_in_use(first.get_address());
}

TEST(Listener, RefusesNewClientsAndKeepsQueuedOnesWhenFenced) {
  for (const bool tcp : {true, false}) {
    const temporary_directory directory;
    listener server{parse_address(tcp ? "localhost" : (directory.path / "s").string())};
    const auto queued_client = connect_to(server.get_address());
    wait_for_connection(server);
    if (tcp) {
      EXPECT_EQ(server.count_queued_connections(), 1U);
    }
    ASSERT_TRUE(server.fence());
    EXPECT_EQ(connect_to(server.get_address()).error_or(0), tcp ? ECONNREFUSED : ENOENT);

    const accepted_socket accepted = server.accept().value();
    EXPECT_EQ(accepted.peer.to_text(), tcp ? "127.0.0.1" : "");
    EXPECT_EQ(server.accept().error_or(0), EAGAIN);
    char byte = 0;
    EXPECT_EQ(::write(accepted.socket.get(), "x", 1), 1);
    EXPECT_EQ(::read(queued_client.value().get(), &byte, 1), 1);
  }
}

TEST(Listener, ReplacesStaleSocketFileAndRemovesItsOwn) {
  const temporary_directory directory;
  const address local_address = parse_address((directory.path / "s").string());
  ASSERT_EQ(::bind(descriptor{::socket(AF_UNIX, SOCK_STREAM, 0)}.get(), local_address.data(), local_address.size()), 0);
  {
    const listener server{local_address};
    EXPECT_TRUE(connect_to(local_address));
  }
  EXPECT_TRUE(std::filesystem::is_empty(directory.path));
}

TEST(Listener, PreservesLiveSocketRegularFileAndSuccessorSocket) {
  const temporary_directory directory;
  directory.write("file", "data");
  expect_in_use(parse_address((directory.path / "file").string()));
  EXPECT_EQ(std::filesystem::file_size(directory.path / "file"), 4U);

  const address local_address = parse_address((directory.path / "s").string());
  std::optional<listener> first{std::in_place, local_address};
  expect_in_use(local_address);
  std::filesystem::remove(local_address.host());
  const listener successor{local_address};
  first.reset();
  EXPECT_TRUE(connect_to(local_address));
}

}  // namespace
}  // namespace lastcall::os
