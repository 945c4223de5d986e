#include <ranges>

#include <openssl/tls1.h>

#include "os/descriptor.hpp"
#include "os/input_thread.hpp"
#include "os/net/listener.hpp"
#include "os/systemd/service_manager.hpp"
#include "support/certificates.hpp"
#include "support/load_generator.hpp"
#include "support/supervised_service.hpp"

namespace lastcall::testing {
namespace {

/// Receives notifications in place of systemd.
class mock_service_manager {
 public:
  enum class queue_state : std::uint8_t { empty, full };

  /// With `queue_state::full`, the socket rejects every notification until `start_reading` is called.
  explicit mock_service_manager(queue_state initial_state = queue_state::empty) {
    const os::address address = os::address::parse(get_path("notify"), 0).value();
    os::check_syscall(::bind(socket_.get(), address.data(), address.size()), "bind");
    if (initial_state == queue_state::full) {
      fill_queue(address);
    } else {
      start_reading();
    }
  }

  void start_reading() {
    reader_.emplace(socket_.get(), [this] {
      std::string text(4096, '\0');
      text.resize(std::max<ssize_t>(::recv(socket_.get(), text.data(), text.size(), 0), 0));
      if (!text.empty()) notifications_.add(text);
    });
  }
  [[nodiscard]] std::string get_path(const std::string& name) const { return directory_ / name; }
  [[nodiscard]] std::string get_environment_entry() const { return "NOTIFY_SOCKET=" + get_path("notify"); }
  [[nodiscard]] const event_log& get_notifications() const { return notifications_; }
  /// Waits for `match_count` timeout extensions, and returns the value of the last one.
  [[nodiscard]] duration wait_for_extension(std::size_t match_count) const {
    const std::string line = notifications_.wait_for_line("EXTEND_TIMEOUT_USEC=", match_count);
    return std::chrono::microseconds{std::stoll(line.substr(line.rfind('=') + 1))};
  }

