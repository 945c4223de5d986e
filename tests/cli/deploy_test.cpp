// End-to-end tests of workers, recycling, rollbacks and the control commands. A Lastcall service is the program in both
// modes: GET /throw gives 404 from the demo, and 500 from the faulty service.

#include <csignal>
#include <filesystem>

#include "support/load_generator.hpp"
#include "support/supervised_service.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

process start_control_command(const supervised_service& service, const std::string& name,
                              const std::string& flag = "") {
  std::vector<std::string> command{get_program_path("lastcall"), name, std::format("--port={}", service.port())};
  if (!flag.empty()) command.push_back(flag);
  return process{command};
}

boost::json::value query_supervisor_status(const supervised_service& service) {
  return boost::json::parse(start_control_command(service, "status", "--json").read_all_output());
}

std::string make_faulty_script() {
  return std::format("exec '{}'", get_program_path("lastcall-faulty-service"));
}

/// The parameter is the flag that selects the mode.
class deploy_fixture : public ::testing::TestWithParam<std::string> {
 protected:
  static std::vector<std::string> add_mode_flags(std::vector<std::string> flags) {
    flags.insert(flags.end(), {GetParam(), "--threads=1"});
    return flags;
  }
};
using Deploy = deploy_fixture;  // NOLINT(readability-identifier-naming)

INSTANTIATE_TEST_SUITE_P(Modes, Deploy, ::testing::Values("--proxy=false", "--proxy"),
                         [](const auto& mode) { return mode.param == "--proxy" ? "Proxy" : "Sockets"; });

TEST_P(Deploy, RetiresStandbyAfterWindowWithoutLosingRequests) {
  supervised_service service{add_mode_flags({"--rollback-window=200ms", "--stuck-loop-ms=5m"})};
  load_generator load{service.port(), make_get("/pid"), 1, true};
  load.wait_for_progress();
  EXPECT_THAT(service.restart("--wait").read_all_output(), HasSubstr("generation 2 took over, and passed"));
  EXPECT_EQ(service.get_serving_pid(), service.get_generation_pid(2));
  EXPECT_THAT(load.finish(), IsEmpty());
}

TEST_P(Deploy, RollsBackReleaseThatRespondsWithServerErrors) {
  supervised_service service{add_mode_flags({"--rollback-window=1h", "--stuck-loop-ms=5m"})};
  const pid_t first_pid = service.get_serving_pid();
  service.deploy(make_faulty_script());
  process restart = service.restart();
  service.wait_for_line("standing by");
  wait_until([&] {
    (void)client{service.port()}.send_request(make_get("/throw"));
    return restart.has_exited();
  });
  EXPECT_THAT(restart.read_all_output(),
              AllOf(HasSubstr("responded with 5xx"), HasSubstr("rolled back to generation 1")));
  EXPECT_EQ(restart.wait(), 1);
  EXPECT_EQ(service.get_serving_pid(), first_pid);
  EXPECT_EQ(query_supervisor_status(service).at("last_restart").at("outcome"), "rolled_back");
}

TEST_P(Deploy, RollsBackOnCrash) {
  supervised_service service{add_mode_flags({"--rollback-window=1h", "--stuck-loop-ms=5m"})};
  process restart = service.restart();
  service.wait_for_line("standing by");
  ::kill(service.get_generation_pid(2), SIGKILL);
  EXPECT_THAT(restart.read_all_output(), HasSubstr("generation 2 was killed by SIGKILL; rolled back to generation 1"));
  EXPECT_EQ(service.get_serving_pid(), service.get_generation_pid(1));
}

