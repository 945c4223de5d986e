#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <vector>

#include "http/websocket/message_codec.hpp"
#include "io/timer.hpp"
#include "server/connection/session.hpp"
#include "server/request/exchange.hpp"
#include "server/websocket/websocket_link.hpp"

namespace lastcall {

/// The protocol of a connection after its upgrade. It moves messages between the `http::message_codec`, which has the
/// state of the close handshake, and the handler's `websocket_link`, and it implements the heartbeat and the drain.
///
/// At last call the handler receives the messages that have already arrived, and can send final messages. The session
/// then writes the send queue and close code 1001.
class websocket_session final : public session {
 public:
  websocket_session(session_host& host, exchange& upgrade, std::shared_ptr<websocket_link> link,
                    const websocket_options& options);
  ~websocket_session() override;

  receive_result receive(std::string_view input) override;
  [[nodiscard]] wait_state get_wait_state() const noexcept override;
  [[nodiscard]] bool can_accept_input() const noexcept override;
  [[nodiscard]] std::size_t get_buffered_bytes() const noexcept override;
  void abort_input(input_failure reason) override;
  void on_peer_closed(bool is_disconnected) override;
  [[nodiscard]] work_item count_undelivered_responses(std::size_t byte_count) const override;

 private:
  /// The state moves only forwards, and `update_drain` makes the first two transitions.
  enum class state : std::uint8_t {
    open,
    delivering_input,         ///< Last call has begun, and the handler is receiving the input that had arrived by then.
    awaiting_final_messages,  ///< The handler has received all input, or it does not receive.
    aborted,                  ///< The client has timed out or ended its output; close with no close frame.
  };

  /// Input resets the state to `active`, and `handle_heartbeat` makes the other transitions.
  enum class heartbeat_state : std::uint8_t { active, silent, awaiting_pong };

  /// Writes the send queue, and any requested close frame after it. Returns true if it wrote a close frame.
  bool write_queued_messages();
  /// Passes at most one message from `input` to the link. Returns true if it passed one.
  bool read_message(std::string_view& input);
  /// `unconsumed_size` is the number of bytes that the connection has read and the codec has not consumed.
  void update_drain(std::size_t unconsumed_size);
  void start_close_timer(duration timeout);
  void handle_heartbeat();
  void update_input_charge();

  [[nodiscard]] bool is_close_sent() const noexcept {
    return codec_.get_state() == http::message_codec::state::close_sent;
  }
  [[nodiscard]] bool can_read_messages() const noexcept;
  [[nodiscard]] std::size_t get_buffered_input_size() const noexcept {
    return codec_.get_buffered_size() + link_->get_receive_queue_bytes();
  }

  session_host& host_;
  exchange& upgrade_;
  http::message_codec codec_;
  std::shared_ptr<websocket_link> link_;
  std::vector<message> outgoing_messages_;  ///< Swapped with the link's send queue, so that both keep their capacity.
  memory_charge connection_charge_;
  memory_charge input_charge_;
  timer heartbeat_timer_;
  timer close_timer_;
  /// The number of input bytes that may still become messages. From last call on, it is what had arrived by then.
  std::size_t remaining_input_size_ = std::numeric_limits<std::size_t>::max();
  state state_ = state::open;
  heartbeat_state heartbeat_state_ = heartbeat_state::active;
  bool is_ping_due_ = false;
  bool needs_input_ = false;  ///< The last call of the codec consumed all of its input and returned no message.
};

}  // namespace lastcall
