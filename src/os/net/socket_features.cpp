#include "os/net/socket_features.hpp"

#include <linux/netlink.h>
#include <linux/sockios.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <climits>

#include "os/descriptor.hpp"
#include "os/net/shadow_listeners.hpp"
#include "os/net/socket.hpp"

namespace lastcall::os {
namespace {

bool test_shadow_fence() noexcept {
  const descriptor probe{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const sockaddr_in loopback{.sin_family = AF_INET, .sin_addr = {.s_addr = htonl(INADDR_LOOPBACK)}};
  return set_option(probe.get(), SOL_SOCKET, SO_REUSEADDR, 1) &&
         ::bind(probe.get(), reinterpret_cast<const sockaddr*>(&loopback), sizeof loopback) == 0 &&
         ::listen(probe.get(), 0) == 0 && !open_shadow_listeners(probe.get()).empty();
}

socket_features test_socket_features() noexcept {
  const descriptor probe{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  int byte_count = 0;
  socket_features features{.send_queue_size = ::ioctl(probe.get(), SIOCOUTQ, &byte_count) == 0,
                           // gVisor accepts the option and ignores it, so it is read back.
                           .fence = set_option(probe.get(), SOL_SOCKET, SO_BINDTOIFINDEX, INT_MAX) &&
                                    get_option(probe.get(), SOL_SOCKET, SO_BINDTOIFINDEX) == INT_MAX,
                           .handshake_count = static_cast<bool>(
                               descriptor{::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)})};
  features.shadow_fence = !features.fence && test_shadow_fence();
  return features;
}

}  // namespace

std::string socket_features::describe_missing() const {
  std::string text;
  const auto add = [&text](const char* part) { text.append(text.empty() ? "" : "; ").append(part); };
  if (!send_queue_size)
    add("SIOCOUTQ: a response counts as delivered when the close of its connection is acknowledged");
  if (shadow_fence) add("SO_BINDTOIFINDEX: a second listener on each interface refuses new clients");
  if (!fence && !shadow_fence) add("SO_BINDTOIFINDEX: the listener closes as soon as its queue is empty");
  if ((fence || shadow_fence) && !handshake_count) add("NETLINK_SOCK_DIAG: a stop always waits 1 s for TCP handshakes");
  return text;
}

const socket_features& get_socket_features() noexcept {
  static const socket_features features = test_socket_features();
  return features;
}

}  // namespace lastcall::os
