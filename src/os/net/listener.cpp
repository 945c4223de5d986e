#include "os/net/listener.hpp"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/stat.h>

#include <cassert>
#include <climits>
#include <format>
#include <stdexcept>
#include <utility>

#include "os/net/shadow_listeners.hpp"
#include "os/net/socket.hpp"
#include "os/net/socket_features.hpp"

namespace lastcall::os {
namespace {

descriptor create_stream_socket(int family) {
  return descriptor{::socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
}

/// Returns the inode number of `path`, or 0 if it is not a socket.
ino_t get_socket_inode(const std::string& path) noexcept {
  struct stat file{};
  return ::lstat(path.c_str(), &file) == 0 && S_ISSOCK(file.st_mode) ? file.st_ino : 0;
}

std::uint64_t get_descriptor_inode(int number) noexcept {
  struct stat status{};
  ::fstat(number, &status);
  return status.st_ino;
}

void remove_if_stale(const address& local_address) {
  if (get_socket_inode(local_address.host()) == 0) return;
  const descriptor probe = create_stream_socket(AF_UNIX);
  if (::connect(probe.get(), local_address.data(), local_address.size()) < 0 && errno == ECONNREFUSED)
    ::unlink(local_address.host().c_str());
}

}  // namespace

listener::listener(const address& local_address)
    : socket_{create_stream_socket(local_address.family())}, address_{local_address} {
  if (!socket_ && errno == EAFNOSUPPORT && local_address.host() == "::") {
    address_ = address::parse("0.0.0.0", local_address.port()).value();
    socket_ = create_stream_socket(AF_INET);
  }
  const std::string context = "cannot listen on " + address_.to_text();
  check_syscall(get(), context);
  if (address_.family() == AF_UNIX) {
    remove_if_stale(address_);
  } else {
    set_option(get(), SOL_SOCKET, SO_REUSEADDR, 1);
    set_option(get(), IPPROTO_TCP, TCP_NODELAY, 1);  // Accepted sockets inherit it.
    if (address_.family() == AF_INET6) set_option(get(), IPPROTO_IPV6, IPV6_V6ONLY, 0);
  }
  check_syscall(::bind(get(), address_.data(), address_.size()), context);
  check_syscall(::listen(get(), INT_MAX), context);  // The kernel limits this to net.core.somaxconn.
  address_ = address::from_socket(get());
  id_ = get_descriptor_inode(get());
  if (address_.family() == AF_UNIX) socket_inode_ = get_socket_inode(address_.host());
}

listener::listener(descriptor inherited)
    : socket_{std::move(inherited)},
      address_{address::from_socket(get())},
      id_{get_descriptor_inode(get())},
      is_shared_{true} {
  if (get_option(get(), SOL_SOCKET, SO_ACCEPTCONN) == 0 || get_option(get(), SOL_SOCKET, SO_TYPE) != SOCK_STREAM) {
    // Release the descriptor without closing it, because another part of the program may own it.
    throw std::runtime_error{
        std::format("inherited descriptor {} is not a listening stream socket", socket_.release())};
  }
  ::fcntl(get(), F_SETFD, FD_CLOEXEC);
  ::fcntl(get(), F_SETFL, O_NONBLOCK);
  set_option(get(), IPPROTO_TCP, TCP_NODELAY, 1);
}

void listener::take_ownership() noexcept {
  if (std::exchange(is_shared_, false) && address_.family() == AF_UNIX)
    socket_inode_ = get_socket_inode(address_.host());
}

listener::~listener() {
  remove_socket_file();
}

void listener::remove_socket_file() noexcept {
  // Compare inodes, because a successor may have bound its own socket to the path.
  if (socket_inode_ != 0 && get_socket_inode(address_.host()) == std::exchange(socket_inode_, 0))
    ::unlink(address_.host().c_str());
}

std::expected<accepted_socket, int> listener::accept() const noexcept {
  address peer;
  socklen_t size = sizeof(sockaddr_storage);
  descriptor accepted{::accept4(get(), peer.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  if (!accepted) return std::unexpected{errno};
  return accepted_socket{.socket = std::move(accepted), .peer = peer.ip()};
}

bool listener::fence() noexcept {
  assert(!is_shared_);
  if (address_.family() == AF_UNIX) {
    remove_socket_file();
    return true;
  }
  // No packet arrives on an interface that does not exist, so a new SYN finds no listener.
  if (get_socket_features().fence) return set_option(get(), SOL_SOCKET, SO_BINDTOIFINDEX, INT_MAX);
  if (shadow_listeners_.empty()) shadow_listeners_ = open_shadow_listeners(get());
  return !shadow_listeners_.empty();
}

std::optional<std::size_t> listener::get_queue_length() const noexcept {
  // For a listener, these two fields hold the backlog limit and the queue length.
  const tcp_info info = get_tcp_info(get());
  return info.tcpi_sacked > 0 ? std::optional<std::size_t>{info.tcpi_unacked} : std::nullopt;
}

std::size_t listener::reset_queued_connections() const noexcept {
  constexpr std::size_t max_count = 65'536;  // Without a fence, clients can refill the queue indefinitely.
  std::size_t count = 0;
  for (; count < max_count; ++count) {
    const auto accepted = accept();
    if (!accepted) break;
    reset_on_close(accepted->socket.get());
  }
  return count + count_queued_connections();  // `accept` fails when no descriptor is free.
}

}  // namespace lastcall::os
