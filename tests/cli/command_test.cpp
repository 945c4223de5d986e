#include <poll.h>

#include <thread>

#include "os/net/blocking_socket.hpp"
#include "os/net/listener.hpp"
#include "support/certificates.hpp"
#include "support/supervised_service.hpp"

namespace lastcall::testing {
namespace {

void expect_result(std::vector<std::string> arguments, int code, const std::string& text) {
  arguments.insert(arguments.begin(), get_program_path("lastcall"));
  process command{arguments};
  EXPECT_THAT(command.read_all_output(), HasSubstr(text));
  EXPECT_EQ(command.wait(), code) << text;
}

TEST(Command, ReportsInvalidProxySettings) {
  expect_result({"run", "--proxy", "--ready-path=healthz", "--", "true"}, 2, "READY_PATH must be a path");
  expect_result({"run", "--proxy", "--stop-delay=1m", "--", "true"}, 2, "must be less than GRACE_MS");
  expect_result({"run", "--proxy", "--ready-header=Host", "--", "true"}, 2, "must have the form 'Name: value'");
  expect_result({"run", "--proxy", "--ready-interval=0", "--", "true"}, 2, "--ready-interval must be from 10ms");
  expect_result({"run", "--proxy", "--subscription-path=events", "--", "true"}, 2, "must be a path such as /events");
  expect_result({"run", "--stop-signal=TREM", "--", "true"}, 2, "must be a signal such as TERM");
  expect_result({"run", "--port=0", "--env-file=/no/such/file", "--", "true"}, 2, "/no/such/file");
  expect_result({"run", "--hold-ms=1s", "--", "true"}, 2, "--hold-ms");
  expect_result({"run", "--proxy", "--port=0", "--", "false"}, 1, "the first start failed");
}

TEST(Command, PrintsVersionAndHelp) {
  expect_result({"--version"}, 0, "lastcall 0.");
  expect_result({"--help"}, 0, "lastcall restart --port 8080");
  expect_result({"run", "--help"}, 0, "lastcall run [OPTIONS] [--proxy] -- PROGRAM");
  expect_result({"run", "--help"}, 0, "With --proxy:");
  expect_result({"run", "--help-all"}, 0, "--crash-limit");
  EXPECT_THAT(process({get_program_path("lastcall"), "run", "--help"}).read_all_output(),
              Not(HasSubstr("--crash-limit")));
  expect_result({"restart", "-h"}, 0, "--control-socket");
  expect_result({"probe", "--help"}, 0, "unix:/run/app.sock:/livez");
}

TEST(Command, ReportsUsageAndRuntimeErrors) {
  const os::listener occupied{os::address::parse("127.0.0.1", 0).value()};
  const std::string port = std::format("--port={}", occupied.get_address().port());
  expect_result({}, 2, "Usage");
  expect_result({"walk"}, 2, R"("walk" is not a command)");
  expect_result({"run", "./server"}, 2, "name the program after --");
  expect_result({"run", "--crash-limit=0", "--", "true"}, 2, "CRASH_LIMIT must be at least 1");
  expect_result({"run", "--grace-ms=soon", "--", "true"}, 2, "--grace-ms must be a duration");
  expect_result({"run", port, "--", "true"}, 1, "Address already in use");
  expect_result({"restart", port}, 1, "give the same PORT");
  const std::string host = occupied.get_address().to_text();
  const std::string overflowing_url = std::format("http://127.0.0.1:{}/", occupied.get_address().port() + 65536);
  for (const std::string& url : {"ftp://" + host, overflowing_url, "http://" + host + "/a b", std::string{"readyz"}}) {
    expect_result({"probe", url}, 2, "the URL must be like");
  }
}

TEST(Command, RejectsMisplacedArguments) {
  expect_result({"walk", "run"}, 2, R"("walk" is not a command)");
  expect_result({"run", "probe", "--", "true"}, 2, R"("probe" is not an option)");
  expect_result({"run", "--version", "--", "true"}, 2, R"("--version" is not an option)");
  expect_result({"run", "--tokn=secret", "--", "true"}, 2, R"("--tokn" is not an option)");
  expect_result({"restart", "--", "true"}, 2, R"("--" is not an option)");
}

TEST(Command, PrintsHelpDespiteInvalidFlags) {
  expect_result({"run", "--grace-ms=soon", "--help", "--port"}, 0, "Usage: lastcall run");
}

TEST(Command, PassesArgumentsAfterSeparatorUnchanged) {
  expect_result({"run", "--port=0", "--", "echo", "[a,b]", "--help", "--port=", "--", "run"}, 1,
                "[a,b] --help --port= -- run");
}

TEST(ProbeCommand, SucceedsOnlyOnSuccessStatusWithinTimeout) {
  process demo{{get_program_path("lastcall-demo")}, {"PORT=0"}};
  const std::string base = std::format("http://localhost:{}", demo.wait_until_ready());
  expect_result({"probe", "--probe-timeout-ms", "15s", base + "/bytes?n=1000000"}, 0, "status 200");
  expect_result({"probe", base + "/nothing", "--probe-timeout-ms=15s"}, 1, "status 404");
  expect_result({"probe", "https" + base.substr(4), "--probe-timeout-ms=15s"}, 1, "TLS failed");
  demo.send_signal(SIGTERM);
  EXPECT_EQ(demo.wait(), 0);

  std::optional<os::listener> unresponsive{os::address::parse("127.0.0.1", 0).value()};
  const std::string url = "http://" + unresponsive->get_address().to_text();
  expect_result({"probe", "--probe-timeout-ms=50", url}, 1, "timed out");
  unresponsive.reset();
  expect_result({"probe", url}, 1, "Connection refused");
}

TEST(ProbeCommand, RequiresCompleteFinalResponse) {
  const os::listener mock_listener{os::address::parse("127.0.0.1", 0).value()};
  const auto expect_for_response = [&](std::string_view response_bytes, int code, const std::string& text) {
    const std::jthread server{[&] {
      pollfd arrival{.fd = mock_listener.get(), .events = POLLIN};
      ::poll(&arrival, 1, 30'000);
      const os::blocking_socket probe{mock_listener.accept().value().socket, clock::now() + 30s};
      probe.send(response_bytes);
      if (!response_bytes.contains("Content-Length: 2")) probe.half_close();
      (void)probe.read_to_end(0);
    }};
    expect_result({"probe", "--probe-timeout-ms=15s", "http://" + mock_listener.get_address().to_text()}, code, text);
  };
  expect_for_response("HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", 0, "status 204");
  expect_for_response("HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nup", 0, "status 200");  // The server never closes.
  expect_for_response("HTTP/1.0 200 OK\r\n\r\nup", 0, "status 200");
  expect_for_response("HTTP/1.1 200 OK\r\nContent-Length: 5\r\n\r\nup", 1, "truncated");
  expect_for_response("", 1, "closed with no response");
  expect_for_response("SSH-2.0-OpenSSH\r\n\r\n", 1, "not HTTP/1");
}

TEST(ProbeCommand, SupportsTls) {
  const temporary_directory directory;
  const tls_settings files = make_certificate(directory, "demo");
  process demo{{get_program_path("lastcall-demo")},
               {"PORT=0", "TLS_CERT=" + files.certificate, "TLS_KEY=" + files.key}};
  const std::string url = std::format("https://127.0.0.1:{}/bytes?n=1000000", demo.wait_until_ready());
  expect_result({"probe", "--probe-timeout-ms=15s", url}, 0, "status 200");
  demo.send_signal(SIGTERM);
  EXPECT_EQ(demo.wait(), 0);
}

TEST(RunHelp, ListsOnlyDocumentedSettings) {
  process help{{get_program_path("lastcall"), "run", "--help-all"}};
  (void)help.read_all_output();
  std::string manual;
  for (const char* page : {"settings", "supervisor", "proxy", "deploys"}) {
    manual += read_file(std::format(LASTCALL_SOURCE_DIR "/docs/{}.md", page));
  }
  for (const std::string& line : help.get_output().get_lines()) {
    std::string flag;
    std::string name;
    std::istringstream{line} >> flag >> name;
    if (!line.starts_with("  --")) continue;
    name = name.substr(name.starts_with('[') ? 1 : 0, name.find(']') - 1);
    EXPECT_TRUE(manual.contains("| `" + name + "` |") || manual.contains("| `" + flag + "`")) << flag;
  }
}

}  // namespace
}  // namespace lastcall::testing
