#include "os/net/tcp_handshakes.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "os/net/socket_diagnostics.hpp"

namespace lastcall::os {
namespace {

std::optional<bool> query_handshakes(std::uint8_t family, std::uint16_t port) noexcept {
  const inet_diag_req_v2 filter{.sdiag_family = family,
                                .sdiag_protocol = IPPROTO_TCP,
                                .idiag_states = 1U << TCP_SYN_RECV,
                                .id = {.idiag_sport = htons(port)}};
  // The first message decides: it is a matching socket, the end of the list with its error number, or an error.
  const auto reply = query_socket_diagnostics<int>(filter, NLM_F_REQUEST | NLM_F_DUMP);
  if (!reply) return std::nullopt;
  if (reply->header.nlmsg_type == SOCK_DIAG_BY_FAMILY) return true;
  return reply->header.nlmsg_type == NLMSG_DONE && reply->payload == 0 ? std::optional{false} : std::nullopt;
}

}  // namespace

std::optional<bool> has_pending_handshakes(std::uint16_t port) noexcept {
  const auto over_ipv4 = query_handshakes(AF_INET, port);
  return over_ipv4 == false ? query_handshakes(AF_INET6, port) : over_ipv4;
}

}  // namespace lastcall::os
