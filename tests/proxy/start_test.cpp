// Tests the arguments, environment and working directory that `lastcall run --proxy` passes to an app, and its
// diagnosis of an unreachable app.

#include <filesystem>

#include "proxy/proxied_service.hpp"

namespace lastcall::testing {
namespace {

/// Returns a Node.js program that responds with `expression`, in which `request` and `env` are defined.
std::string make_node_server(std::string_view expression, std::string_view listen = "env.PORT, env.HOST") {
  return std::format(R"(const env = process.env; require("http").createServer((request, response) => {{
  response.end(String({})); }}).listen({}))",
                     expression, listen);
}

std::string make_node_script(const std::string& program) {
  return std::format("exec node -e '{}'", program);
}

std::string fetch_root(std::uint16_t port) {
  return client{port}.send_request(make_get("/")).body;
}

TEST(ProxyStart, ReplacesPlaceholdersInArguments) {
  const process run{{get_program_path("lastcall"), "run", "--proxy", "--port=0", "--", "node", "-e",
                     make_node_server(R"(process.argv[1] == env.HOST + ":" + env.PORT)"), "{host}:{port}"}};
  EXPECT_EQ(fetch_root(run.wait_until_ready()), "true");
}

TEST(ProxyStart, ResolvesWorkingDirectorySymlinkAtEachStart) {
  for (const bool uses_flag : {false, true}) {
    const temporary_directory root;
    for (const char* release : {"one", "two"}) std::filesystem::create_directory(root / release);
    std::filesystem::create_symlink("one", root / "current");
    const std::vector<std::string> wrapper_command{"env", "--chdir=" + root / "current", "PWD=" + root / "current"};
    const supervised_service app{{"--proxy", "--chdir=" + (uses_flag ? root / "current" : "auto")},
                                 make_node_script(make_node_server("process.cwd()")),
                                 uses_flag ? std::vector<std::string>{} : wrapper_command};
    EXPECT_THAT(fetch_root(app.port()), ::testing::EndsWith("/one"));
    std::filesystem::remove(root / "current");
    EXPECT_THAT(app.restart().read_all_output(), HasSubstr("cannot enter the working directory"));
    std::filesystem::create_symlink("two", root / "current");
    EXPECT_EQ(app.restart().wait(), 0);
    EXPECT_THAT(fetch_root(app.port()), ::testing::EndsWith("/two"));
  }
}

TEST(ProxyStart, EntersReplacedWorkingDirectoryAndToleratesItsRemoval) {
  const temporary_directory root;
  std::filesystem::create_directory(root / "app");
  const supervised_service app{{"--proxy"},
                               make_node_script(make_node_server(R"(require("fs").readlinkSync("/proc/self/cwd"))")),
                               {"env", "--chdir=" + root / "app"}};
  app.wait_for_line("took over");
  std::filesystem::rename(root / "app", root / "old");
  std::filesystem::create_directory(root / "app");
  EXPECT_EQ(app.restart().wait(), 0);
  EXPECT_THAT(fetch_root(app.port()), ::testing::EndsWith("/app"));
  std::filesystem::remove(root / "app");
  EXPECT_EQ(app.restart().wait(), 0);
  EXPECT_THAT(fetch_root(app.port()), ::testing::EndsWith("/old"));
}

TEST(ProxyStart, ReadsEnvFileAtEachStartAndKeepsServingIfItIsInvalid) {
  const temporary_directory root;
  std::ofstream{root / "env"} << "PORT=1\nexport COLOUR='dark red' # a comment\n";
  const proxied_service app{{"--env-file", root / "env"}, make_node_script(make_node_server("env.COLOUR"))};
  EXPECT_EQ(fetch_root(app.port()), "dark red");
  std::ofstream{root / "env"} << "COLOUR=\"unterminated\n";
  EXPECT_THAT(app.restart().read_all_output(), ::testing::ContainsRegex("env:1: .*generation 1 keeps serving"));
  EXPECT_EQ(fetch_root(app.port()), "dark red");
  std::ofstream{root / "env"} << "COLOUR=blue\n";
  EXPECT_EQ(app.restart().wait(), 0);
  EXPECT_EQ(fetch_root(app.port()), "blue");
}

TEST(ProxyStart, PreservesEnvironmentOfApp) {
  const supervised_service app{{"--proxy", "--threads=1", "--log-level=info", "--grace-ms=9s", "--access-log=false"},
                               make_node_script(make_node_server(
                                   "[env.LOG_LEVEL, env.THREADS, env.GRACE_MS, env.ACCESS_LOG, env.LASTCALL_PORT]")),
                               {"env", "LOG_LEVEL=silly", "THREADS=1:5", "GRACE_MS=own", "LASTCALL_PORT=0"}};
  EXPECT_EQ(fetch_root(app.port()), "silly,1:5,own,,");
}

TEST(ProxyStart, SendsReadyHeaders) {
  const proxied_service app{
      {"--ready-path=/up", "--ready-header=Host: shop.test", "--ready-header=X-Key: 7"},
      make_node_script(make_node_server(
          R"(response.statusCode = request.headers.host + request.headers["x-key"] == "shop.test7" ? 200 : 400)"))};
  EXPECT_EQ(fetch_root(app.port()), "400");
}

TEST(ProxyStart, LogsUnexpectedListenAddress) {
  proxied_service other_host{{}, make_node_script(make_node_server("1", R"(env.PORT, "127.0.0.9")"))};
  const proxied_service other_port{{}, make_node_script(make_node_server("1", "0, env.HOST"))};
  EXPECT_THAT(other_port.supervisor.get_output().wait_for_line("the app listens on 127.0.0.1:"), HasSubstr("{port}"));
  EXPECT_EQ(other_host.supervisor.wait(), 1);
  EXPECT_THAT(other_host.supervisor.get_output().wait_for_line("the first start failed"),
              ::testing::ContainsRegex("listens on 127.0.0.9:.*HOSTNAME"));
}

TEST(ProxyStart, ReportsAndKillsAppThatDaemonizes) {
  proxied_service app{{}, "setsid sleep 600 &\necho $! daemon"};
  const pid_t daemon = std::stoi(app.supervisor.get_output().wait_for_line(" daemon"));
  EXPECT_EQ(app.supervisor.wait(), 1);
  EXPECT_THAT(app.supervisor.get_output().wait_for_line("the first start failed"), HasSubstr("foreground"));
  wait_until([&] { return process_status{daemon}.is_dead(); });
}

TEST(ProxyStart, SupervisesServerThatScriptLeavesInBackground) {
  proxied_service app{{}, "(" + node_app_script + ") &"};
  app.wait_for_line("left its server in the background");
  const pid_t first = app.get_serving_pid();
  ::kill(first, SIGKILL);
  app.wait_for_line("generation 1 was killed by SIGKILL");
  EXPECT_NE(app.get_serving_pid(), first);
  EXPECT_EQ(app.stop(), 0);
}

}  // namespace
}  // namespace lastcall::testing
