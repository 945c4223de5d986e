// Tests that `lastcall run` moves connections from each process to its successor.

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <format>
#include <set>
#include <sstream>
#include <string>

#include "support/certificates.hpp"
#include "support/supervised_service.hpp"

namespace lastcall::testing {
namespace {

/// Returns the pid of the process that serves `connection`, and expects the connection to stay open.
pid_t request_pid_on_open_connection(client& connection) {
  const http_response result = connection.send_request(make_get("/pid"));
  EXPECT_FALSE(result.has_connection_close());
  return std::stoi(result.body);
}

/// Returns the inodes of the files in the epoll sets of the process `pid`, in the format of proc_pid_fdinfo(5).
std::set<std::string> list_watched_inodes(pid_t pid) {
  std::set<std::string> inodes;
  for (const auto& entry : std::filesystem::directory_iterator{std::format("/proc/{}/fdinfo", pid)}) {
    std::istringstream words{read_file(entry.path())};
    for (std::string word; words >> word;) {
      // The descriptor's own inode has whitespace after the colon.
      if (word.starts_with("ino:") && word != "ino:") inodes.insert(word);
    }
  }
  return inodes;
}

TEST(ConnectionHandoff, KeepsConnectionAcrossRestarts) {
  supervised_service service;
  client connection{service.port()};
  for (std::size_t number = 1; number <= 3; ++number) {
    EXPECT_EQ(request_pid_on_open_connection(connection), service.get_generation_pid(number));
    ASSERT_EQ(service.restart("--wait").wait(), 0);
  }
  connection.close();
  EXPECT_EQ(service.stop(), 0);
}

TEST(ConnectionHandoff, SkipsSuccessorThatHasBeenReplaced) {
  const supervised_service service;
  client connection{service.port()};
  EXPECT_EQ(
      connection.send_request("POST /echo HTTP/1.1\r\nHost: test\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n")
          .status,
      100);
  ASSERT_EQ(service.restart().wait(), 0);
  const pid_t first_pid = service.get_generation_pid(1);
  const std::set<std::string> previous_inodes = list_watched_inodes(first_pid);
  ASSERT_EQ(service.restart("--wait").wait(), 0);
  // The restart does not wait until generation 1 watches its channel to generation 3. Until then, it may be draining.
  wait_until([&] { return !std::ranges::includes(previous_inodes, list_watched_inodes(first_pid)); });
  EXPECT_EQ(connection.send_request("ok").body, "ok");
  EXPECT_EQ(request_pid_on_open_connection(connection), service.get_generation_pid(3));
}

TEST(ConnectionHandoff, DrainsIfSuccessorLacksTheProtocol) {
  const supervised_service service{{"--idle-grace-ms=1h"}};
  client connection{service.port()};
  EXPECT_EQ(request_pid_on_open_connection(connection), service.get_generation_pid(1));
  service.deploy("unset LASTCALL_RETIRE_TIMEOUT\n" + make_demo_script());
  ASSERT_EQ(service.restart().wait(), 0);
  service.wait_for_line("does not implement the same handoff protocol");
  EXPECT_TRUE(connection.send_request(make_get("/pid")).has_connection_close());
}

TEST(ConnectionHandoff, MovesCleartextListenerAndDrainsTlsListener) {
  const temporary_directory directory;
  const tls_settings tls = make_certificate(directory, "handoff");
  const std::uint16_t http_port = reserve_port();
  supervised_service service{{"--idle-grace-ms=1h", "--tls-cert=" + tls.certificate, "--tls-key=" + tls.key,
                              std::format("--extra-listeners=http://:{}", http_port)}};
  client over_tls{service.port()};
  over_tls.start_tls();
  client over_tcp{http_port};
  EXPECT_EQ(request_pid_on_open_connection(over_tcp), request_pid_on_open_connection(over_tls));
  ASSERT_EQ(service.restart().wait(), 0);
  EXPECT_EQ(request_pid_on_open_connection(over_tcp), service.get_generation_pid(2));
  EXPECT_TRUE(over_tls.send_request(make_get("/pid")).has_connection_close());
  over_tcp.close();
  EXPECT_EQ(service.stop(), 0);
  EXPECT_TRUE(is_connection_refused(http_port));
}

}  // namespace
}  // namespace lastcall::testing
