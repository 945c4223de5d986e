#include "os/net/blocking_socket.hpp"

#include <poll.h>

#include <algorithm>
#include <array>

#include "os/net/socket.hpp"

namespace lastcall::os {

blocking_socket::blocking_socket(const address& peer, time_point deadline, int cancel_descriptor)
    : socket_{::socket(peer.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)},
      deadline_{deadline},
      cancel_descriptor_{cancel_descriptor} {
  const std::string context = "cannot connect to " + peer.to_text();
  if (::connect(check_syscall(socket_.get(), context), peer.data(), peer.size()) == 0) return;
  if (errno != EINPROGRESS) check_syscall(-1, context);
  wait_for_events(POLLOUT, context);
  if (const int error = get_option(socket_.get(), SOL_SOCKET, SO_ERROR)) {
    throw std::system_error{error, std::generic_category(), context};
  }
}

void blocking_socket::wait_for_events(short events, const std::string& context) const {
  using std::chrono::milliseconds;
  std::array<pollfd, 2> descriptors{
      {{.fd = socket_.get(), .events = events}, {.fd = cancel_descriptor_, .events = POLLIN}}};
  for (duration remaining{}; (remaining = deadline_ - clock::now()) > duration::zero();) {
    const auto timeout = std::chrono::ceil<milliseconds>(std::min<duration>(remaining, std::chrono::hours{1}));
    if (::poll(descriptors.data(), descriptors.size(), static_cast<int>(timeout.count())) <= 0) continue;
    if (descriptors[1].revents != 0) throw std::system_error{ECANCELED, std::generic_category(), context};
    return;
  }
  throw std::system_error{ETIMEDOUT, std::generic_category(), context};
}

void blocking_socket::send(std::string_view bytes) const {
  const std::string context = "cannot send";
  while (!bytes.empty()) {
    wait_for_events(POLLOUT, context);
    const auto sent = static_cast<int>(::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL));
    if (sent >= 0 || errno != EAGAIN) bytes.remove_prefix(check_syscall(sent, context));
  }
}

void blocking_socket::half_close() const noexcept {
  ::shutdown(socket_.get(), SHUT_WR);
}

void blocking_socket::read_chunks(const std::function<bool(std::string_view)>& consume) const {
  const std::string context = "no complete response";
  std::array<char, 16384> buffer{};
  while (true) {
    wait_for_events(POLLIN, context);
    const auto count = static_cast<int>(::recv(socket_.get(), buffer.data(), buffer.size(), 0));
    if (count < 0 && errno == EAGAIN) continue;
    if (check_syscall(count, context) == 0 || !consume({buffer.data(), static_cast<std::size_t>(count)})) return;
  }
}

std::string blocking_socket::read_to_end(std::size_t max_bytes) const {
  std::string bytes;
  read_chunks([&](std::string_view chunk) {
    bytes += chunk.substr(0, max_bytes - bytes.size());
    return true;
  });
  return bytes;
}

uid_t blocking_socket::get_peer_uid() const {
  ucred peer{};
  socklen_t size = sizeof peer;
  check_syscall(::getsockopt(socket_.get(), SOL_SOCKET, SO_PEERCRED, &peer, &size),
                "cannot read the peer's credentials");
  return peer.uid;
}

}  // namespace lastcall::os
