// Tests that a body with no length is aborted if its FIN comes from a crash, and is complete otherwise.

#include <sys/wait.h>

#include <array>
#include <csignal>
#include <format>
#include <string>

#include "os/net/peer_socket.hpp"
#include "proxy/proxy_fixture.hpp"
#include "support/process.hpp"

namespace lastcall::testing {
namespace {

/// Relays the start of a body that ends with the connection.
forwarded_request begin_unframed_body(const proxy_fixture& proxy) {
  auto forwarded = proxy.forward_request(make_get("/"));
  forwarded.upstream.send("HTTP/1.0 200 OK\r\n\r\npart");
  EXPECT_EQ(forwarded.downstream.read_head().status, 200);
  EXPECT_EQ(forwarded.downstream.read_chunk(), "part");
  return forwarded;
}

/// A shell that stands for a master process. It has one child, which runs `child_script`, and which it reaps.
class master_process : public process {
 public:
  explicit master_process(const std::string& child_script)
      : process{{"bash", "-c", "(" + child_script + "); echo reaped; exec sleep 600"}} {
    get_output().wait_for_line("started");
  }

  void terminate_child(int signal_number) const {
    ::kill(std::stoi(read_file(std::format("/proc/{0}/task/{0}/children", get_pid()))), signal_number);
    get_output().wait_for_line("reaped");
  }
};

/// A worker that runs no other program. It suspends itself, so that it does not exit.
constexpr const char* forked_worker_script = "echo started; while :; do kill -STOP $BASHPID; done";

TEST(ProxyCrash, AbortsBodyWhenServerIsKilled) {
  const proxy_fixture proxy;
  const process server{{"node", "-e",
                        "const server = net.createServer((socket) => socket.once('data', () => "
                        "socket.write('HTTP/1.0 200 OK\\r\\n\\r\\npart')));"
                        "server.listen(0, '127.0.0.1', () => console.log(server.address().port + ' is the port'));"}};
  const auto port = static_cast<std::uint16_t>(std::stoi(server.get_output().wait_for_line("is the port")));
  const auto target = std::make_shared<proxy::backend>(2, os::address::parse("127.0.0.1", port).value());
  target->watch_processes(std::array{server.get_pid()});
  proxy.route_to(target);

  client downstream{proxy.port};
  downstream.send(make_get("/"));
  EXPECT_EQ(downstream.read_head().status, 200);
  EXPECT_EQ(downstream.read_chunk(), "part");
  server.send_signal(SIGKILL);
  EXPECT_THROW(downstream.read_chunk(), connection_closed_error);
  proxy.log->wait_for_line("the process crashed within a body that has no length");
  EXPECT_EQ(target->get_error_count(), 1);
}

TEST(ProxyCrash, AbortsBodyWhenForkedWorkerWasKilledAndReaped) {
  const proxy_fixture proxy;
  const master_process master{forked_worker_script};
  proxy.app.target->watch_processes(std::array{master.get_pid()});
  auto aborted = begin_unframed_body(proxy);
  master.terminate_child(SIGKILL);
  aborted.upstream.close();
  EXPECT_THROW(aborted.downstream.read_chunk(), connection_closed_error);

  auto later = begin_unframed_body(proxy);
  later.upstream.close();
  EXPECT_EQ(later.downstream.read_chunk(), "");
}

TEST(ProxyCrash, EndsBodyWhenHelperProgramIsKilled) {
  const proxy_fixture proxy;
  const master_process master{"exec bash -c 'echo started; exec sleep 600'"};
  proxy.app.target->watch_processes(std::array{master.get_pid()});
  auto forwarded = begin_unframed_body(proxy);
  master.terminate_child(SIGKILL);
  forwarded.upstream.close();
  EXPECT_EQ(forwarded.downstream.read_chunk(), "");
}

TEST(CrashDetector, IgnoresCrashOfProcessThatDoesNotHoldConnection) {
  const scripted_app app;
  const client connection{app.listener.get_address().port()};
  EXPECT_EQ(os::find_peer_inode(connection.get_socket(), app.listener.get_address()).value_or(0), 0);
  const app_connection accepted = app.accept();
  const auto inode = os::find_peer_inode(connection.get_socket(), app.listener.get_address());
  if (!inode) GTEST_SKIP() << "the kernel has no socket diagnostics";

  const master_process master{forked_worker_script};
  proxy::crash_detector detector;
  detector.watch_processes(std::array{::getpid(), master.get_pid()});
  const time_point sent_at = clock::now();
  const auto owner = detector.find_socket_owner(*inode);
  master.terminate_child(SIGKILL);
  EXPECT_FALSE(detector.has_crashed({.sent_at = sent_at, .owner = owner}));
  EXPECT_TRUE(detector.has_crashed({.sent_at = sent_at}));
}

TEST(CrashDetector, DoesNotTakeMasterForOwnerAfterItsOnlyWorkerHasCrashed) {
  const master_process master{forked_worker_script};
  proxy::crash_detector detector;
  detector.watch_processes(std::array{master.get_pid()});
  const time_point sent_at = clock::now();
  master.terminate_child(SIGKILL);
  EXPECT_TRUE(detector.has_crashed({.sent_at = sent_at, .owner = detector.find_socket_owner(1)}));
}

TEST(CrashDetector, DistinguishesExitCodeZeroFromOthers) {
  for (const int exit_code : {0, 3}) {
    // The server stays a zombie, because the test does not reap it.
    const process server{{"node", "-e",
                          std::format("process.on('SIGUSR2', () => process.exit({}));"
                                      "setInterval(() => {{}}, 1e6); console.log('started');",
                                      exit_code)}};
    server.get_output().wait_for_line("started");
    proxy::crash_detector detector;
    detector.watch_processes(std::array{server.get_pid()});
    const time_point sent_at = clock::now();
    server.send_signal(SIGUSR2);
    siginfo_t status{};
    ASSERT_EQ(::waitid(P_PID, static_cast<id_t>(server.get_pid()), &status, WEXITED | WNOWAIT), 0);
    EXPECT_EQ(detector.has_crashed({.sent_at = sent_at}), exit_code != 0);
  }
}

}  // namespace
}  // namespace lastcall::testing
