#pragma once

// Compiles lines of text into a client's frames, so that mutated inputs still have valid framing and HPACK. A line is a
// command character, a stream index (0 to 9, for the ids 0, 1, 3 …), a character whose low bits are flags, and a
// payload:
//
//   Q  a request: "METHOD path|name=value|…"      D  DATA        R  RST_STREAM      W  WINDOW_UPDATE
//   T  HEADERS with only the listed fields        S  SETTINGS    P  PING            G  GOAWAY
//
// Flag 1 is END_STREAM or ACK, flag 2 adds a CONTINUATION frame or padding, and flag 4 repeats the frame 300 times.
// Any other command character, modulo 16, is the type of a frame that is sent with the flags and payload unchanged.

#include <cstdint>
#include <map>
#include <string>
#include <string_view>

namespace lastcall::fuzz {

struct http2_script {
  struct stream_state {
    std::string body;
    bool ended = false;
  };

  explicit http2_script(std::string_view lines);
  /// Updates `streams` with the effect of one frame.
  void track_frame(char command, unsigned flags, std::uint32_t stream_id, std::string_view payload);

  std::string bytes;
  std::map<std::uint32_t, stream_state> streams;
  bool has_untracked_frames = false;  ///< True if `streams` does not reflect every frame.
  bool can_block_responses = false;   ///< True if a frame can legitimately prevent a response.
};

}  // namespace lastcall::fuzz
