#pragma once

// The WebSocket frame format (RFC 6455, 5.2). The server, the proxy and the drill read and write frames through this
// file only.

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

namespace lastcall::http {

/// A received frame can have any value from 0 to 15.
enum class frame_opcode : std::uint8_t { continuation = 0, text = 1, binary = 2, close = 8, ping = 9, pong = 10 };

constexpr bool is_control_opcode(frame_opcode opcode) noexcept {
  return opcode >= frame_opcode::close;
}

inline constexpr std::size_t max_control_payload_size = 125;
inline constexpr std::size_t max_close_reason_size = max_control_payload_size - 2;

namespace close_code {
inline constexpr std::uint16_t normal = 1000;
inline constexpr std::uint16_t going_away = 1001;
inline constexpr std::uint16_t protocol_violation = 1002;
inline constexpr std::uint16_t no_status = 1005;  ///< Represents a close frame with no code, and is never sent.
inline constexpr std::uint16_t invalid_payload = 1007;
inline constexpr std::uint16_t message_too_big = 1009;
inline constexpr std::uint16_t internal_error = 1011;
inline constexpr std::uint16_t service_restart = 1012;
inline constexpr std::uint16_t try_again_later = 1013;
}  // namespace close_code

using masking_key = std::array<char, 4>;

struct frame_head {
  std::uint64_t payload_size = 0;
  masking_key mask{};
  frame_opcode opcode = frame_opcode::continuation;
  bool is_final = false;
  bool is_masked = false;
  bool has_reserved_bits = false;
  bool has_minimal_length = true;  ///< False if a shorter encoding of `payload_size` exists.
};

/// The part of one frame that a call of `frame_reader::read_chunk` has consumed.
struct frame_chunk {
  std::string_view payload;          ///< Points into the input, and is still masked.
  std::uint64_t payload_offset = 0;  ///< The number of payload bytes in earlier chunks of the frame.
  bool completes_head = false;
  bool completes_frame = false;
};

/// Splits one direction of a WebSocket into frames, incrementally. It validates nothing and buffers no payload.
class frame_reader {
 public:
  /// Removes bytes from the front of `input`, up to the end of the current frame.
  frame_chunk read_chunk(std::string_view& input) noexcept;

  /// Returns the head of the frame that was read last. `opcode`, `is_final` and `has_reserved_bits` are valid from the
  /// frame's first byte, and the other members once a chunk has completed the head.
  [[nodiscard]] const frame_head& get_head() const noexcept { return head_; }
  [[nodiscard]] bool is_between_frames() const noexcept { return head_size_ == 0 && remaining_size_ == 0; }
  [[nodiscard]] bool is_within_payload() const noexcept { return remaining_size_ > 0; }

 private:
  static constexpr std::size_t max_head_size = 14;

  /// Returns false if `input` ends before the head does.
  bool read_head(std::string_view& input) noexcept;

  frame_head head_;
  std::uint64_t remaining_size_ = 0;
  std::array<char, max_head_size> head_bytes_{};
  std::uint8_t head_size_ = 0;
};

/// Masks or unmasks `payload`, whose first byte is at `payload_offset` in its frame's payload.
void apply_mask(std::span<char> payload, masking_key mask, std::uint64_t payload_offset) noexcept;

/// Appends the head of an unfragmented, unmasked frame to `output`. The caller sends the payload after it.
void append_server_frame_head(std::string& output, frame_opcode opcode, std::size_t payload_size);
/// Appends an unfragmented, unmasked frame to `output`.
void append_server_frame(std::string& output, frame_opcode opcode, std::string_view payload);
/// Appends an unfragmented frame to `output`, masked with `mask`. A zero `mask` is safe only if no cache is between
/// the client and the server.
void append_client_frame(std::string& output, frame_opcode opcode, std::string_view payload, masking_key mask = {});

/// Returns the payload of a close frame. It is empty if `code` is `close_code::no_status`.
std::string format_close_payload(std::uint16_t code, std::string_view reason = {});
/// Returns the code in the unmasked payload of a close frame, or `close_code::no_status` if it has fewer than 2 bytes.
std::uint16_t parse_close_code(std::string_view payload) noexcept;

/// Returns true if a close frame may contain `code` (RFC 6455, 7.4).
constexpr bool is_valid_close_code(std::uint16_t code) noexcept {
  return (code >= 1000 && code <= 1003) || (code >= 1007 && code <= 1013) || (code >= 3000 && code <= 4999);
}

}  // namespace lastcall::http
