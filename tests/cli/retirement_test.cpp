// Tests the retirement of a Lastcall service that `lastcall run` has replaced.

#include <array>

#include "os/descriptor.hpp"
#include "os/net/address.hpp"
#include "support/supervised_service.hpp"

namespace lastcall::testing {
namespace {

/// Starts a job that the serving process must finish before it exits.
void start_job(const supervised_service& service, int delay_ms) {
  ASSERT_EQ(client{service.port()}.send_request(make_post(std::format("/jobs?delay={}", delay_ms), "")).status, 202);
}

TEST(Retirement, LastsLongerThanGrace) {
  const supervised_service service{{"--grace-ms=200"}};
  start_job(service, 1500);
  EXPECT_EQ(service.restart("--wait").read_all_output(), "generation 2 took over");
  EXPECT_THAT(service.read_journal(), HasSubstr("job\n"));
}

TEST(Retirement, CountsCutWorkInSuccessorMetricAndReport) {
  supervised_service service{{"--retire-timeout=2s", "--admin-port=0"}};
  start_job(service, 30'000);
  process restart = service.restart("--wait");
  EXPECT_EQ(restart.wait(), 1);
  EXPECT_THAT(restart.read_all_output(), HasSubstr("after cutting 1 request or task"));
  const auto has_counted = [&] {
    return client{service.admin_port()}
        .send_request(make_get("/metrics"))
        .body.contains("\nlastcall_work_cut_total 1\n");
  };
  wait_until(has_counted);
  EXPECT_EQ(service.restart("--wait").wait(), 0);
  wait_until(has_counted);
  EXPECT_EQ(service.stop(), 0);
  EXPECT_THAT(service.supervisor.get_output().wait_for_line("supervisor stopped"), HasSubstr(R"("cut_in_restarts":1)"));
}

TEST(Retirement, IsShortenedByStopAndReportsBeforeKill) {
  supervised_service service{{"--grace-ms=2s", "--cleanup-ms=1500"}};
  start_job(service, 30'000);
  EXPECT_EQ(service.restart().wait(), 0);
  EXPECT_EQ(service.stop(), 1);
  service.wait_for_line("generation 1 exited with code 1");
}

TEST(Retirement, IsCutBySecondInterrupt) {
  supervised_service service{{"--grace-ms=100s"}};
  start_job(service, 30'000);
  EXPECT_EQ(service.restart().wait(), 0);
  wait_until([&] {
    service.supervisor.send_signal(SIGINT);
    return service.supervisor.has_exited();
  });
  EXPECT_THAT(service.supervisor.read_all_output(), HasSubstr("drain timeout expired: cutting"));
}

TEST(Retirement, StopsAcceptingBeforeRestartReturns) {
  const supervised_service service;
  const pid_t old_pid = service.get_serving_pid();
  ::kill(old_pid, SIGSTOP);
  process restart = service.restart();
  service.wait_for_line("took over", 2);
  EXPECT_EQ(service.get_serving_pid(), service.get_generation_pid(2));
  EXPECT_FALSE(restart.has_exited());
  ::kill(old_pid, SIGCONT);
  EXPECT_EQ(restart.wait(), 0);
}

TEST(Retirement, WorksWithOnlyTheSystemdProtocol) {
  supervised_service service{{}, "unset LASTCALL_RETIRE_TIMEOUT\n" + make_demo_script()};
  start_job(service, 1000);
  EXPECT_EQ(service.restart().wait(), 0);
  EXPECT_EQ(service.get_serving_pid(), service.get_generation_pid(2));
  EXPECT_EQ(service.stop(), 0);
  EXPECT_THAT(service.read_journal(), HasSubstr("job\n"));
}

TEST(Retirement, StartsReplacementWhileSelfStoppedProcessDrains) {
  const supervised_service service{{"--grace-ms=100s"}};
  start_job(service, 30'000);
  ::kill(service.get_generation_pid(1), SIGTERM);
  service.wait_for_line("took over", 2);
  EXPECT_EQ(service.get_serving_pid(), service.get_generation_pid(2));
  EXPECT_FALSE(process_status{service.get_generation_pid(1)}.is_dead());
}

TEST(Restart, SendsNoSuccessToServiceManagerOnFailure) {
  const temporary_directory root;
  const os::descriptor manager{::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
  const os::address address = os::address::parse(root / "notify", 0).value();
  ASSERT_EQ(::bind(manager.get(), address.data(), address.size()), 0);
  const supervised_service service{{}, make_demo_script(), {"env", "NOTIFY_SOCKET=" + root / "notify"}};
  service.wait_for_line("took over");
  service.deploy("exit 3");
  EXPECT_EQ(service.restart().wait(), 1);
  std::vector<std::string> received;
  std::array<char, 256> buffer{};
  for (ssize_t size = 0; (size = ::recv(manager.get(), buffer.data(), buffer.size(), 0)) > 0;) {
    received.emplace_back(buffer.data(), static_cast<std::size_t>(size));
  }
  EXPECT_THAT(received, ElementsAre("READY=1", HasSubstr("STATUS=The restart failed")));
}

}  // namespace
}  // namespace lastcall::testing
