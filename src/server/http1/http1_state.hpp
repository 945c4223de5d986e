#pragma once

// The states of an HTTP/1 session and their transitions.

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>

namespace lastcall {

/// How much of the current request has been read. The session returns to `idle` when it has written the response,
/// which it can do before the whole request has arrived.
enum class http1_read_state : std::uint8_t {
  idle,      ///< There is no current request.
  head,      ///< The first byte has arrived.
  body,      ///< The head has been parsed, and the body is incomplete.
  complete,  ///< The whole request has been read.
  failed,    ///< The request is malformed, late or truncated. No later request can be framed.
};

constexpr bool is_valid_transition(http1_read_state from, http1_read_state to) noexcept {
  using enum http1_read_state;
  constexpr auto transitions = std::to_array<std::pair<http1_read_state, http1_read_state>>({
      {idle, head},
      {head, body},
      {head, complete},
      {head, failed},
      {head, idle},  // The input is the HTTP/2 preface, or the connection has closed.
      {body, complete},
      {body, failed},
      {body, idle},
      {complete, idle},
      {failed, idle},
  });
  return std::ranges::contains(transitions, std::pair{from, to});
}

/// A close and a half-close are indistinguishable until the server sends data. So after the client's FIN, the session
/// sends one byte of the response early. A client that is still reading is unaffected, and a closed socket replies with
/// a reset, which cancels the handler or the producer.
enum class http1_probe_state : std::uint8_t {
  none,
  status_byte_sent,  ///< The output ends with the 'H' of the next status line.
  chunk_digit_sent,  ///< The output ends with a leading '0' of the next chunk size.
  finished,          ///< A chunk has followed that digit. The response is not probed again.
};

constexpr bool is_valid_transition(http1_probe_state from, http1_probe_state to) noexcept {
  using enum http1_probe_state;
  constexpr auto transitions = std::to_array<std::pair<http1_probe_state, http1_probe_state>>({
      {none, status_byte_sent},
      {status_byte_sent, none},
      {none, chunk_digit_sent},
      {chunk_digit_sent, finished},
  });
  return std::ranges::contains(transitions, std::pair{from, to});
}

}  // namespace lastcall
