// A service that injects the fault selected by the setting FAULT.

#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <print>

#include <lastcall/lastcall.hpp>

namespace lc = lastcall;

namespace {

[[noreturn]] void hang() {
  while (true) ::pause();
}

struct logging_resource {
  logging_resource() = default;
  logging_resource(const logging_resource&) = delete;
  logging_resource& operator=(const logging_resource&) = delete;
  ~logging_resource() { std::ignore = ::write(STDOUT_FILENO, "resource destroyed\n", is_enabled ? 19 : 0); }

  static inline bool is_enabled = true;
};

}  // namespace

int main(int argc, char** argv) {
  auto app = std::make_unique<lc::service>("faulty", argc, argv);
  const std::string fault = app->setting("FAULT", "", "The fault to inject");
  logging_resource::is_enabled = fault != "log";
  (void)app->resource("db", [] { return logging_resource{}; });

  app->get("/hang", [](lc::request&) -> lc::response { hang(); });
  app->get("/hang-blocking", lc::blocking([](lc::request&) -> lc::response { hang(); }));
  app->get("/throw", [](lc::request&) -> lc::response { throw std::runtime_error{std::string(1000, 'x')}; });
  app->get("/segfault", [](lc::request&) { return lc::json(std::raise(SIGSEGV)); });
  app->get("/segfault-blocking", lc::blocking([](lc::request&) { return lc::json(std::raise(SIGSEGV)); }));
  app->get("/segfault-resumed", [](lc::request&) -> lc::task<lc::response> {
    co_await lc::sleep(std::chrono::milliseconds{1});
    co_return lc::json(std::raise(SIGSEGV));
  });
  app->get("/terminate", [](lc::request&) -> lc::response { std::terminate(); });
  app->on_shutdown("check_context", [&](const lc::context& hook_context) {
    if (hook_context.work_remains) std::println(stderr, "hook saw work_remains");
    if (fault == "hook") hang();
  });
  if (fault == "ready-hook") app->on_ready("register", [] { throw std::runtime_error{"no registry"}; });
  if (fault == "check") app->ready_when("db", [] { return false; });
  if (fault == "exit") (void)std::atexit(hang);
  if (fault == "open") (void)app->resource("model", [] -> int { throw std::runtime_error{"no such file"}; });
  if (fault == "slow-open") {
    (void)app->resource("model", [] -> lc::task<int> {
      co_await lc::sleep(std::chrono::hours{1});
      co_return 0;
    });
  }
  if (fault != "embedded") return app->run();

  app->start();
  app->spawn("forever", [] { hang(); });
  app->request_stop();
  const lc::report stop_report = app->wait();
  app.reset();
  std::println(stderr, "the program continues after {} was stuck", stop_report.stuck.front().name);
  ::_exit(42);
}
