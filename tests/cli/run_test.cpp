#include "os/signals/signal_policy.hpp"
#include "support/supervised_service.hpp"

namespace lastcall::testing {
namespace {

/// A shell command that starts an orphaned grandchild and prints its pid.
constexpr std::string_view spawn_grandchild_script = "(sleep 600 & echo $! helper)\n";

std::vector<pid_t> list_children(pid_t parent) {
  std::vector<pid_t> children;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc"}) {
    const auto id = from_text<pid_t>::parse(entry.path().filename().string());
    if (id && process_status{*id}.parent_pid == parent) children.push_back(*id);
  }
  return children;
}

TEST(Run, QueuesConnectionsDuringCrashAndKillsOrphans) {
  supervised_service service{{}, std::string{spawn_grandchild_script} + make_demo_script()};
  const pid_t first = service.get_serving_pid();
  const pid_t grandchild_pid = std::stoi(service.supervisor.get_output().wait_for_line("helper"));
  ::kill(first, SIGKILL);
  service.wait_for_line("generation 1 was killed by SIGKILL");
  const pid_t second = service.get_serving_pid();
  EXPECT_EQ(second, service.get_generation_pid(2));
  wait_until([&] { return process_status{grandchild_pid}.is_dead(); });
}

TEST(Run, ExitsAtCrashLimitAndWritesTerminationLog) {
  const temporary_directory directory;
  std::ofstream{directory / "last"}.flush();
  supervised_service service{{"--crash-limit=3", "--termination-log", directory / "last"}};
  const pid_t first = service.get_serving_pid();
  service.deploy("exit 7");
  ::kill(first, SIGKILL);
  EXPECT_EQ(service.supervisor.wait(), 7);
  const auto has_failure = HasSubstr("stopping after 3 consecutive failures: generation 3 exited with code 7");
  EXPECT_THAT(service.supervisor.read_all_output(), has_failure);
  EXPECT_THAT(read_file(directory / "last"), has_failure);
}

TEST(Run, ExitsImmediatelyWhenFirstStartFails) {
  supervised_service service{{}, make_demo_script("--delay-ms soon")};
  EXPECT_EQ(service.supervisor.wait(), 2);
  EXPECT_THAT(service.supervisor.read_all_output(), HasSubstr("the first start failed"));
  EXPECT_EQ(service.supervisor.get_output().count("\"started\""), 1);
}

TEST(Run, ReportsProgramThatCannotBeExecuted) {
  for (const auto& [program, code, cause] :
       {std::tuple{"no-such-program", 127, "No such file"}, std::tuple{"/dev/null", 126, "Permission denied"}}) {
    process run{{get_program_path("lastcall"), "run", "--port=0", "--", program}};
    EXPECT_EQ(run.wait(), code);
    EXPECT_THAT(run.read_all_output(), HasSubstr(std::format(R"(cannot run \"{}\": {})", program, cause)));
  }
}

TEST(Run, ReplacesProcessWithOneStuckLoop) {
  supervised_service service{{"--stuck-loop-ms=2s", "--grace-ms=500", "--threads=2"}, make_demo_script("--faults")};
  client spin_client{service.port()};
  spin_client.send(make_get("/fault/spin"));
  service.wait_for_line("no heartbeat");
  service.wait_for_line("generation 1 ");
  EXPECT_TRUE(process_status{service.get_generation_pid(1)}.is_dead());
  EXPECT_EQ(client{service.port()}.send_request(make_get("/livez")).status, 200);
}

TEST(Run, ReplacesAndKillsFrozenProcess) {
  supervised_service service{{"--stuck-loop-ms=2s", "--grace-ms=100"}};
  const pid_t frozen = service.get_serving_pid();
  ::kill(frozen, SIGSTOP);
  wait_until([&] { return process_status{frozen}.state == 'T'; });
  EXPECT_NE(service.get_serving_pid(), frozen);
  service.wait_for_line("generation 1 was killed by SIGKILL");
}

TEST(Run, PerformsFullDrainAndForwardsExitCode) {
  supervised_service service{{"--lame-duck-ms=60s", "--grace-ms=100s", "--idle-grace-ms=15s", "--admin-port=0"}};
  const std::uint16_t port = service.port();
  service.supervisor.send_signal(SIGTERM);
  service.wait_for_line(R"("cause":"SIGTERM")");
  EXPECT_EQ(client{port}.send_request(make_get("/readyz")).status, 503);
  EXPECT_EQ(client{port}.send_request(make_post("/jobs?delay=30000", "")).status, 202);

  service.supervisor.send_signal(SIGINT);
  wait_until([&] { return is_connection_refused(port); });
  EXPECT_EQ(client{service.admin_port()}.send_request(make_get("/livez")).status, 200);
  wait_until([&] {
    service.supervisor.send_signal(SIGINT);
    return service.supervisor.has_exited();
  });
  EXPECT_THAT(service.supervisor.wait(), ::testing::AnyOf(1, 137));
  EXPECT_THAT(service.supervisor.read_all_output(), HasSubstr("drain timeout expired: cutting"));
}

TEST(Run, WaitsForProgramWithLongerGrace) {
  supervised_service service{{"--grace-ms=1s"}, make_demo_script("--grace-ms=20s")};
  EXPECT_EQ(client{service.port()}.send_request(make_post("/jobs?delay=2000", "")).status, 202);
  EXPECT_EQ(service.stop(), 0);
  EXPECT_EQ(service.read_journal(), "open\njob\nclosed\n");
}

TEST(Run, ForwardsTerminalInterruptOnce) {
  const std::string program = R"(exec python3 -c '
import os, signal, socket
assert not signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
assert os.environ["LISTEN_PID"] == str(os.getpid())
assert socket.socket(fileno=3).getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM).sendto(b"READY=1", "\0" + os.environ["NOTIFY_SOCKET"][1:])
assert signal.sigwaitinfo({signal.SIGINT}).si_pid == os.getppid()
os._exit(42)')";
  supervised_service service{{}, program};
  service.wait_for_line("took over");
  ::kill(-service.supervisor.get_pid(), SIGINT);  // A terminal signals the whole group.
  EXPECT_EQ(service.supervisor.wait(), 42);
}

