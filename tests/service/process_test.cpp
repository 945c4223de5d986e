#include "support/process.hpp"

#include <fcntl.h>
#include <pty.h>

#include <csignal>
#include <format>

#include <boost/json/parse.hpp>

#include "os/descriptor.hpp"
#include "os/signals/signal_policy.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

process start_faulty_service(const std::string& fault, const std::string& grace = "600") {
  // Another thread could log a blocked-loop warning between the crash line and the exit.
  return process{{get_program_path("lastcall-faulty-service")},
                 {"PORT=0", "THREADS=1", "BLOCK_WARNING_MS=off", "GRACE_MS=" + grace, "FAULT=" + fault}};
}

TEST(Process, StopsCleanlyOnSigtermAndSigintAndLogsJsonLines) {
  for (const auto& [number, name] : {std::pair{SIGTERM, "SIGTERM"}, std::pair{SIGINT, "SIGINT"}}) {
    const temporary_directory directory;
    process demo{{get_program_path("lastcall-demo"), "--journal", directory / "journal"}, {"PORT=0"}};
    client connection{demo.wait_until_ready()};
    EXPECT_EQ(connection.send_request(make_post("/jobs?delay=50", "")).status, 202);
    connection.close();
    demo.send_signal(number);
    EXPECT_EQ(demo.wait(), 0);
    EXPECT_EQ(read_file(directory / "journal"), "open\njob\nclosed\n");
    (void)demo.read_all_output();
    for (const std::string& line : demo.get_output().get_lines()) EXPECT_TRUE(boost::json::parse(line).is_object());
    const auto last_record = boost::json::parse(demo.get_output().get_lines().back());
    EXPECT_EQ(last_record.at("message"), "stopped");
    EXPECT_EQ(last_record.at("cause"), name);
    EXPECT_EQ(last_record.at("total_finished"), 2);
    EXPECT_EQ(last_record.at("resources").at(0).at("outcome"), "done");
  }
}

TEST(Process, LogsTextOnTerminal) {
  int controller = -1;
  int terminal = -1;
  ASSERT_EQ(::openpty(&controller, &terminal, nullptr, nullptr, nullptr), 0);
  const std::array descriptors{os::descriptor{controller}, os::descriptor{terminal}};
  const process hello{{get_program_path("lastcall-hello"), "--port=0"}, {}, terminal};
  std::string line;
  for (char byte = 0; byte != '\n' && ::read(controller, &byte, 1) == 1;) line += byte;
  EXPECT_THAT(line,
              ::testing::ContainsRegex("^[0-9:.]{12} info +listening service=hello url=http://127.0.0.1:[0-9]+ "));
}

TEST(Process, ServesReadmeExampleToCurl) {
  process hello{{get_program_path("lastcall-hello")}, {"PORT=0"}};
  process curl{{"curl", "--silent", std::format("http://127.0.0.1:{}/hello/Ada%20L", hello.wait_until_ready())}};
  EXPECT_EQ(curl.read_all_output(), "Hello, Ada L");
}

TEST(Process, ReportsStuckWorkAndNeverDestroysItsResources) {
  for (const std::string path : {"/hang", "/hang-blocking"}) {
    process stuck_service = start_faulty_service("", "2000");
    client connection{stuck_service.wait_until_ready()};
    connection.send(make_get(path));
    stuck_service.send_signal(SIGTERM);
    EXPECT_EQ(stuck_service.wait(), 1);
    const std::string output = stuck_service.read_all_output();
    EXPECT_THAT(output, ::testing::ContainsRegex(std::format(R"("stuck":.*GET {})", path)));
    EXPECT_THAT(output, HasSubstr("hook saw work_remains"));
    EXPECT_THAT(output, Not(HasSubstr("resource destroyed")));
  }
}

TEST(Process, ExitsWhenHookOrExitHandlerHangs) {
  for (const auto& [fault, expected_text] :
       {std::pair{"hook", "on_shutdown hook check_context"}, std::pair{"exit", "destructors or exit handlers"}}) {
    process stuck_service = start_faulty_service(fault, "2000");
    (void)stuck_service.wait_until_ready();
    stuck_service.send_signal(SIGTERM);
    EXPECT_EQ(stuck_service.wait(), 1);
    EXPECT_THAT(stuck_service.read_all_output(), HasSubstr(expected_text));
  }
}

TEST(Process, LeaksResourcesOfStuckWorkWhenEmbedded) {
  process program = start_faulty_service("embedded");
  EXPECT_EQ(program.wait(), 42);
  EXPECT_THAT(program.read_all_output(), HasSubstr("the program continues after forever was stuck"));
  EXPECT_THAT(program.read_all_output(), Not(HasSubstr("resource destroyed")));
}

TEST(Process, RollsBackFailedStartAndExitsWithOne) {
  process failing = start_faulty_service("open", "20000");
  EXPECT_EQ(failing.wait(), 1);
  EXPECT_THAT(failing.read_all_output(), HasSubstr("could not open model: no such file"));
  EXPECT_THAT(failing.read_all_output(), HasSubstr("resource destroyed"));
}

