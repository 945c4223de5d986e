#include <sys/resource.h>

#include <csignal>
#include <thread>

#include <lastcall/os/crash.hpp>
#include <lastcall/os/watchdog.hpp>

#include "os/fixtures.hpp"

namespace lastcall::os {
namespace {

using testing::ExitedWithCode;
using testing::HasSubstr;
using testing::KilledBySignal;

enum class log_reader : std::uint8_t { reading, stalled, closed };

void set_stderr(log_reader reader) {
  if (reader == log_reader::reading) return;
  (void)std::signal(SIGPIPE, SIG_DFL);
  test_pipe pipe;
  pipe.fill();
  ::dup2(pipe.writer.get(), STDERR_FILENO);
  if (reader == log_reader::stalled) pipe.reader.release();
}

[[noreturn]] void run_past_deadline(log_reader reader, bool with_work = true) {
  set_stderr(reader);
  lifecycle service_lifecycle{{.grace = 400ms, .cleanup = 400ms}};
  arm_watchdog(service_lifecycle, log_format::json);
  const auto holder = with_work ? service_lifecycle.get_work_tracker()->try_hold("job") : std::nullopt;
  service_lifecycle.start();
  service_lifecycle.request_stop();
  while (true) ::pause();
}

TEST_F(WatchdogDeathTest, LogsStuckWork) {
  EXPECT_EXIT(run_past_deadline(log_reader::reading), ExitedWithCode(1), HasSubstr(R"("exit_code":1,"stuck":"job ()"));
  EXPECT_EXIT(run_past_deadline(log_reader::reading, false), ExitedWithCode(1),
              HasSubstr(R"("stuck":"destructors or exit handlers")"));
}

TEST_F(WatchdogDeathTest, ExitsWhenLogReaderIsStalledOrClosed) {
  EXPECT_EXIT(run_past_deadline(log_reader::stalled), ExitedWithCode(1), "");
  EXPECT_EXIT(run_past_deadline(log_reader::closed), ExitedWithCode(1), "");
}

void crash_with(void (*trigger)(), log_format format = log_format::json, log_reader reader = log_reader::reading) {
  const rlimit no_core{};
  ::setrlimit(RLIMIT_CORE, &no_core);
  (void)std::signal(SIGSEGV, SIG_DFL);  // log_crashes would not replace a sanitizer's handler.
  set_stderr(reader);
  log_crashes(format);
  std::thread{[trigger] {
    prepare_thread_for_crash();
    trigger();
  }}.join();
}

void raise_segv() {
  (void)std::raise(SIGSEGV);
}

void throw_two_lines() {
  throw std::runtime_error{"a\n\"b\""};
}

void overflow_stack() {
  std::array<volatile char, 1024> frame{};
  if (frame[0] == 0) overflow_stack();
  frame[1] = 1;
}

constexpr const char* segv_line = R"(\{"time":"20[0-9-]{8}T[0-9:]{8}\.[0-9]{3}Z","level":"error","message":"crashed",)"
                                  R"("cause":"SIGSEGV","pid":[0-9]+\})"
                                  "\n";

TEST_F(CrashLogDeathTest, WritesOneLineForFatalSignal) {
  EXPECT_EXIT(crash_with(raise_segv), KilledBySignal(SIGSEGV), testing::MatchesRegex(segv_line));
  EXPECT_EXIT(crash_with(overflow_stack), KilledBySignal(SIGSEGV), testing::MatchesRegex(segv_line));
}

TEST_F(CrashLogDeathTest, WritesOneLineForTerminate) {
  EXPECT_EXIT(
      crash_with(throw_two_lines, log_format::text), KilledBySignal(SIGABRT),
      testing::MatchesRegex("[0-9:.]{12} error   crashed cause=\"uncaught exception: a[?]{2}b[?]\" pid=[0-9]+\n"));
  EXPECT_EXIT(crash_with(std::terminate, log_format::text), KilledBySignal(SIGABRT),
              testing::MatchesRegex("[0-9:.]{12} error   crashed cause=\"std::terminate\" pid=[0-9]+\n"));
}

TEST_F(CrashLogDeathTest, PreservesSignalWhenLogReaderIsStalledOrClosed) {
  EXPECT_EXIT(crash_with(raise_segv, log_format::json, log_reader::stalled), KilledBySignal(SIGSEGV), "");
  EXPECT_EXIT(crash_with(raise_segv, log_format::json, log_reader::closed), KilledBySignal(SIGSEGV), "");
}

TEST_F(CrashLogDeathTest, PreservesExistingSignalHandler) {
  const auto program = [] {
    (void)std::signal(SIGBUS, [](int) { ::_exit(7); });
    log_crashes();
    (void)std::raise(SIGBUS);
  };
  EXPECT_EXIT(program(), ExitedWithCode(7), testing::Eq(""));
}

}  // namespace
}  // namespace lastcall::os
