#pragma once

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <utility>

#include "os/descriptor.hpp"

namespace lastcall::os {

template <class Payload>
struct netlink_message {
  nlmsghdr header;
  Payload payload;
};

/// Sends `filter` to the kernel's socket diagnostics with the netlink `flags`, and returns the start of the first
/// reply. Returns nullopt if a system call fails, or if the reply is too short to hold a `Payload`.
template <class Payload>
std::optional<netlink_message<Payload>> query_socket_diagnostics(const inet_diag_req_v2& filter,
                                                                 std::uint16_t flags) noexcept {
  const netlink_message<inet_diag_req_v2> query{
      .header = {.nlmsg_len = sizeof query, .nlmsg_type = SOCK_DIAG_BY_FAMILY, .nlmsg_flags = flags},
      .payload = filter};
  netlink_message<Payload> reply{};
  const descriptor kernel{::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG)};
  if (::send(kernel.get(), &query, sizeof query, 0) < 0 ||
      std::cmp_less(::recv(kernel.get(), &reply, sizeof reply, MSG_DONTWAIT), sizeof reply)) {
    return std::nullopt;
  }
  return reply;
}

}  // namespace lastcall::os
