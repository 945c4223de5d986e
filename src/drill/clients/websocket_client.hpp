#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "drill/clients/http1_client.hpp"
#include "http/websocket/frame.hpp"

namespace lastcall::drill {

/// Keeps a WebSocket open and replies to pings. It counts as answered if its close frame reports no error.
class websocket_client final : public http1_client {
 public:
  websocket_client(simulated_network& network, request_message request);

  /// Returns nullopt until a close frame has arrived.
  [[nodiscard]] std::optional<std::uint16_t> get_close_code() const noexcept { return close_code_; }

 private:
  void handle_body(std::string_view chunk) override;
  [[nodiscard]] std::optional<std::string> get_body_error() const override;
  void handle_frame(http::frame_opcode opcode, std::string_view payload);
  void send_frame(http::frame_opcode opcode, std::string_view payload);
  [[nodiscard]] bool is_upgraded() const noexcept { return get_request().status == 101; }

  http::frame_reader frame_reader_;
  std::string payload_prefix_;  ///< The current frame's payload, truncated to `http::max_control_payload_size`.
  std::optional<std::uint16_t> close_code_;
};

}  // namespace lastcall::drill
