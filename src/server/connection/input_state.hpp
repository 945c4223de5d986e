#pragma once

#include <cstdint>

#include "io/read_status.hpp"

namespace lastcall {

/// The state of the receiving side of a socket, which edge-triggered epoll reports only once. It has two parts:
///
///   readiness:  readable -> drained         a read has emptied the socket
///               readable -> awaiting_memory the TLS handshake was deferred
///               any      -> readable        an epoll event or a retry
///
///   peer:       open -> half_closed -> ended, or open -> ended
class input_state {
 public:
  /// Returns true if a read may return data or the end of the input.
  [[nodiscard]] constexpr bool is_readable() const noexcept { return readiness_ == readiness::readable; }
  [[nodiscard]] constexpr bool is_awaiting_memory() const noexcept { return readiness_ == readiness::awaiting_memory; }
  /// Returns true if the client has closed its end, even if some of its input is still unread.
  [[nodiscard]] constexpr bool has_peer_closed() const noexcept { return peer_ != peer_state::open; }
  /// Returns true if the client has closed its end and all its input has been read.
  [[nodiscard]] constexpr bool has_ended() const noexcept { return peer_ == peer_state::ended; }
  /// Returns true if the session has been notified that no more input will be read.
  [[nodiscard]] constexpr bool is_end_reported() const noexcept { return is_end_reported_; }

  constexpr void on_readable() noexcept { readiness_ = readiness::readable; }

  /// Handles `EPOLLRDHUP` or `EPOLLHUP`.
  constexpr void on_hangup() noexcept {
    if (peer_ == peer_state::open) peer_ = peer_state::half_closed;
    on_readable();
  }

  constexpr void on_read(read_status status) noexcept {
    if (status == read_status::ended) peer_ = peer_state::ended;
    // A short read has emptied the socket, and new bytes cause a new event. A FIN that has already arrived does not.
    const bool has_more = status == read_status::more || peer_ == peer_state::half_closed;
    readiness_ = has_more ? readiness::readable : readiness::drained;
    if (status == read_status::deferred) readiness_ = readiness::awaiting_memory;
  }

  /// Requests one more read without an event, unless the input has ended.
  constexpr void retry_read() noexcept { readiness_ = has_ended() ? readiness::drained : readiness::readable; }

  constexpr void mark_end_reported() noexcept { is_end_reported_ = true; }

 private:
  enum class readiness : std::uint8_t { readable, drained, awaiting_memory };
  enum class peer_state : std::uint8_t { open, half_closed, ended };

  readiness readiness_ = readiness::readable;  // The first request often arrives with the connection.
  peer_state peer_ : 2 = peer_state::open;
  bool is_end_reported_ : 1 = false;
};

}  // namespace lastcall