TEST(Process, LogsOneLineOnCrashAndDoesNotDrain) {
  for (const auto& [path, number, cause] :
       {std::tuple{"/segfault", SIGSEGV, "SIGSEGV"}, std::tuple{"/terminate", SIGABRT, "std::terminate"},
        std::tuple{"/segfault-blocking", SIGSEGV, "SIGSEGV"}, std::tuple{"/segfault-resumed", SIGSEGV, "SIGSEGV"}}) {
    process crashing = start_faulty_service("");
    client{crashing.wait_until_ready()}.send(make_get(path));
    EXPECT_EQ(crashing.wait(), -number);
    EXPECT_THAT(crashing.read_all_output(),
                ::testing::EndsWith(std::format(R"("message":"crashed","cause":"{}","route":"GET {}","pid":{}}})",
                                                cause, path, crashing.get_pid())));
    EXPECT_EQ(crashing.get_output().count("crashed"), 1);
  }
}

TEST(Process, ServesAndExitsWhenLogPipeIsFullOrClosed) {
  for (const bool is_closed : {false, true}) {
    std::array<int, 2> pipe_ends{};
    ASSERT_EQ(::pipe2(pipe_ends.data(), O_CLOEXEC), 0);
    std::array pipe{os::descriptor{pipe_ends[0]}, os::descriptor{pipe_ends[1]}};
    if (is_closed) pipe[0] = {};
    const std::uint16_t port = reserve_port();
    process logging_service{
        {get_program_path("lastcall-faulty-service")}, {std::format("PORT={}", port), "FAULT=log"}, pipe_ends[1]};
    wait_until(
        [&] { return !is_connection_refused(port) && client{port}.send_request(make_get("/readyz")).status == 200; });
    client connection{port};
    for (int count = 0; count < 300; ++count) ASSERT_EQ(connection.send_request(make_get("/throw")).status, 500);
    connection.close();
    logging_service.send_signal(SIGTERM);
    EXPECT_EQ(logging_service.wait(), 0);
  }
}

TEST(Process, ReportsEveryInvalidSettingAndExitsWithTwo) {
  process demo{{get_program_path("lastcall-demo"), "--threads=0", "--prot", "80"}, {"PORT=http", "DELAY_MS=soon"}};
  EXPECT_EQ(demo.wait(), 2);
  (void)demo.read_all_output();
  EXPECT_THAT(demo.get_output().get_lines(),
              ElementsAre(R"(lastcall-demo: PORT must be an integer from 0 to 65535, not "http")",
                          "lastcall-demo: THREADS must be at least 1, not 0", HasSubstr("DELAY_MS must be a duration"),
                          R"(lastcall-demo: "--prot" is not an option; see --help)"));
}

TEST(Process, PrintsHelpWithDocumentedSettingsAndNoEnvironmentValue) {
  process demo{{get_program_path("lastcall-demo"), "--help"}, {"JOURNAL=/secret", "PORT=bad"}};
  EXPECT_EQ(demo.wait(), 0);
  EXPECT_THAT(demo.read_all_output(), ::testing::ContainsRegex("--delay-ms DELAY_MS +Delay of"));
  EXPECT_THAT(demo.read_all_output(), Not(HasSubstr("/secret")));

  process hello{{get_program_path("lastcall-hello"), "--help"}};
  (void)hello.read_all_output();
  const std::string manual = read_file(LASTCALL_SOURCE_DIR "/docs/settings.md");
  for (const std::string& line : hello.get_output().get_lines()) {
    if (!line.starts_with("  --")) continue;
    std::string flag;
    std::string name;
    std::istringstream{line} >> flag >> name;
    EXPECT_THAT(manual, HasSubstr("| `" + name + "` |"));
  }
}

TEST(Process, DrainsOnSighupAndSigquit) {
  for (const int number : {SIGHUP, SIGQUIT}) {
    process demo{{"env", "--default-signal", get_program_path("lastcall-demo")}, {"PORT=0"}};
    EXPECT_EQ(client{demo.wait_until_ready()}.send_request(make_post("/jobs?delay=50", "")).status, 202);
    demo.send_signal(number);
    EXPECT_EQ(demo.wait(), 0);
    EXPECT_THAT(demo.get_output().wait_for_line(R"("stopped")"), HasSubstr(os::get_signal_name(number)));
  }
}

TEST(Process, LogsAndSurvivesEveryOtherTerminatingSignal) {
  process demo{{"env", "--default-signal", get_program_path("lastcall-demo")}, {"PORT=0"}};
  const std::uint16_t port = demo.wait_until_ready();
  for (const int number : {SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGVTALRM, SIGPROF, SIGIO, SIGPWR, SIGSTKFLT, SIGXCPU,
                           SIGXFSZ, SIGTRAP, SIGSYS, SIGRTMIN, SIGRTMAX}) {
    demo.send_signal(number);
    demo.get_output().wait_for_line("ignoring " + os::get_signal_name(number));
  }
  EXPECT_EQ(client{port}.send_request(make_get("/readyz")).status, 200);
}

TEST(Process, PreservesInheritedSignalDisposition) {
  process demo{{"env", "--default-signal", "nohup", get_program_path("lastcall-demo")}, {"PORT=0"}};
  const std::uint16_t port = demo.wait_until_ready();
  demo.send_signal(SIGHUP);
  demo.send_signal(SIGUSR1);
  demo.get_output().wait_for_line("ignoring SIGUSR1");
  EXPECT_EQ(client{port}.send_request(make_get("/readyz")).status, 200);
}

}  // namespace
}  // namespace lastcall::testing
