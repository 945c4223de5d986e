// Tests which of an app's processes receive its stop signal, and how often.

#include "proxy/proxied_service.hpp"

namespace lastcall::testing {
namespace {

/// A server that logs each stop signal, and then needs 200 ms to finish. With WORKERS, it is also a master process
/// that stops its worker.
constexpr std::string_view signal_logging_server = R"(
import http.server, os, signal, threading
signals = {signal.SIGTERM, signal.SIGQUIT}
signal.pthread_sigmask(signal.SIG_BLOCK, signals)
server = http.server.HTTPServer((os.environ["HOST"], int(os.environ["PORT"])), http.server.SimpleHTTPRequestHandler)
worker = os.fork() if "WORKERS" in os.environ else None
role = "worker" if worker == 0 else "server"
threading.Thread(target=server.serve_forever, daemon=True).start()
received = signal.sigwaitinfo(signals)
if worker:
    os.kill(worker, signal.SIGTERM)
while received:
    sender = "parent" if worker == 0 and received.si_pid == os.getppid() else "supervisor"
    os.write(1, f"{role} received {signal.Signals(received.si_signo).name} from {sender}\n".encode())
    received = signal.sigtimedwait(signals, 0.2)
if worker:
    os.waitpid(worker, 0)
os.write(1, f"{role} finished\n".encode())
os._exit(int(os.environ.get("CODE", 0)))
)";

struct ProxySignal : ::testing::Test {
  ProxySignal() { std::ofstream{root / "server.py"} << signal_logging_server; }

  /// Starts and stops `script`, and returns the output. Expects `exit_code`, and that the server finished after exactly
  /// one signal.
  static std::string expect_one_signal(const std::string& script, int exit_code = 0,
                                       std::vector<std::string> flags = {}) {
    SCOPED_TRACE(script);
    proxied_service app{std::move(flags), script};
    app.wait_for_line("took over");
    EXPECT_EQ(app.stop(), exit_code);
    const std::string output = app.supervisor.read_all_output();
    EXPECT_EQ(app.supervisor.get_output().count("server received"), 1) << output;
    EXPECT_THAT(output, HasSubstr("server finished"));
    return output;
  }

  temporary_directory root;
  const std::string server = std::format("python3 '{}'", root / "server.py");
};

TEST_F(ProxySignal, WaitsForServerBehindShellAndUsesItsExitCode) {
  expect_one_signal(server + "; exit $?");
  expect_one_signal("CODE=3 " + server + "; exit $?", 3);
}

TEST_F(ProxySignal, SignalsServerBehindNpmOnce) {
  std::ofstream{root / "package.json"} << std::format(R"({{"scripts": {{"start": "exec {}"}}}})", server);
  expect_one_signal(std::format("HOME='{0}' exec npm --offline --no-update-notifier --prefix '{0}' start", root / ""));
}

TEST_F(ProxySignal, RunsScriptTrapWithoutSecondSignalToServer) {
  const std::string script =
      std::format("trap 'kill $! 2>/dev/null; wait; echo cleaned up; exit 0' TERM\n{} &\nwait", server);
  EXPECT_THAT(expect_one_signal(script), HasSubstr("cleaned up"));
}

TEST_F(ProxySignal, LetsMasterSignalItsWorkers) {
  const std::string output = expect_one_signal("WORKERS=1 exec " + server);
  EXPECT_THAT(output, HasSubstr("worker received SIGTERM from parent"));
  EXPECT_THAT(output, Not(HasSubstr("worker received SIGTERM from supervisor")));
}

TEST_F(ProxySignal, SignalsHelperAfterServerExits) {
  const std::string helper = "sh -c 'trap \"echo helper finished; exit\" TERM; sleep 600 & wait' &\n";
  EXPECT_THAT(expect_one_signal(helper + "exec " + server),
              ::testing::ContainsRegex("server finished.*helper finished"));
}

TEST_F(ProxySignal, SendsConfiguredStopSignal) {
  EXPECT_THAT(expect_one_signal("exec " + server, 0, {"--stop-signal=sigquit"}), HasSubstr("server received SIGQUIT"));
}

}  // namespace
}  // namespace lastcall::testing