TEST_P(Deploy, RollsBackOnCommandWithoutLosingRequests) {
  supervised_service service{add_mode_flags({"--rollback-window=1h", "--stuck-loop-ms=5m"})};
  EXPECT_EQ(start_control_command(service, "rollback").wait(), 1);
  load_generator load{service.port(), make_get("/pid"), 1, true};
  process restart = service.restart();
  service.wait_for_line("standing by");
  load.wait_for_progress();
  EXPECT_THAT(start_control_command(service, "status").read_all_output(), HasSubstr("standby"));
  EXPECT_EQ(start_control_command(service, "rollback").read_all_output(), "rolled back to generation 1");
  EXPECT_EQ(service.get_serving_pid(), service.get_generation_pid(1));
  EXPECT_EQ(restart.wait(), 1);
  load.wait_for_progress();
  EXPECT_THAT(load.finish(), IsEmpty());
}

TEST_P(Deploy, RecyclesByRequestCountWithoutLosingRequests) {
  supervised_service service{add_mode_flags({"--max-requests=20"})};
  load_generator load{service.port(), make_get("/pid"), 1, true};
  service.wait_for_line("generation 2 exited with code 0");
  EXPECT_THAT(load.finish(), IsEmpty());
}

TEST_P(Deploy, RecyclesByMemory) {
  supervised_service service{add_mode_flags({"--max-memory=1M"})};
  EXPECT_THAT(service.wait_for_line("recycling"), HasSubstr("--max-memory"));
  service.wait_for_line("generation 1 exited with code 0");
}

TEST_P(Deploy, KeepsWebSocketOnOldGenerationWithoutBlockingRestarts) {
  supervised_service service{add_mode_flags({"--stream-drain-timeout=1h", "--max-retiring=1"})};
  client socket = upgrade_to_websocket(client{service.port()}, "/ws");
  for (int count = 0; count < 2; ++count) EXPECT_EQ(service.restart().wait(), 0);
  service.wait_for_line("generation 2 exited with code 0");
  socket.send(make_masked_frame(opcode::text, "still open"));
  EXPECT_EQ(read_websocket_frame(socket).data, "still open");
  socket.close();
  service.wait_for_line("generation 1 exited");
}

TEST_P(Deploy, ShowsStatusOnAdminPortAndStopsOnCommand) {
  supervised_service service{add_mode_flags({"--admin-port=0"})};
  const boost::json::value worker = query_supervisor_status(service).at_pointer("/generations/0/workers/0");
  EXPECT_EQ(worker.at("pid"), service.get_generation_pid(1));
  EXPECT_EQ(worker.at("state"), "serving");
  EXPECT_GT(worker.at("memory_bytes").to_number<double>(), 1e6);
  wait_until([&] {
    return client{service.admin_port()}.send_request(make_get("/metrics")).body.contains("lastcall_worker_state");
  });
  process stop = start_control_command(service, "stop");
  EXPECT_EQ(stop.read_all_output(), "stopped with exit code 0");
  EXPECT_EQ(stop.wait(), 0);
  EXPECT_EQ(service.supervisor.wait(), 0);
}

TEST(StopCommand, ReturnsExitCodeOfSupervisor) {
  supervised_service service{{"--grace-ms=100ms"}};
  const std::string port_flag = std::format("--port={}", service.port());
  const pid_t pid = service.get_generation_pid(1);
  ::kill(pid, SIGSTOP);
  wait_until([pid] { return process_status{pid}.state == 'T'; });
  EXPECT_EQ(process({get_program_path("lastcall"), "stop", port_flag}).wait(), 137);
}

TEST(Workers, RestartsAndReplacesCrashedWorkerAlone) {
  supervised_service service{{"--proxy", "--threads=1", "--workers=2", "--max-surge=1"},
                             "echo \"index $LASTCALL_WORKER\"; " + make_demo_script()};
  load_generator load{service.port(), make_get("/pid"), 2, true};
  EXPECT_EQ(service.restart("--wait").read_all_output(), "generation 2 took over");
  EXPECT_THAT(load.finish(), IsEmpty());

  const pid_t survivor_pid = service.get_generation_pid(4);  // It is the fourth process that was started.
  ::kill(service.get_generation_pid(3), SIGKILL);
  service.wait_for_line("took over", 3);
  EXPECT_EQ(service.supervisor.get_output().count("index 0"), 3);
  EXPECT_EQ(service.supervisor.get_output().count("index 1"), 2);
  const boost::json::value workers = query_supervisor_status(service).at_pointer("/generations/0/workers");
  EXPECT_EQ(workers.at(0).at("restarts"), 2);
  EXPECT_EQ(workers.at(1).at("pid"), survivor_pid);
  EXPECT_EQ(service.stop(), 0);
}

