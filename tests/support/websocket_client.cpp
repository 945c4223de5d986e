#include "support/websocket_client.hpp"

#include <algorithm>
#include <stdexcept>

namespace lastcall::testing {

int websocket_frame::get_close_code() const {
  if (kind != opcode::close) return 0;
  return static_cast<std::uint8_t>(data.at(0)) << 8U | static_cast<std::uint8_t>(data.at(1));
}

std::string make_upgrade(std::string_view target, const std::string& extra_headers) {
  return make_get(target,
                  "Upgrade: websocket\r\nConnection: keep-alive, Upgrade\r\nSec-WebSocket-Version: 13\r\n"
                  "Sec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n" +
                      extra_headers);
}

std::string make_masked_frame(opcode kind, std::string_view payload, bool is_final) {
  constexpr char mask_byte = '*';
  std::string frame{static_cast<char>((is_final ? 0x80 : 0) | static_cast<int>(kind)),
                    static_cast<char>(0x80 | std::min<std::size_t>(payload.size(), 126))};
  if (payload.size() >= 126) frame += {static_cast<char>(payload.size() >> 8U), static_cast<char>(payload.size())};
  frame.append(4, mask_byte);
  for (const char byte : payload) frame += static_cast<char>(byte ^ mask_byte);
  return frame;
}

websocket_frame read_websocket_frame(client& connection) {
  const std::string header = connection.read_bytes(2);
  std::size_t payload_size = static_cast<std::uint8_t>(header[1]);
  if (payload_size >= 126) {
    const std::string extended_size = connection.read_bytes(payload_size == 126 ? 2 : 8);
    payload_size = 0;
    for (const char byte : extended_size) payload_size = payload_size << 8U | static_cast<std::uint8_t>(byte);
  }
  return {.kind = static_cast<opcode>(header[0] & 0x0f), .data = connection.read_bytes(payload_size)};
}

client upgrade_to_websocket(client connection, std::string_view target) {
  const int status = connection.send_request(make_upgrade(target)).status;
  if (status != 101) throw std::runtime_error{"the WebSocket handshake failed with status " + std::to_string(status)};
  return connection;
}

}  // namespace lastcall::testing
