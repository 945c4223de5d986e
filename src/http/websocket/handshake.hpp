#pragma once

// The opening handshake of a WebSocket (RFC 6455, section 4).

#include <string>
#include <string_view>

#include <lastcall/http/request.hpp>

#include "http/message/field_lists.hpp"
#include "http/websocket/frame.hpp"

namespace lastcall::http {

/// Returns true if `parts` is an HTTP/1.1 GET request for an upgrade to WebSocket, of any version.
inline bool is_websocket_upgrade(const detail::request_parts& parts) noexcept {
  return parts.version == 11 && parts.method == "GET" && list_contains(parts.headers, "Upgrade", "websocket") &&
         list_contains(parts.headers, "Connection", "upgrade");
}

/// Returns true if `key` is 16 bytes in base64, as the value of `Sec-WebSocket-Key` must be.
bool is_websocket_key(std::string_view key) noexcept;

/// Returns the value of `Sec-WebSocket-Accept` for the client's `key`. Throws `std::runtime_error` if OpenSSL fails.
std::string compute_websocket_accept(std::string_view key);

}  // namespace lastcall::http
