#include <sys/syscall.h>

#include "os/net/blocking_socket.hpp"
#include "supervisor/control.hpp"
#include "support/load_generator.hpp"
#include "support/supervised_service.hpp"

namespace lastcall::testing {
namespace {

TEST(Restart, LosesNoRequestAndFailsNoProbe) {
  // The lame duck is longer than the test timeout, so the test fails if a restart has one.
  supervised_service service{
      {"--admin-port=0", "--lame-duck-ms=60s", "--grace-ms=100s", "--idle-grace-ms=10s", "--threads=2"}};
  load_generator keep_alive_load{service.port(), make_post("/echo", "x"), 2, true};
  load_generator new_connection_load{service.port(), make_get("/readyz"), 2, false};
  load_generator admin{service.admin_port(), make_get("/readyz"), 1, false};
  for (std::size_t generation = 2; generation <= 5; ++generation) {
    keep_alive_load.wait_for_progress();
    EXPECT_EQ(service.restart().read_all_output(), std::format("generation {} took over", generation));
    service.wait_for_line(std::format("generation {} exited with code 0", generation - 1));
    EXPECT_EQ(service.get_serving_pid(), service.get_generation_pid(generation));
  }
  for (load_generator* load : {&keep_alive_load, &new_connection_load, &admin}) {
    load->wait_for_progress();
    EXPECT_THAT(load->finish(), IsEmpty());
  }
  service.supervisor.send_signal(SIGINT);
  EXPECT_EQ(service.supervisor.wait(), 0);
}

TEST(Restart, KeepsRetiringProcessReadyOnExistingConnections) {
  supervised_service service{{"--idle-grace-ms=15s", "--grace-ms=60s"}};
  client existing_connection{service.port()};
  EXPECT_EQ(existing_connection.send_request(make_get("/readyz")).status, 200);
  // A successor without the supervisor protocol takes no connection, so the old process keeps this one.
  service.deploy("unset LASTCALL_RETIRE_TIMEOUT\n" + make_demo_script());
  service.supervisor.send_signal(SIGHUP);
  service.wait_for_line(R"("cause":"restart")");
  const http_response result = existing_connection.send_request(make_get("/readyz"));
  EXPECT_EQ(result.status, 200);
  EXPECT_THAT(result.body, HasSubstr("draining"));
  EXPECT_TRUE(result.has_connection_close());
}

TEST(Restart, KeepsOldProcessServingWhenNewReleaseFails) {
  supervised_service service;
  const pid_t first = service.get_serving_pid();
  for (const auto& [script, code] :
       {std::pair<std::string, int>{"exit 3", 3},
        {make_demo_script("--journal /no/such/directory"), 1},
        {std::format("exec '{}' --fault ready-hook", get_program_path("lastcall-faulty-service")), 1}}) {
    service.deploy(script);
    process restart = service.restart();
    EXPECT_EQ(restart.wait(), 1);
    EXPECT_THAT(restart.read_all_output(),
                HasSubstr(std::format("exited with code {} before it was ready; generation 1 keeps serving", code)));
    EXPECT_EQ(service.get_serving_pid(), first);
  }
  EXPECT_EQ(service.stop(), 0);
}

TEST(Restart, StopsReleaseThatNeverBecomesReadyWithoutRoutingToIt) {
  supervised_service service{{"--start-timeout-ms=3s"}};
  load_generator probes{service.port(), make_get("/readyz"), 2, false};
  service.deploy(std::format("exec '{}' --fault check", get_program_path("lastcall-faulty-service")));
  process restart = service.restart();
  EXPECT_EQ(restart.wait(), 1);
  EXPECT_THAT(restart.read_all_output(), HasSubstr("generation 2 was not ready within 3.0 s"));
  service.wait_for_line("generation 2 exited");
  probes.wait_for_progress();
  EXPECT_THAT(probes.finish(), IsEmpty());
}

TEST(Restart, QueuesConnectionsAndNeverOverlapsWithStopFirst) {
  supervised_service service{{"--stop-first", "--idle-grace-ms=10s", "--grace-ms=20s"}};
  load_generator load{service.port(), make_post("/echo", "x"), 3, false};
  load.wait_for_progress();
  EXPECT_EQ(service.restart().wait(), 0);
  load.wait_for_progress();
  EXPECT_THAT(load.finish(), IsEmpty());
  EXPECT_EQ(service.stop(), 0);
  EXPECT_EQ(service.read_journal(), "open\nclosed\nopen\nclosed\n");
}

TEST(Restart, FailsAndEndsBothProcessesOnStop) {
  supervised_service service;
  const pid_t old_pid = service.get_serving_pid();
  service.deploy("exec sleep 600");
  process restart = service.restart();
  const pid_t starting_pid = service.get_generation_pid(2);
  EXPECT_EQ(service.stop(), 0);
  EXPECT_EQ(restart.wait(), 1);
  EXPECT_EQ(restart.read_all_output(), "lastcall restart: the service is stopping");
  EXPECT_TRUE(process_status{old_pid}.is_dead() && process_status{starting_pid}.is_dead());
}

TEST(Restart, WorksOnUnixSocketWithOwnerOnlyControlSocket) {
  const temporary_directory directory;
  const std::string control = "--control-socket=" + directory / "control";
  supervised_service service{{"--host", directory / "http", control}};
  service.wait_for_line("took over");
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(directory / "control").permissions(), perms::owner_read | perms::owner_write);
  EXPECT_EQ(process({get_program_path("lastcall"), "restart", control}).wait(), 0);
  service.wait_for_line("generation 1 exited");
  EXPECT_EQ(
      process({get_program_path("lastcall"), "probe", "unix:" + directory / "http" + ":/readyz"}).read_all_output(),
      "status 200");
  EXPECT_EQ(service.stop(), 0);
  EXPECT_TRUE(std::filesystem::is_empty(directory / ""));
}

TEST(Restart, RejectsAnotherUserInClientAndServer) {
  if (::geteuid() != 0) GTEST_SKIP() << "only root can act as another user";
  supervised_service service;
  const os::address control = cli::get_default_control_address(os::address::parse("127.0.0.1", service.port()).value());
  std::jthread{[&] {
    // The raw system call changes only this thread's user.
    ASSERT_EQ(::syscall(SYS_setresuid, -1, 65534, -1), 0);
    EXPECT_THAT([&] { cli::request_restart(control); },
                ::testing::ThrowsMessage<std::runtime_error>(HasSubstr("only the owner")));
    const os::blocking_socket direct{control, clock::now() + 20s};
    try {
      direct.send("restart\n");
      direct.half_close();
      EXPECT_EQ(direct.read_to_end(100), "");
    } catch (const std::system_error& error) {
      EXPECT_NE(error.code(), std::errc::timed_out);
    }
  }}.join();
  EXPECT_EQ(service.restart().read_all_output(), "generation 2 took over");
}

}  // namespace
}  // namespace lastcall::testing
