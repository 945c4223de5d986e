#include "os/log/raw_output.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>

namespace lastcall::os {

void block_sigpipe() noexcept {
  sigset_t blocked{};
  ::sigemptyset(&blocked);
  ::sigaddset(&blocked, SIGPIPE);
  ::sigaddset(&blocked, SIGXFSZ);
  ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
}

std::size_t write_all(int descriptor, std::string_view bytes) noexcept {
  std::size_t total = 0;
  while (total < bytes.size()) {
    const std::string_view remaining = bytes.substr(total);
    const auto written = ::write(descriptor, remaining.data(), remaining.size());
    if (written >= 0) {
      total += static_cast<std::size_t>(written);
    } else if (errno == EAGAIN) {  // Another process made the shared descriptor non-blocking.
      pollfd writable{.fd = descriptor, .events = POLLOUT};
      ::poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      break;
    }
  }
  return total;
}

void grow_output_buffer(int descriptor) noexcept {
  constexpr int max_bytes = 1 << 20;
  if (const int pipe_bytes = ::fcntl(descriptor, F_GETPIPE_SZ); pipe_bytes > 0) {
    if (pipe_bytes < max_bytes) ::fcntl(descriptor, F_SETPIPE_SZ, 2 * pipe_bytes);
    return;
  }
  int socket_bytes = 0;
  socklen_t size = sizeof socket_bytes;
  if (::getsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &socket_bytes, &size) == 0 && socket_bytes < max_bytes) {
    ::setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &socket_bytes, size);  // The kernel doubles the value.
  }
}

}  // namespace lastcall::os
