#pragma once

// The states of an HTTP/2 session and of its streams, and their transitions.

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace lastcall {

/// A graceful close sends two GOAWAY frames with a round trip between them, so that a request which crosses the first
/// is still served (RFC 9113, section 6.8).
enum class http2_goaway_state : std::uint8_t {
  none,
  announced,  ///< A GOAWAY with the maximum stream id is queued or sent. A PING follows it.
  final,      ///< A GOAWAY with the last processed stream id is queued or sent. Later streams are refused.
};

constexpr bool is_valid_transition(http2_goaway_state from, http2_goaway_state to) noexcept {
  return from < to;  // The announcement is skipped if no more input will be read.
}

/// Whether a session still processes input.
enum class http2_input_state : std::uint8_t {
  open,
  aborted,  ///< Incomplete requests have been rejected. The session ends with its last stream.
  failed,   ///< A connection error has occurred. No more requests run.
  broken,   ///< As `failed`, and no more frames are written either, because nghttp2 could repeat the last one.
};

constexpr bool is_valid_transition(http2_input_state from, http2_input_state to) noexcept {
  return from < to;
}

/// Which frames a stream expects from the client. nghttp2's callbacks advance it.
enum class http2_receive_state : std::uint8_t {
  head,
  body,   ///< The request headers have arrived. DATA frames and trailers can follow.
  ended,  ///< END_STREAM has arrived.
};

constexpr bool is_valid_transition(http2_receive_state from, http2_receive_state to) noexcept {
  return from < to;  // A stream that is rejected in the middle of its headers skips `body`.
}

/// How much of a stream's request has been passed to its exchange. It lags behind `http2_receive_state`.
enum class http2_request_state : std::uint8_t {
  head,
  body,        ///< The route has been matched.
  complete,    ///< The whole request has been passed on.
  discarding,  ///< The request was rejected, or its response has ended. Further input is discarded.
};

constexpr bool is_valid_transition(http2_request_state from, http2_request_state to) noexcept {
  using enum http2_request_state;
  constexpr auto transitions = std::to_array<std::pair<http2_request_state, http2_request_state>>({
      {head, body},
      {head, discarding},
      {body, complete},
      {body, discarding},
      {discarding, discarding},
  });
  return std::ranges::contains(transitions, std::pair{from, to});
}

/// The progress of a stream's response.
enum class http2_send_state : std::uint8_t {
  pending,
  sending,   ///< The response headers have been submitted to nghttp2.
  finished,  ///< END_STREAM has been sent, or RST_STREAM has been submitted.
};

constexpr bool is_valid_transition(http2_send_state from, http2_send_state to) noexcept {
  using enum http2_send_state;
  return (from == pending && to == sending) || (from == sending && to == finished);
}

/// The source of the DATA frames of a stream's response.
enum class http2_body_state : std::uint8_t {
  streaming,   ///< The next chunk comes from the pipe.
  deferred,    ///< The pipe was empty, so nghttp2 waits for `nghttp2_session_resume_data`.
  last_chunk,  ///< The current chunk ends the body.
};

constexpr bool is_valid_transition(http2_body_state from, http2_body_state to) noexcept {
  using enum http2_body_state;
  constexpr auto transitions = std::to_array<std::pair<http2_body_state, http2_body_state>>({
      {streaming, deferred},
      {streaming, last_chunk},
      {deferred, streaming},
  });
  return std::ranges::contains(transitions, std::pair{from, to});
}

}  // namespace lastcall
