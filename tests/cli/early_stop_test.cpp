// Tests a stop that begins before the supervisor has received READY=1, whether or not the program already serves.

#include "support/supervised_service.hpp"

namespace lastcall::testing {
namespace {

struct EarlyStop : ::testing::Test {
  const std::uint16_t port = reserve_port();
  const std::string port_flag = std::format("--port={}", port);
};

TEST_F(EarlyStop, DrainsProgramThatAlreadyServes) {
  supervised_service service{{port_flag, "--lame-duck-ms=60s", "--grace-ms=100s"},
                             "unset NOTIFY_SOCKET\n" + make_demo_script()};
  service.wait_for_line("ready");
  EXPECT_EQ(client{port}.send_request(make_get("/readyz")).status, 200);
  service.supervisor.send_signal(SIGTERM);
  service.wait_for_line(R"("cause":"SIGTERM")");
  EXPECT_EQ(client{port}.send_request(make_get("/readyz")).status, 503);
  EXPECT_EQ(client{port}.send_request(make_get("/plaintext")).status, 200);
  service.supervisor.send_signal(SIGINT);
  EXPECT_EQ(service.supervisor.wait(), 0);
}

TEST_F(EarlyStop, SkipsLameDuckOnInterrupt) {
  supervised_service service{{port_flag, "--lame-duck-ms=60s", "--grace-ms=100s"},
                             "unset NOTIFY_SOCKET\n" + make_demo_script()};
  service.wait_for_line("ready");
  service.supervisor.send_signal(SIGINT);
  EXPECT_EQ(service.supervisor.wait(), 0);
}

TEST_F(EarlyStop, ServesLameDuckWhenCheckNeverPassed) {
  const supervised_service service{{port_flag, "--lame-duck-ms=60s", "--grace-ms=100s"},
                                   std::format("exec '{}' --fault check", get_program_path("lastcall-faulty-service"))};
  service.wait_for_line(R"("ready")");
  service.supervisor.send_signal(SIGTERM);
  EXPECT_EQ(client{port}.send_request(make_get("/readyz")).status, 503);
}

TEST_F(EarlyStop, RejectsQueuedClientsWhileResourcesOpen) {
  supervised_service service{{port_flag},
                             std::format("exec '{}' --fault slow-open", get_program_path("lastcall-faulty-service"))};
  service.wait_for_line("listening");
  client waiting{port};
  waiting.send(make_get("/throw"));
  service.supervisor.send_signal(SIGTERM);
  EXPECT_EQ(waiting.read_response().status, 503);
  waiting.close();
  EXPECT_EQ(service.supervisor.wait(), 0);
}

TEST_F(EarlyStop, CountsClientsLeftInAcceptQueue) {
  supervised_service service{{port_flag}, "echo waiting; exec sleep 600"};
  service.wait_for_line("waiting");
  const client waiting{port};
  EXPECT_EQ(service.stop(), 1);
  EXPECT_THAT(service.supervisor.read_all_output(), HasSubstr(R"(was serving","count":1)"));
}

TEST_F(EarlyStop, ReleasesListenerOnLateReadyNotification) {
  const supervised_service service{{port_flag, "--grace-ms=100s"}, R"(exec python3 -u -c '
import os, signal, socket
signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGTERM})
print("waiting")
signal.sigwait({signal.SIGTERM})
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", "\0" + os.environ["NOTIFY_SOCKET"][1:])
os.close(3)
signal.pause()')"};
  service.wait_for_line("waiting");
  service.supervisor.send_signal(SIGTERM);
  wait_until([&] { return is_connection_refused(port); });
  EXPECT_FALSE(process_status{service.get_generation_pid(1)}.is_dead());
}

TEST_F(EarlyStop, CountsClientLeftInUnixSocketQueue) {
  const temporary_directory root;
  supervised_service service{{"--host", root / "http"}, "echo waiting; exec sleep 600"};
  service.wait_for_line("waiting");
  const client waiting{0, root / "http"};
  EXPECT_EQ(service.stop(), 1);
  EXPECT_THAT(service.supervisor.read_all_output(), HasSubstr(R"("never_accepted":1)"));
}

}  // namespace
}  // namespace lastcall::testing
