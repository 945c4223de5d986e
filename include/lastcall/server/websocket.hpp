#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <lastcall/http/websocket_message.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall {

class websocket_link;

struct websocket_options {
  /// The supported subprotocols, in order of preference. The server selects the first that the client offers.
  std::vector<std::string> subprotocols{};
  /// The origins that may connect besides the service's own, such as "https://app.example". "*" allows all origins.
  std::vector<std::string> origins{};
  /// A larger incoming message closes the socket with code 1009.
  std::size_t max_message_bytes = std::size_t{1} << 20U;
  /// `send` returns false while the send queue contains at least this many bytes.
  std::size_t max_queued_bytes = std::size_t{4} << 20U;
  /// The server pings a client that has sent nothing for this interval, and disconnects it after one more silent
  /// interval. It must be greater than zero.
  duration heartbeat = std::chrono::seconds{30};
};

/// A handle to a WebSocket. Copies refer to the same socket, and remain valid after it has closed. Only the handler may
/// call `receive` and `ready`; the other functions are thread-safe.
///
/// When the handler ends, the server flushes the send queue and closes the socket. The close code is 1000 if the
/// handler returned, 1011 if it threw, and 1001 at last call.
class websocket {
 public:
  explicit websocket(std::shared_ptr<websocket_link> link) noexcept : link_{std::move(link)} {}

  /// Waits for the next complete message. It also waits while the client is slow to read, so that an echo cannot fill
  /// the send queue.
  ///
  /// Returns `std::nullopt` once the socket has closed, or at last call after the messages that had arrived by then. At
  /// last call the handler then has 1 s to send final messages.
  [[nodiscard]] task<std::optional<message>> receive() const;

  /// Queues a message without waiting. Returns false, and discards the message, if the send queue is full or the socket
  /// is closing. Throws `std::invalid_argument` for a text message that is not UTF-8.
  bool send(message outgoing) const;  // NOLINT(modernize-use-nodiscard): a broadcast may ignore the result.
  /// Queues a text message in the same way.
  bool send(std::string text) const { return send(message{.data = std::move(text)}); }

  /// Waits until the send queue is below 64 KiB and below `max_queued_bytes`. Returns false if the socket is closing.
  [[nodiscard]] task<bool> ready() const;

  /// Closes the socket after the queued messages. Only the first call takes effect. Throws `std::invalid_argument`
  /// unless `code` is 1000, 1001, 1003, 1007 to 1013, or 3000 to 4999, and `reason` is UTF-8 of at most 123 bytes.
  void close(std::uint16_t code = 1000, std::string reason = {}) const;

  /// Returns a token that fires at last call or when the socket closes. A handler that waits for something other than
  /// `receive` needs it.
  [[nodiscard]] std::stop_token closing() const noexcept;
  /// Returns the negotiated subprotocol, or an empty string if there is none.
  [[nodiscard]] const std::string& subprotocol() const noexcept;

  /// Returns true if both handles refer to the same socket.
  friend bool operator==(const websocket&, const websocket&) = default;

 private:
  std::shared_ptr<websocket_link> link_;
};

}  // namespace lastcall
