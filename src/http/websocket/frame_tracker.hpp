#pragma once

#include <cstddef>
#include <string_view>

#include "http/websocket/frame.hpp"

namespace lastcall::http {

/// Tracks the frame and message boundaries in one direction of a WebSocket whose bytes are forwarded unchanged.
class frame_tracker {
 public:
  /// Consumes `input` up to the end of the current frame, and returns the number of bytes consumed.
  std::size_t consume_frame(std::string_view input) noexcept {
    const std::size_t input_size = input.size();
    if (reader_.read_chunk(input).completes_head) {
      const frame_head& head = reader_.get_head();
      if (is_data_frame()) expects_continuation_ = !head.is_final;
      if (head.opcode == frame_opcode::close) has_close_frame_ = true;
    }
    return input_size - input.size();
  }

  [[nodiscard]] bool is_between_frames() const noexcept { return reader_.is_between_frames(); }
  /// Returns false inside a frame, and also between the fragments of one message.
  [[nodiscard]] bool is_between_messages() const noexcept { return is_between_frames() && !expects_continuation_; }
  /// Returns true if the bytes that were consumed last belong to a message, and not to a ping, pong or close frame.
  [[nodiscard]] bool is_data_frame() const noexcept { return !is_control_opcode(reader_.get_head().opcode); }
  /// Returns true once the head of a close frame has been consumed.
  [[nodiscard]] bool has_close_frame() const noexcept { return has_close_frame_; }

 private:
  frame_reader reader_;
  bool expects_continuation_ = false;
  bool has_close_frame_ = false;
};

}  // namespace lastcall::http
