#include "os/signals/signal_queue.hpp"

#include <sys/signalfd.h>

#include <csignal>

namespace lastcall::os {

signal_queue::signal_queue(std::span<const int> numbers) {
  sigset_t mask{};
  ::sigemptyset(&mask);
  for (const int number : numbers) ::sigaddset(&mask, number);
  ::pthread_sigmask(SIG_BLOCK, &mask, nullptr);
  // While SIGCHLD is ignored, the kernel discards the status of a child.
  if (::sigismember(&mask, SIGCHLD) == 1) (void)std::signal(SIGCHLD, SIG_DFL);
  queue_ = descriptor{check_syscall(::signalfd(-1, &mask, SFD_NONBLOCK | SFD_CLOEXEC), "cannot create a signalfd")};
}

std::optional<int> signal_queue::try_read() const noexcept {
  signalfd_siginfo info{};
  if (::read(get(), &info, sizeof info) <= 0) return std::nullopt;
  return static_cast<int>(info.ssi_signo);
}

}  // namespace lastcall::os
