#include <format>
#include <stdexcept>
#include <string_view>
#include <utility>

#include <lastcall/server/websocket.hpp>

#include "http/websocket/frame.hpp"
#include "os/utf8.hpp"
#include "server/websocket/websocket_link.hpp"

namespace lastcall {
namespace {

// A client must fail the connection if it receives text that is not UTF-8 (RFC 6455, 8.1).
void validate_websocket_text(std::string_view payload) {
  if (os::find_invalid_utf8(payload) != std::string_view::npos) {
    throw std::invalid_argument{"WebSocket text must be UTF-8; send other bytes as binary"};
  }
}

constexpr bool is_application_close_code(std::uint16_t code) noexcept {
  return http::is_valid_close_code(code) && code != http::close_code::protocol_violation;
}

}  // namespace

task<std::optional<message>> websocket::receive() const {
  return link_->receive_message();
}

bool websocket::send(message outgoing) const {
  if (!outgoing.binary) validate_websocket_text(outgoing.data);
  return link_->send_message(std::move(outgoing));
}

task<bool> websocket::ready() const {
  return link_->wait_until_writable();
}

void websocket::close(std::uint16_t code, std::string reason) const {
  if (!is_application_close_code(code)) {
    throw std::invalid_argument{
        std::format("WebSocket close code {} is not 1000, 1001, 1003, 1007 to 1013, or 3000 to 4999", code)};
  }
  if (reason.size() > http::max_close_reason_size) {
    throw std::invalid_argument{std::format("WebSocket close reason of {} bytes exceeds the limit of {} bytes",
                                            reason.size(), http::max_close_reason_size)};
  }
  validate_websocket_text(reason);
  link_->request_close({.code = code, .reason = std::move(reason)});
}

std::stop_token websocket::closing() const noexcept {
  return link_->get_closing_token();
}

const std::string& websocket::subprotocol() const noexcept {
  return link_->get_subprotocol();
}

}  // namespace lastcall
