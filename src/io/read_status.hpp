#pragma once

#include <cstdint>

namespace lastcall {

/// The result of `transport::read`.
enum class read_status : std::uint8_t {
  more,          ///< The buffer was filled, so more input may be available immediately.
  drained,       ///< The socket is empty. New bytes cause a new epoll event.
  deferred,      ///< There is no memory for the TLS handshake yet. The caller must retry later.
  ended,         ///< The peer has closed its end.
  tls_error,     ///< TLS has failed. There may be an alert to send.
  socket_error,  ///< `errno` holds the cause.
};

}  // namespace lastcall