 private:
  static void fill_queue(const os::address& address) {
    while (true) {
      const os::descriptor sender{::socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
      const ssize_t sent_size = ::sendto(sender.get(), "", 0, 0, address.data(), address.size());
      if (sent_size < 0) return;
    }
  }

  temporary_directory directory_;
  event_log notifications_;
  os::descriptor socket_{::socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  std::optional<os::input_thread> reader_;
};

TEST(Systemd, ActivatesTheDemoWithOrWithoutTheSupervisor) {
  for (const bool with_supervisor : {false, true}) {
    const mock_service_manager manager;
    const std::uint16_t port = reserve_port();
    const std::string admin = manager.get_path("admin");
    std::vector<std::string> command{"systemd-socket-activate",
                                     "--listen=" + admin,
                                     std::format("--listen=127.0.0.1:{}", port),
                                     "--fdname=admin:demo.socket",
                                     "--setenv=" + manager.get_environment_entry(),
                                     "--setenv=WATCHDOG_USEC=200000"};
    if (with_supervisor) command.insert(command.end(), {get_program_path("lastcall"), "run", "--"});
    command.push_back(get_program_path("lastcall-demo"));
    process activated{command};
    activated.get_output().wait_for_line("Listening on", 2);
    EXPECT_EQ(client{port}.send_request(make_get("/plaintext")).status, 200);
    EXPECT_EQ(client(0, admin).send_request(make_get("/readyz")).status, 200);
    manager.get_notifications().wait_for_line("READY=1");
    manager.get_notifications().wait_for_line("WATCHDOG=1", 3);
    if (with_supervisor) {
      activated.send_signal(SIGHUP);
      manager.get_notifications().wait_for_line("RELOADING=1");
      manager.get_notifications().wait_for_line("READY=1", 2);
    }
    activated.send_signal(SIGTERM);
    manager.get_notifications().wait_for_line("STOPPING=1");
    EXPECT_EQ(activated.wait(), 0);
  }
}

TEST(Systemd, ReceivesNotificationsInOrderAfterItsQueueWasFull) {
  mock_service_manager manager{mock_service_manager::queue_state::full};
  const supervised_service service{{}, make_demo_script(), {"env", manager.get_environment_entry()}};
  EXPECT_EQ(service.restart().wait(), 0);
  manager.start_reading();
  manager.get_notifications().wait_for_line("READY=1", 2);
  EXPECT_THAT(manager.get_notifications().get_lines(), ElementsAre("READY=1", HasSubstr("RELOADING=1"), "READY=1"));
}

TEST(Systemd, ReceivesExtensionForLongerDrainOfChild) {
  const mock_service_manager manager;
  supervised_service service{{"--grace-ms=30s"},
                             make_demo_script("--grace-ms=5m --lame-duck-ms=1m"),
                             {"env", manager.get_environment_entry()}};
  service.wait_for_line("took over");
  service.supervisor.send_signal(SIGTERM);
  EXPECT_GT(manager.wait_for_extension(1), 30s);
  EXPECT_GT(manager.wait_for_extension(2), 4min);
  service.supervisor.send_signal(SIGINT);
  EXPECT_EQ(service.supervisor.wait(), 0);
}

TEST(Systemd, ReceivesExtensionBeyondServiceDeadline) {
  const mock_service_manager manager;
  const process demo{{get_program_path("lastcall-demo"), "--port=0", "--grace-ms=30s"},
                     {manager.get_environment_entry()}};
  manager.get_notifications().wait_for_line("READY=1");
  const time_point signalled_at = clock::now();
  demo.send_signal(SIGTERM);
  const duration extension = manager.wait_for_extension(1);
  // The extension is the time left when it is sent, which is at most `elapsed` after the stop began.
  const duration elapsed = clock::now() - signalled_at;
  EXPECT_GE(extension + elapsed, 30s + os::kill_margin);
  EXPECT_LE(extension, 30s + os::kill_margin);
}

TEST(Systemd, LeavesOutOfMemoryChildToTheSupervisor) {
  EXPECT_THAT(read_file(LASTCALL_SOURCE_DIR "/deploy/systemd/lastcall-demo.service"),
              HasSubstr("\nOOMPolicy=continue\n"));
}

TEST(Systemd, RetainsSharedSocketAfterStop) {
  // Like systemd, the outer supervisor holds the socket while the inner one stops.
  supervised_service service{{},
                             std::format("exec '{}' run --control-socket=@lastcall-test-$$ -- '{}'",
                                         get_program_path("lastcall"), get_program_path("lastcall-demo"))};
  const pid_t first = service.get_serving_pid();
  service.wait_for_line("took over", 2);
  ::kill(process_status{first}.parent_pid, SIGTERM);
  service.wait_for_line("supervisor stopped");
  EXPECT_NE(service.get_serving_pid(), first);
}

TEST(InheritedSocket, IsRejectedUnlessListening) {
  process demo{{"sh", "-c", "export LISTEN_PID=$$ LISTEN_FDS=1; " + make_demo_script("3</dev/null")}};
  EXPECT_EQ(demo.wait(), 1);
  EXPECT_THAT(demo.read_all_output(), HasSubstr("inherited descriptor 3 is not a listening stream socket"));
}

TEST(Systemd, AcceptsTheUnits) {
  const temporary_directory directory;
  std::vector<std::string> command{"systemd-analyze", "verify", "--recursive-errors=no"};
  for (const auto& unit : std::filesystem::directory_iterator{LASTCALL_SOURCE_DIR "/deploy/systemd"}) {
    std::string text = read_file(unit.path());
    // This is the path that the package installs. A unit with another path to the command fails the verification.
    constexpr std::string_view installed = "=/usr/bin/lastcall ";
    for (std::size_t index = 0; (index = text.find(installed, index)) != std::string::npos; ++index) {
      text.replace(index, installed.size(), std::format("={} ", get_program_path("lastcall")));
    }
    std::ofstream{command.emplace_back(directory / unit.path().filename())} << text;
  }
  process verify{command};
  EXPECT_THAT(verify.read_all_output(), Not(HasSubstr("lastcall")));
  EXPECT_EQ(verify.wait(), 0);
}

TEST(SystemTlsPolicy, IsNeverWeakened) {
  const temporary_directory directory;
  const tls_settings files = make_certificate(directory, "strict");
  for (const auto& [rule, accepts_tls_1_2] :
       {std::pair{"MinProtocol=TLSv1.3", false}, std::pair{"CipherString=DHE", false},
        std::pair{"CipherString=AES256", true}}) {
    std::ofstream{directory / "policy"} << "openssl_conf=a\n[a]\nssl_conf=b\n[b]\nsystem_default=c\n[c]\n"
                                        << rule << '\n';
    const process demo{
        {get_program_path("lastcall-demo"), "--port=0", "--tls-cert", files.certificate, "--tls-key", files.key},
        {"OPENSSL_CONF=" + directory / "policy"}};
    const auto accepts_version = [port = demo.wait_until_ready()](int version) {
      try {
        return client{port}.start_tls({.max_version = version}).send_request(make_get("/plaintext")).status == 200;
      } catch (const connection_closed_error&) {
        return false;
      }
    };
    EXPECT_EQ(accepts_version(TLS1_2_VERSION), accepts_tls_1_2) << rule;
    EXPECT_TRUE(accepts_version(TLS1_3_VERSION)) << rule;
  }
}

TEST(Kubernetes, ReceivesStopReportInTerminationLog) {
  const temporary_directory directory;
  std::ofstream{directory / "last"}.flush();
  process demo{
      {get_program_path("lastcall-demo"), "--host=127.0.0.1", "--port=0", "--termination-log", directory / "last"},
      {"KUBERNETES_SERVICE_HOST=x"}};
  (void)demo.wait_until_ready();
  demo.send_signal(SIGINT);
  EXPECT_EQ(demo.wait(), 0);
  EXPECT_THAT(read_file(directory / "last"), HasSubstr("stopped exit_code=0 cause=SIGINT"));
  EXPECT_THAT(process({get_program_path("lastcall-demo"), "--help"}, {"KUBERNETES_SERVICE_HOST=x"}).read_all_output(),
              HasSubstr("/dev/termination-log"));
}

TEST(KubernetesManifest, SetsProbedPortsAndDisablesServiceLinks) {
  const std::string manifest = read_file(LASTCALL_SOURCE_DIR "/deploy/kubernetes.yaml");
  EXPECT_THAT(manifest, HasSubstr("\n      enableServiceLinks: false\n"));
  for (const auto& [variable, name, port] : {std::tuple{"PORT", "http", 3000}, {"ADMIN_PORT", "admin", 9090}}) {
    EXPECT_THAT(manifest, HasSubstr(std::format(R"(name: {}, value: "{}")", variable, port)));
    EXPECT_THAT(manifest, HasSubstr(std::format("name: {}, containerPort: {}", name, port)));
  }
}

TEST(LoadBalancer, SeesNoErrorWhileThreeReplicasAreReplaced) {
  const temporary_directory directory;
  std::array<std::optional<process>, 3> replicas;
  std::array<std::uint16_t, 3> ports{};
  const auto start_replica = [&](std::size_t index) {
    ports.at(index) = replicas.at(index)
                          .emplace(std::vector{get_program_path("lastcall-demo")},
                                   std::vector<std::string>{std::format("PORT={}", ports.at(index)), "THREADS=1",
                                                            "LAME_DUCK_MS=2s", "JOURNAL=" + directory / "journal"})
                          .wait_until_ready();
  };
  for (std::size_t index = 0; index < replicas.size(); ++index) start_replica(index);

  const std::uint16_t balancer_port = reserve_port();
  std::ofstream{directory / "haproxy.cfg"} << std::format(R"(
global
  nbthread 1
  maxconn 100
listen replicas
  bind 127.0.0.1:{}
  mode http
  retries 0
  timeout connect 20s
  timeout client 60s
  timeout server 20s
  timeout check 20s
  option httpchk GET /readyz
  default-server check inter 100ms fall 2 rise 1
  server r0 127.0.0.1:{}
  server r1 127.0.0.1:{}
  server r2 127.0.0.1:{}
)",
                                                          balancer_port, ports[0], ports[1], ports[2]);
  const process balancer{{"sh", "-c", "PATH=$PATH:/usr/sbin exec haproxy -db -f " + directory / "haproxy.cfg"}};
  wait_until([&] { return !is_connection_refused(balancer_port); });

  load_generator orders{balancer_port, make_post("/orders?delay=20", ""), 8, true};
  for (std::size_t index = 0; index < replicas.size(); ++index) {
    orders.wait_for_progress();
    replicas.at(index)->send_signal(SIGTERM);
    EXPECT_EQ(replicas.at(index)->wait(), 0);
    const std::string up_message = std::format("r{} is UP", index);
    const std::size_t up_count = balancer.get_output().count(up_message);
    start_replica(index);
    balancer.get_output().wait_for_line(up_message, up_count + 1);
  }
  orders.wait_for_progress();
  EXPECT_THAT(orders.finish(), IsEmpty());
  const std::string journal = read_file(directory / "journal");
  const auto is_order = [](const auto& line) { return std::string_view{line} == "order"; };
  EXPECT_EQ(std::ranges::count_if(std::views::split(journal, '\n'), is_order), orders.get_response_count());
}

}  // namespace
}  // namespace lastcall::testing
