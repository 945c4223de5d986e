#pragma once

// WebSocket framing (RFC 6455) on top of the test client.

#include <cstdint>
#include <string>
#include <string_view>

#include "support/client.hpp"

namespace lastcall::testing {

enum class opcode : std::uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

struct websocket_frame {
  opcode kind = opcode::text;
  std::string data;

  /// Returns the status code of a close frame, or 0 for any other frame.
  [[nodiscard]] int get_close_code() const;
};

/// Returns the bytes of a valid handshake request. Every line of `extra_headers` must end with CRLF.
std::string make_upgrade(std::string_view target, const std::string& extra_headers = "");
/// Returns a client frame. `payload` must be shorter than 64 KiB.
std::string make_masked_frame(opcode kind, std::string_view payload, bool is_final = true);

/// Reads one unmasked frame.
websocket_frame read_websocket_frame(client& connection);
/// Performs the handshake for `target`, and returns `connection`. Throws `std::runtime_error` unless the status is 101.
client upgrade_to_websocket(client connection, std::string_view target);

}  // namespace lastcall::testing
