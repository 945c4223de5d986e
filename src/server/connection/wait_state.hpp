#pragma once

#include <cstdint>

namespace lastcall {

/// The event that a connection is waiting for. It selects the connection's timeout; see `timeout_queues`.
enum class wait_state : std::uint8_t {
  // `session::get_wait_state` returns these.
  handler,      ///< A handler must make progress. There is no timeout.
  idle,         ///< No request is in progress.
  head,         ///< The rest of a request head must arrive.
  body,         ///< More of a request body must arrive.
  streams,      ///< HTTP/2 streams are open. The session checks for stalled streams at each expiry.
  message,      ///< The next WebSocket message may arrive. There is no timeout.
  close_reply,  ///< The client must acknowledge a GOAWAY or a close frame.

  // The connection derives these from its transport.
  handshake,  ///< The TLS handshake is incomplete. A drain treats the connection as idle.
  memory,     ///< The TLS handshake is deferred until there is memory for it, which is polled.
  writable,   ///< The socket's send buffer is full.
  delivery,   ///< The client must acknowledge the written bytes. The kernel has no event for that, so it is polled.
  deletion,   ///< The socket is closed. This must be the last enumerator.
};

}  // namespace lastcall
