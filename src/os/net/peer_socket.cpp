#include "os/net/peer_socket.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include "os/net/socket_diagnostics.hpp"

namespace lastcall::os {

std::optional<std::uint64_t> find_peer_inode(int socket, const address& peer) noexcept {
  sockaddr_in local{};
  socklen_t local_size = sizeof local;
  if (peer.family() != AF_INET || ::getsockname(socket, reinterpret_cast<sockaddr*>(&local), &local_size) != 0) {
    return std::nullopt;
  }
  const auto& remote = *reinterpret_cast<const sockaddr_in*>(peer.data());
  const inet_diag_req_v2 filter{.sdiag_family = AF_INET,
                                .sdiag_protocol = IPPROTO_TCP,
                                .id = {.idiag_sport = remote.sin_port,
                                       .idiag_dport = local.sin_port,
                                       .idiag_src = {remote.sin_addr.s_addr},
                                       .idiag_dst = {local.sin_addr.s_addr},
                                       .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  const auto reply = query_socket_diagnostics<inet_diag_msg>(filter, NLM_F_REQUEST);
  if (!reply || reply->header.nlmsg_type != SOCK_DIAG_BY_FAMILY) return std::nullopt;
  // The lookup returns the listener if no connection matches.
  if (reply->payload.idiag_state == TCP_LISTEN) return std::nullopt;
  return reply->payload.idiag_inode;
}

}  // namespace lastcall::os
