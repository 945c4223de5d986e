#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>

#include <boost/asio/posix/stream_descriptor.hpp>

#include "drill/clients/simulated_network.hpp"
#include "io/timer.hpp"

namespace lastcall::drill {

/// A client's TCP connection with a simulated network delay. It can be opened again after it has closed.
///
/// Input is delivered immediately, and output is delayed by a whole round trip. For the service this is equivalent to
/// half of the delay in each direction: the bytes that arrive reflect the client's state one round trip earlier.
class client_connection {
 public:
  client_connection(const client_connection&) = delete;
  client_connection& operator=(const client_connection&) = delete;
  virtual ~client_connection() = default;

  /// Returns true from the start of the handshake until the connection closes.
  [[nodiscard]] bool is_open() const noexcept { return state_ != socket_state::closed; }
  [[nodiscard]] bool is_connecting() const noexcept { return state_ == socket_state::connecting; }
  /// Closes the connection, if it is open, and ends its pending requests.
  void abort();

 protected:
  enum class disconnect_cause : std::uint8_t {
    refused,      ///< The handshake did not complete.
    peer_closed,  ///< The service sent FIN.
    peer_reset,   ///< The service sent RST.
    aborted,      ///< The drill stopped waiting.
  };

  explicit client_connection(simulated_network& network) : network_{network}, socket_{network.io} {}

  /// Replaces the current socket with a new one. `initial_bytes` are not delayed, because on a real network they arrive
  /// with the last packet of the handshake. Throws `std::system_error` for a local error.
  void open(std::string initial_bytes);
  /// Writes `bytes` after one round trip, unless the connection closes first.
  void send_delayed(std::string bytes) { enqueue_delayed(std::move(bytes)); }
  /// Calls `abort` after one round trip, and therefore after all earlier output.
  void abort_delayed() { enqueue_delayed(std::nullopt); }
  /// Closes the socket and discards unwritten output. It does not call `handle_disconnect`.
  void close() noexcept;
  /// Delivers the input, or the disconnect, that has already arrived. It does not block.
  void read_available();
  /// Returns the number of bytes that have been written since `open`.
  [[nodiscard]] std::uint64_t get_written_size() const noexcept { return written_size_; }
  /// Returns the `end_reason` of a request that was lost to `cause`.
  static std::string_view get_loss_reason(disconnect_cause cause, bool has_response_started) noexcept;

  simulated_network& network_;

 private:
  /// closed -> connecting -> connected -> write_failed. `close` returns from any state to `closed`.
  enum class socket_state : std::uint8_t {
    closed,
    connecting,
    connected,
    write_failed,  ///< `send` has consumed ECONNRESET, so the end of the input is a reset and not a clean close.
  };
  using socket_type = boost::asio::posix::stream_descriptor;

  struct delayed_output {
    time_point due_time;
    std::optional<std::string> bytes;  ///< nullopt aborts the connection.
  };

  virtual void handle_input(std::string_view bytes) = 0;
  /// The socket is already closed when this is called.
  virtual void handle_disconnect(disconnect_cause cause) = 0;

  [[nodiscard]] bool is_write_blocked() const noexcept { return is_connecting() || !output_.empty(); }
  void start_wait(socket_type::wait_type wait_type);
  void process_io();
  void finish_handshake();
  void flush_output();
  void enqueue_delayed(std::optional<std::string> bytes);
  void start_delay_timer();
  void release_delayed_output();
  void disconnect(disconnect_cause cause);

  socket_type socket_;
  socket_state state_ = socket_state::closed;
  std::deque<delayed_output> delay_queue_;
  timer delay_timer_;
  std::string output_;  ///< Bytes whose delay is over, and that the socket has not accepted yet.
  std::uint64_t written_size_ = 0;
  /// Counts closes. A callback can close and reopen the connection, and the caller detects that with this value.
  std::uint64_t generation_ = 0;
};

}  // namespace lastcall::drill
