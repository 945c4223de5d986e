#include <poll.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <csignal>
#include <cstring>
#include <exception>
#include <initializer_list>
#include <memory>
#include <string_view>

#include <lastcall/os/crash.hpp>

#include "os/log/crash_line.hpp"
#include "os/log/log_line.hpp"
#include "os/log/raw_output.hpp"
#include "os/signals/signal_policy.hpp"

namespace lastcall::os {
namespace {

constinit std::atomic<log_format> crash_format{log_format::automatic};
constinit std::atomic_flag crash_logged;

/// Is async-signal-safe, and waits at most 50 ms for standard error to become writable.
void write_crash_line(std::initializer_list<std::string_view> cause) noexcept {
  if (crash_logged.test_and_set()) return;
  const crash_line line{crash_format, cause};
  block_sigpipe();
  pollfd writable{.fd = STDERR_FILENO, .events = POLLOUT};
  if (::poll(&writable, 1, 50) == 1) write_all(STDERR_FILENO, line.get_text());
}

[[noreturn]] void terminate_by_signal(int number) noexcept {
  (void)std::signal(number, SIG_DFL);
  sigset_t mask{};
  ::sigemptyset(&mask);
  ::sigaddset(&mask, number);
  ::pthread_sigmask(SIG_UNBLOCK, &mask, nullptr);
  (void)std::raise(number);
  ::_exit(128 + number);  // PID 1 is not terminated by a signal that has no handler.
}

[[noreturn]] void on_terminate() noexcept {
  try {
    if (const auto error = std::current_exception()) std::rethrow_exception(error);
    write_crash_line({"std::terminate"});
  } catch (const std::exception& error) {
    write_crash_line({"uncaught exception: ", error.what()});
  } catch (...) {
    write_crash_line({"uncaught exception"});
  }
  std::abort();
}

class alternate_stack {
 public:
  alternate_stack() {
    stack_t current{};
    ::sigaltstack(nullptr, &current);
    if ((current.ss_flags & SS_DISABLE) == 0) return;
    memory_ = std::make_unique_for_overwrite<memory>();
    const stack_t replacement{.ss_sp = memory_->data(), .ss_size = memory_->size()};
    ::sigaltstack(&replacement, nullptr);
  }
  alternate_stack(const alternate_stack&) = delete;
  alternate_stack& operator=(const alternate_stack&) = delete;
  ~alternate_stack() {
    const stack_t disabled{.ss_flags = SS_DISABLE};
    if (memory_) ::sigaltstack(&disabled, nullptr);
  }

 private:
  using memory = std::array<std::byte, std::size_t{64} * 1024>;
  std::unique_ptr<memory> memory_;
};

}  // namespace

void crash_with_signal(int number) noexcept {
  write_crash_line({"SIG", ::sigabbrev_np(number)});
  terminate_by_signal(number);
}

void log_crashes(log_format format) {
  prepare_crash_line();
  crash_format = resolve_log_format(format, STDERR_FILENO);
  std::set_terminate(on_terminate);
  struct sigaction action{};
  action.sa_handler = crash_with_signal;
  action.sa_flags = SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) {
    struct sigaction previous{};
    ::sigaction(number, nullptr, &previous);
    if (previous.sa_handler == SIG_DFL) ::sigaction(number, &action, nullptr);
  }
  prepare_thread_for_crash();
}

void prepare_thread_for_crash() {
  if (crash_format != log_format::automatic) {
    thread_local const alternate_stack stack;
  }
}

}  // namespace lastcall::os