TEST(Run, AcceptsNotificationFromOtherProcessOnlyWithMainPid) {
  const supervised_service service;
  const pid_t first = service.get_serving_pid();
  const std::string trigger_path = service.get_path("go");
  service.deploy(std::format(R"('{}' --port=0 &
until [ -e '{}' ]; do sleep 0.01; done
(systemd-notify --ready --pid=$$; true)
wait)",
                             get_program_path("lastcall-demo"), trigger_path));
  process restart = service.restart();
  service.wait_for_line("ignoring READY=1");
  EXPECT_EQ(service.get_serving_pid(), first);
  EXPECT_FALSE(restart.has_exited());
  std::ofstream{trigger_path}.flush();
  EXPECT_EQ(restart.wait(), 0);
}

TEST(Run, LeavesNoProcessWhenSupervisorIsKilled) {
  supervised_service service{{}, std::string{spawn_grandchild_script} + make_demo_script()};
  const pid_t child = service.get_serving_pid();
  const pid_t grandchild_pid = std::stoi(service.supervisor.get_output().wait_for_line("helper"));
  service.supervisor.send_signal(SIGKILL);
  wait_until([&] { return process_status{child}.is_dead() && process_status{grandchild_pid}.is_dead(); });
  EXPECT_EQ(service.supervisor.wait(), -SIGKILL);
}

TEST(Run, ReapsOrphansAndHandlesSignalsAsPidOne) {
  const std::vector<std::string> unshare_command{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"};
  std::vector<std::string> capability_test = unshare_command;
  capability_test.emplace_back("true");
  if (process{capability_test}.wait() != 0) GTEST_SKIP() << "this user may not create a PID namespace";

  supervised_service service{{}, std::string{spawn_grandchild_script} + make_demo_script(), unshare_command};
  const pid_t first = service.get_serving_pid();
  EXPECT_THAT(service.supervisor.get_output().wait_for_line("supervising"), HasSubstr(R"("pid":1})"));
  const pid_t init = list_children(service.supervisor.get_pid()).at(0);
  EXPECT_EQ(list_children(init).size(), 2);

  service.deploy(make_demo_script());
  ::kill(init, SIGHUP);
  service.wait_for_line("generation 1 exited with code 0");
  EXPECT_NE(service.get_serving_pid(), first);
  wait_until([&] { return list_children(init).size() == 1; });  // The count includes zombies.
  ::kill(init, SIGTERM);
  EXPECT_EQ(service.supervisor.wait(), 0);
}

TEST(Run, LogsAndIgnoresOtherSignalsAndDrainsOnSigquit) {
  supervised_service service{{}, make_demo_script(), {"env", "--default-signal"}};
  service.wait_for_line("took over");
  for (const int number : {SIGUSR1, SIGPIPE, SIGALRM, SIGXFSZ, SIGRTMIN + 1}) {
    service.supervisor.send_signal(number);
    service.wait_for_line("ignoring " + os::get_signal_name(number));
  }
  EXPECT_EQ(service.get_serving_pid(), service.get_generation_pid(1));
  service.supervisor.send_signal(SIGQUIT);
  EXPECT_EQ(service.supervisor.wait(), 0);
}

TEST(Run, OverridesInheritedPrefixedVariableWithFlag) {
  const supervised_service service{{"--threads=2"}, make_demo_script(), {"env", "LASTCALL_THREADS=3"}};
  EXPECT_THAT(service.supervisor.get_output().wait_for_line(R"("listening")"), HasSubstr(R"("threads":2)"));
}

}  // namespace
}  // namespace lastcall::testing
