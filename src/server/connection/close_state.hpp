#pragma once

// The stages in which a connection closes:
//
//   open ---> closing <---> closing_idle
//     |          |               |
//     +----------+---------------+---> closed
//
// Closing a socket that has unread input, or that receives input later, sends a reset, which destroys the output that
// the client has not acknowledged. A connection therefore stays in `closing` until its output has been delivered.

#include <algorithm>
#include <array>
#include <cassert>
#include <cstdint>
#include <utility>

namespace lastcall {

enum class close_stage : std::uint8_t {
  open,          ///< The session receives the input.
  closing,       ///< The last output has been produced. Input is read and discarded.
  closing_idle,  ///< As `closing`, but a drain began the close while the client could still send a request.
  closed,        ///< The socket is closed, and the connection awaits deletion.
};

constexpr bool is_valid_transition(close_stage from, close_stage to) noexcept {
  using enum close_stage;
  constexpr std::array<std::pair<close_stage, close_stage>, 6> transitions{{
      {open, closing},          // The session has written its last output, or an idle timeout has expired.
      {closing, closing_idle},  // That idle timeout expired during a stop or a standby.
      {closing_idle, closing},  // A request has crossed the close, and has been counted as cut.
      {open, closed},           // A handoff, or see `close_reason` for this and the next two.
      {closing, closed},
      {closing_idle, closed},
  }};
  return std::ranges::contains(transitions, std::pair{from, to});
}

enum class close_reason : std::uint8_t {
  delivered,      ///< The client has acknowledged all output.
  peer_reset,     ///< The client has closed or reset the connection.
  cut,            ///< The cut has timed out, and the losses have already been reported.
  write_timeout,  ///< The client has acknowledged no output for `write_timeout`.
  socket_error,   ///< The kernel cannot reach the client, or cannot add the socket to the epoll set.
  evicted,        ///< The client has stalled, and other clients need its memory or its descriptor.
  out_of_memory,  ///< An allocation has failed.
};

/// Returns true if a close for `reason` must report the undelivered responses as lost.
constexpr bool must_report_undelivered(close_reason reason) noexcept {
  using enum close_reason;
  return reason == write_timeout || reason == socket_error || reason == evicted;
}

/// The `close_stage` of a connection, the options of its close, and its progress through the cut.
class close_state {
 public:
  [[nodiscard]] constexpr close_stage get_stage() const noexcept { return stage_; }
  [[nodiscard]] constexpr bool is_open() const noexcept { return stage_ == close_stage::open; }
  [[nodiscard]] constexpr bool is_closing_idle() const noexcept { return stage_ == close_stage::closing_idle; }
  [[nodiscard]] constexpr bool is_closed() const noexcept { return stage_ == close_stage::closed; }
  /// Returns true if the connection must end with a reset instead of a FIN.
  [[nodiscard]] constexpr bool is_reset_enabled() const noexcept { return is_reset_enabled_; }
  /// Returns true if the connection is ending with a FIN, which TLS precedes with `close_notify`.
  [[nodiscard]] constexpr bool is_closing_cleanly() const noexcept { return !is_open() && !is_reset_enabled_; }
  /// Returns true if the client may still be sending, so that the connection must linger after the delivery.
  [[nodiscard]] constexpr bool expects_input() const noexcept { return expects_input_; }
  /// Returns true if the connection processes only the input that has already arrived.
  [[nodiscard]] constexpr bool is_cut() const noexcept { return cut_stage_ != cut_stage::none; }
  [[nodiscard]] constexpr bool is_discarding_output() const noexcept { return cut_stage_ == cut_stage::counting; }

  /// Enters `closing`, unless the close has already begun.
  constexpr void begin_close(bool may_receive_input) noexcept {
    if (is_open()) move_to(close_stage::closing);
    if (may_receive_input) expects_input_ = true;
  }
  /// Enters `closing_idle` if the stage is `closing`.
  constexpr void mark_idle_close() noexcept {
    if (stage_ == close_stage::closing) move_to(close_stage::closing_idle);
  }
  constexpr void on_input_discarded() noexcept { expects_input_ = true; }
  constexpr void on_crossing_request_counted() noexcept { move_to(close_stage::closing); }
  constexpr void mark_closed() noexcept { move_to(close_stage::closed); }
  constexpr void enable_reset() noexcept { is_reset_enabled_ = true; }

  constexpr void begin_cut() noexcept {
    if (!is_cut()) cut_stage_ = cut_stage::responding;
  }
  constexpr void begin_discarding_output() noexcept { cut_stage_ = cut_stage::counting; }

 private:
  /// It only moves forward, independently of the `close_stage`.
  enum class cut_stage : std::uint8_t {
    none,
    responding,  ///< Requests that have arrived still get a response.
    counting,    ///< Requests that have arrived are parsed only to count them in the stop report.
  };

  constexpr void move_to(close_stage next) noexcept {
    assert(is_valid_transition(stage_, next));
    stage_ = next;
  }

  close_stage stage_ = close_stage::open;
  cut_stage cut_stage_ : 2 = cut_stage::none;
  bool is_reset_enabled_ : 1 = false;
  bool expects_input_ : 1 = false;
};

}  // namespace lastcall
