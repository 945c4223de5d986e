#pragma once

// Options and kernel state of a socket. A query returns zero where it does not apply, as on a Unix socket.

#include <netinet/tcp.h>

#include <cstddef>

namespace lastcall::os {

/// Sets an integer socket option. Returns false on failure.
bool set_option(int socket, int level, int name, int value) noexcept;
int get_option(int socket, int level, int name) noexcept;
tcp_info get_tcp_info(int socket) noexcept;

/// Returns the number of bytes written and not yet acknowledged; a FIN counts as one. `socket` must be a TCP socket.
std::size_t count_unacknowledged_bytes(int socket) noexcept;
/// Returns the number of bytes in the receive queue.
std::size_t count_unread_bytes(int socket) noexcept;
/// Returns true if the peer has acknowledged our FIN, and so every byte before it. For TCP only.
bool is_close_acknowledged(int socket) noexcept;
/// Returns true if the peer has closed or half-closed the connection.
bool has_peer_closed(int socket) noexcept;
/// Makes `close` send a reset, so that the peer cannot mistake a truncated response for a complete one.
void reset_on_close(int socket) noexcept;

}  // namespace lastcall::os
