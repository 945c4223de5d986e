#pragma once

#include <algorithm>
#include <cassert>
#include <cstdint>

namespace lastcall::http_client {

/// The state of a client connection and of its two directions. Every transition is in this class, which performs no
/// I/O: `connection` reports what the socket did, and queries what to do next.
class connection_state {
 public:
  [[nodiscard]] bool is_open() const noexcept { return socket_ != socket_state::closed; }
  [[nodiscard]] bool is_connecting() const noexcept { return socket_ == socket_state::connecting; }
  [[nodiscard]] bool is_idle() const noexcept { return socket_ == socket_state::idle; }
  /// Returns true if a read may return bytes, the end of the input or an error.
  [[nodiscard]] bool is_readable() const noexcept { return input_ != input_state::drained; }
  /// Returns true if `is_readable()`, and no read has returned the end of the input or an error.
  [[nodiscard]] bool can_read() const noexcept {
    return input_ == input_state::readable || input_ == input_state::hung_up;
  }
  [[nodiscard]] bool has_input_ended() const noexcept { return input_ == input_state::ended; }
  [[nodiscard]] bool has_input_failed() const noexcept { return input_ == input_state::failed; }
  [[nodiscard]] bool can_send() const noexcept { return output_ == output_state::sending; }
  [[nodiscard]] bool is_fin_pending() const noexcept { return output_ == output_state::shutting_down; }
  [[nodiscard]] bool has_sent_fin() const noexcept { return output_ == output_state::shut_down; }
  [[nodiscard]] bool has_send_consumed_reset() const noexcept { return output_ == output_state::reset; }
  /// Returns true if the request is complete and neither side has closed its direction.
  [[nodiscard]] bool can_become_idle() const noexcept {
    return socket_ == socket_state::active && input_ <= input_state::readable && output_ == output_state::complete;
  }

  // Transitions of the whole connection.
  void record_connected() noexcept {
    assert(is_connecting());
    socket_ = socket_state::active;
  }
  void begin_request() noexcept {
    assert(is_open() && !is_connecting());
    socket_ = socket_state::active;
    output_ = output_state::sending;
  }
  void become_idle() noexcept {
    assert(can_become_idle());
    socket_ = socket_state::idle;
    input_ = input_state::drained;
  }
  void close() noexcept {
    socket_ = socket_state::closed;
    if (!has_input_ended()) input_ = input_state::failed;
    output_ = output_state::failed;
  }

  // Transitions of the input.
  void record_input_event(bool is_hangup) noexcept {
    input_ = std::max(input_, is_hangup ? input_state::hung_up : input_state::readable);
  }
  /// A read returned fewer bytes than requested. After a hangup no further event comes, so reading must continue.
  void record_short_read() noexcept {
    if (input_ == input_state::readable) input_ = input_state::drained;
  }
  void record_read_would_block() noexcept { input_ = input_state::drained; }
  void record_read_error() noexcept { input_ = input_state::failed; }
  /// A read returned 0. `is_close_delimited` is true if the response body ends with the connection.
  void record_end_of_input(bool is_close_delimited) noexcept {
    input_ = is_close_delimited && output_ != output_state::reset ? input_state::ended : input_state::failed;
  }

  // Transitions of the output.
  void end_request() noexcept {
    if (can_send()) output_ = output_state::complete;
  }
  void begin_tunnel() noexcept {
    if (output_ == output_state::complete) output_ = output_state::sending;
  }
  void begin_shutdown() noexcept { output_ = std::max(output_, output_state::shutting_down); }
  void record_fin_sent() noexcept {
    assert(is_fin_pending());
    output_ = output_state::shut_down;
  }
  /// `has_received_fin` is true if the server's FIN arrived before its reset, so the end of the input is genuine.
  void record_send_error(bool has_received_fin) noexcept {
    output_ = has_received_fin ? output_state::failed : output_state::reset;
  }

 private:
  /// connecting -> active <-> idle, and each of them -> closed.
  enum class socket_state : std::uint8_t { connecting, active, idle, closed };

  /// drained <-> readable, both of them -> hung_up, and any state -> ended or failed.
  enum class input_state : std::uint8_t {
    drained,   ///< The socket has no unread input, and new input will cause an event.
    readable,  ///< The socket may have unread input.
    hung_up,   ///< The server has closed its direction. No further event will come.
    ended,     ///< The FIN that ends the response has been read.
    failed,    ///< The connection was reset or closed before the end of the response.
  };

  /// complete <-> sending, both of them -> shutting_down -> shut_down, and any state -> failed or reset.
  enum class output_state : std::uint8_t {
    complete,       ///< No request is being sent.
    sending,        ///< A request or a tunnel accepts more bytes.
    shutting_down,  ///< FIN will be sent when the write queue is empty.
    shut_down,      ///< FIN has been sent.
    failed,         ///< A send has failed, or the connection is closed.
    reset,          ///< A send consumed ECONNRESET, so `recv` returns 0 although the server sent no FIN.
  };

  socket_state socket_ = socket_state::connecting;
  input_state input_ = input_state::drained;
  output_state output_ = output_state::complete;
};

}  // namespace lastcall::http_client
