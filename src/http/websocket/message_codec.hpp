#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/http/websocket_message.hpp>

#include "http/websocket/frame.hpp"
#include "os/limits/buffer_expander.hpp"

namespace lastcall::http {

/// The server's side of the WebSocket protocol after the handshake, with no extensions and no I/O. It validates the
/// client's frames, assembles them into messages, responds to pings, and performs the close handshake.
///
/// Each function that takes `output` appends the frames for the client to it.
class message_codec {
 public:
  /// open -> close_sent:        `write_close` was called.
  /// open, close_sent -> closed: the client's close frame has arrived.
  /// open, close_sent -> failed: the client has violated the protocol, or has exceeded `max_message_bytes`.
  ///
  /// Leaving `open` writes the server's only close frame, and frees any partial message.
  enum class state : std::uint8_t { open, close_sent, closed, failed };

  explicit message_codec(std::size_t max_message_bytes) noexcept : max_message_bytes_{max_message_bytes} {}

  /// Removes bytes from the front of `input` until they complete a message, and returns that message. Otherwise it
  /// consumes all of `input` and returns `std::nullopt`. Messages are discarded unless the state is `open`.
  std::optional<message> read_message(std::string_view& input, std::string& output);

  /// Requires the state `open`. The caller sends `outgoing.data` after the head.
  void write_message_head(const message& outgoing, std::string& output) const;
  // These two functions do nothing unless the state is `open`.
  void write_ping(std::string& output) const;
  /// `reason` must be UTF-8 of at most `max_close_reason_size` bytes.
  void write_close(std::uint16_t code, std::string_view reason, std::string& output);

  [[nodiscard]] state get_state() const noexcept { return state_; }
  [[nodiscard]] bool is_open() const noexcept { return state_ == state::open; }
  [[nodiscard]] bool is_finished() const noexcept { return state_ == state::closed || state_ == state::failed; }
  /// Returns how many messages have been discarded since the last call, because `write_close` preceded their end.
  [[nodiscard]] std::size_t take_discarded_count() noexcept { return std::exchange(discarded_count_, 0); }
  /// Returns the memory in bytes that a partial message occupies. It is bounded by a multiple of the bytes that have
  /// arrived, whatever size a frame announces.
  [[nodiscard]] std::size_t get_buffered_size() const noexcept {
    return message_.data.empty() ? 0 : expander_.estimate_memory(message_.data);
  }

 private:
  /// Returns the close code for an invalid `head`, or `std::nullopt` if it is valid.
  [[nodiscard]] std::optional<std::uint16_t> validate_head(const frame_head& head) const noexcept;
  void begin_frame(const frame_head& head, std::string& output);
  void read_control_chunk(const frame_chunk& chunk, std::string& output);
  /// Returns true if `chunk` completes a valid message.
  bool read_data_chunk(const frame_chunk& chunk, std::string& output);
  void append_unmasked(const frame_chunk& chunk, std::string& destination) const;
  /// Validates the text that has arrived since the last call. A message that is not `is_complete` may end inside a
  /// UTF-8 sequence.
  bool validate_text(bool is_complete);
  void handle_close_frame(std::string& output);
  /// Makes every transition. If the state was `open`, it writes a close frame with `code` and `reason`.
  void transition_to(state next, std::string& output, std::uint16_t code, std::string_view reason = {});

  frame_reader reader_;
  message message_;
  os::buffer_expander expander_;
  std::string control_payload_;
  std::size_t max_message_bytes_;
  std::size_t message_size_ = 0;    ///< The sum of the sizes that the current message's frames have announced.
  std::size_t validated_size_ = 0;  ///< The length of the prefix of `message_.data` that is known to be valid UTF-8.
  std::size_t discarded_count_ = 0;
  state state_ = state::open;
  bool expects_continuation_ = false;
};

}  // namespace lastcall::http
