#pragma once

#include <sys/types.h>

#include <cerrno>
#include <csignal>
#include <cstddef>
#include <ctime>
#include <utility>

namespace lastcall {

/// Returns the result of `write_bytes`, a system call that writes `byte_count` bytes to a socket, with its `errno`, and
/// discards the SIGPIPE that it may raise. `sendfile` and `splice` have no `MSG_NOSIGNAL`. The signal's disposition
/// belongs to the program, and a permanent mask would be inherited by the processes that a handler starts.
ssize_t write_without_sigpipe(std::size_t byte_count, auto write_bytes) noexcept {
  sigset_t signals{};
  sigset_t previous_mask{};
  ::sigemptyset(&signals);
  ::sigaddset(&signals, SIGPIPE);
  ::pthread_sigmask(SIG_BLOCK, &signals, &previous_mask);
  const ssize_t result = write_bytes();
  if (::sigismember(&previous_mask, SIGPIPE) == 1) return result;
  const int error_number = errno;
  // A call that fails after a partial write raises the signal too, and returns the partial count.
  if (result < 0 ? error_number == EPIPE : std::cmp_less(result, byte_count)) {
    const std::timespec no_wait{};
    ::sigtimedwait(&signals, nullptr, &no_wait);
  }
  ::pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
  errno = error_number;
  return result;
}

}  // namespace lastcall
