#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "http/websocket/frame_tracker.hpp"
#include "io/timer.hpp"
#include "io/wakeup.hpp"
#include "proxy/gateway/stall_monitor.hpp"
#include "proxy/tunnel/client_input_forwarder.hpp"
#include "proxy/tunnel/reply_tracker.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {

/// Forwards one WebSocket, and closes it when its lease requests that.
///
/// No message may follow a close frame, so the end that is closed first delivers all of its messages, and the other end
/// loses those that it sends meanwhile. The app is therefore closed first, unless the client is the main sender.
class websocket_tunnel {
 public:
  websocket_tunnel(upstream_lease& lease, std::shared_ptr<byte_pipe> response_pipe, bool waits_for_reply);

  /// `chunk` is what the app has already sent after its response head.
  task<> run(std::string chunk);

 private:
  /// open -> closing_app (`close_app`), and both of them -> closing_client (`close_client`).
  enum class tunnel_state : std::uint8_t { open, closing_app, closing_client };
  /// open -> close_sent (`close_app`), and both of them -> ended.
  enum class upstream_state : std::uint8_t {
    open,        ///< The app receives the client's frames.
    close_sent,  ///< The app has been sent a close frame, and may still send messages.
    ended,       ///< The app has replied to that frame, or has disconnected.
  };

  task<> relay_app_messages(std::string chunk);
  task<> write_to_client(std::string chunk);
  /// Returns false once the app has closed or reset the connection.
  bool receive_from_app(std::string& chunk);
  void handle_app_disconnect();

  /// Returns the part of `bytes` that the app may receive.
  std::string track_client_bytes(std::string bytes);
  /// Tracks the frames in `chunk`, and removes the app's reply to the proxy's close frame. Returns the offset of the
  /// last message boundary in `chunk`, if it has one.
  std::optional<std::size_t> track_app_bytes(std::string& chunk);

  /// Returns the time at which the close stops waiting for a pause in the app's messages.
  [[nodiscard]] time_point get_reply_deadline() const noexcept;
  /// Returns the time at which the current state ends, at the app's next message boundary.
  [[nodiscard]] time_point get_state_deadline() const noexcept;
  /// Returns when the current state ends if no further message arrives, or `never`.
  [[nodiscard]] time_point get_state_end() const;
  [[nodiscard]] bool can_send_close_to_app() const;
  [[nodiscard]] bool can_close_app() const;
  void close_app();
  void close_client();
  /// Waits until both ends have finished, or until the close handshake times out with no client bytes left to forward.
  task<> await_close_replies();
  void report_dropped_messages() const;
  void wake();

  upstream_lease& lease_;
  std::shared_ptr<forwarding::tunnel_pipes> pipes_;
  http::frame_tracker app_frames_;
  http::frame_tracker client_frames_;
  reply_tracker replies_;
  stall_monitor stall_monitor_;
  timer timer_;
  wakeup client_wakeup_;  ///< The coroutine waits on this once the app has ended.
  time_point last_transfer_at_;
  time_point app_closed_at_;
  time_point last_message_at_;  ///< When message bytes were last passed to the client.
  std::size_t dropped_app_message_count_ = 0;
  std::size_t dropped_client_message_count_ = 0;
  std::size_t rejected_message_count_ = 0;  ///< The client messages that arrived after its close frame was sent.
  tunnel_state state_ = tunnel_state::open;
  upstream_state upstream_state_ = upstream_state::open;
  bool chunk_has_message_bytes_ = false;
  bool has_client_ended_ = false;  ///< The client has sent a complete close frame, or FIN.
  bool has_close_timed_out_ = false;
  const bool waits_for_reply_;
  client_input_forwarder forwarder_;
};

}  // namespace lastcall::proxy
