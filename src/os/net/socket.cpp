#include "os/net/socket.hpp"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

namespace lastcall::os {
namespace {

std::size_t get_queue_size(int socket, unsigned long request) noexcept {
  int bytes = 0;
  return ::ioctl(socket, request, &bytes) == 0 ? static_cast<std::size_t>(bytes) : 0;
}

}  // namespace

bool set_option(int socket, int level, int name, int value) noexcept {
  return ::setsockopt(socket, level, name, &value, sizeof value) == 0;
}

int get_option(int socket, int level, int name) noexcept {
  int value = 0;
  socklen_t size = sizeof value;
  ::getsockopt(socket, level, name, &value, &size);
  return value;
}

tcp_info get_tcp_info(int socket) noexcept {
  tcp_info info{};
  socklen_t size = sizeof info;
  ::getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size);
  return info;
}

std::size_t count_unacknowledged_bytes(int socket) noexcept {
  return get_queue_size(socket, SIOCOUTQ);
}

std::size_t count_unread_bytes(int socket) noexcept {
  return get_queue_size(socket, SIOCINQ);
}

bool is_close_acknowledged(int socket) noexcept {
  const int state = get_tcp_info(socket).tcpi_state;
  return state == TCP_FIN_WAIT2 || state == TCP_TIME_WAIT || state == TCP_CLOSE;
}

bool has_peer_closed(int socket) noexcept {
  pollfd state{.fd = socket, .events = POLLRDHUP};
  return ::poll(&state, 1, 0) == 1;
}

void reset_on_close(int socket) noexcept {
  const linger no_linger{.l_onoff = 1, .l_linger = 0};
  ::setsockopt(socket, SOL_SOCKET, SO_LINGER, &no_linger, sizeof no_linger);
}

}  // namespace lastcall::os
