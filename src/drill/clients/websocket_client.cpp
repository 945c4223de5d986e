#include "drill/clients/websocket_client.hpp"

#include <algorithm>
#include <array>
#include <format>
#include <utility>

namespace lastcall::drill {
namespace {

request_message add_upgrade_headers(request_message request) {
  request.headers.insert(request.headers.end(), {{"Connection", "Upgrade"},
                                                 {"Upgrade", "websocket"},
                                                 {"Sec-WebSocket-Version", "13"},
                                                 {"Sec-WebSocket-Key", "bGFzdGNhbGwgZHJpbGwgMQ=="}});
  return request;
}

}  // namespace

websocket_client::websocket_client(simulated_network& network, request_message request)
    : http1_client{network, add_upgrade_headers(std::move(request))} {}

void websocket_client::handle_body(std::string_view chunk) {
  while (is_upgraded() && !chunk.empty() && !close_code_) {
    const http::frame_chunk frame_part = frame_reader_.read_chunk(chunk);
    payload_prefix_ += frame_part.payload.substr(0, http::max_control_payload_size - payload_prefix_.size());
    if (frame_part.completes_frame) handle_frame(frame_reader_.get_head().opcode, std::exchange(payload_prefix_, {}));
  }
}

void websocket_client::handle_frame(http::frame_opcode opcode, std::string_view payload) {
  if (opcode == http::frame_opcode::ping) send_frame(http::frame_opcode::pong, payload);
  if (opcode != http::frame_opcode::close) return;
  close_code_ = http::parse_close_code(payload);
  send_frame(http::frame_opcode::close, http::format_close_payload(*close_code_));
  abort_delayed();
  complete_response();
}

void websocket_client::send_frame(http::frame_opcode opcode, std::string_view payload) {
  std::string frame;
  http::append_client_frame(frame, opcode, payload);  // The default mask of zero is safe on loopback.
  send_delayed(std::move(frame));
}

std::optional<std::string> websocket_client::get_body_error() const {
  namespace codes = http::close_code;
  constexpr std::array clean_codes{codes::normal, codes::going_away, codes::no_status, codes::service_restart,
                                   codes::try_again_later};
  if (!is_upgraded()) return std::nullopt;
  if (!close_code_) return std::string{end_reason::missing_close_frame};
  if (std::ranges::contains(clean_codes, *close_code_)) return std::nullopt;
  return std::format("{}{}", end_reason::close_code_prefix, *close_code_);
}

}  // namespace lastcall::drill