TEST(Workers, ReplacesWorkerFromItsOwnReleaseAfterSymlinkChanges) {
  const temporary_directory releases;
  for (const char* name : {"old", "new"}) std::filesystem::create_directory(releases / name);
  std::filesystem::create_directory_symlink("old", releases / "current");
  supervised_service service{{"--proxy", "--threads=1", "--workers=2", "--chdir", releases / "current"},
                             "echo \"release $(basename \"$(pwd -P)\")\"; " + make_demo_script()};
  (void)service.port();
  std::filesystem::remove(releases / "current");
  std::filesystem::create_directory_symlink("new", releases / "current");
  ::kill(service.get_generation_pid(1), SIGKILL);
  service.wait_for_line("release old", 3);
  EXPECT_EQ(service.restart().wait(), 0);
  service.wait_for_line("release new", 2);
}

TEST(Canary, SendsRequestsToBothGenerationsDuringWindow) {
  supervised_service service{{"--proxy", "--threads=1", "--rollback-window=1h", "--canary=50%", "--stuck-loop-ms=5m"}};
  process restart = service.restart();
  service.wait_for_line("standing by");
  wait_until([&] { return service.get_serving_pid() == service.get_generation_pid(2); });
  wait_until([&] { return service.get_serving_pid() == service.get_generation_pid(1); });
  EXPECT_EQ(service.stop(), 0);
  EXPECT_THAT(restart.read_all_output(), HasSubstr("the service is stopping"));
}

TEST(DeployFlags, NamesEachConflictAndExitsWithCodeTwo) {
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{"--workers=2"}, "--workers needs --proxy"},
      {{"--canary=5", "--rollback-window=1s"}, "--canary needs --proxy"},
      {{"--proxy", "--canary=5"}, "--canary needs --rollback-window"},
      {{"--proxy", "--canary=101"}, "--canary must be a percentage"},
      {{"--proxy", "--sticky"}, "--sticky needs several --workers"},
      {{"--proxy", "--workers=0"}, "--workers must be from 1 to 256"},
      {{"--proxy", "--workers=2", "--max-surge=0"}, "--max-surge must be at least 1"},
      {{"--proxy", "--workers=4", "--max-surge=1", "--rollback-window=1s"}, "conflicts with --rollback-window"},
      {{"--stop-first", "--max-age=1h"}, "--max-age conflicts with --stop-first"},
      {{"--rollback-window=30"}, "--rollback-window must be from 100ms"},
  };
  for (const auto& [flags, error] : cases) {
    std::vector<std::string> command{get_program_path("lastcall"), "run"};
    command.append_range(flags);
    command.insert(command.end(), {"--", "true"});
    process run{command};
    EXPECT_THAT(run.read_all_output(), HasSubstr(error));
    EXPECT_EQ(run.wait(), 2) << error;
  }
}

TEST(CommandReference, CompletesFlagsInBashAndListsThemInManual) {
  const std::string script = std::format(
      "source <('{}' completion bash); COMP_WORDS=(lastcall run --rollb) COMP_CWORD=2; _lastcall; echo $COMPREPLY",
      get_program_path("lastcall"));
  EXPECT_EQ(process({"bash", "-c", script}).read_all_output(), "--rollback-window");
  EXPECT_THAT(process({get_program_path("lastcall"), "manual"}).read_all_output(), HasSubstr(R"(\-\-crash\-limit)"));
}

}  // namespace
}  // namespace lastcall::testing
