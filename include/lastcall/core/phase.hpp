#pragma once

// The lifecycle's transition table. A service is in one `phase` at a time and only moves forward:
//
//   start -> run -> lame_duck -> last_call -> cut -> close -> closed
//     |               ^              |                 ^
//     +---------------+              +-----------------+
//     a stop during startup          all work ended in time
//
// A `state` is the coarser name that probes show.

#include <array>
#include <cstdint>
#include <string_view>
#include <utility>

namespace lastcall {

enum class phase : std::uint8_t { start, run, lame_duck, last_call, cut, close, closed };
enum class state : std::uint8_t { starting, running, draining, closing, closed };

/// Returns true if a service may move directly from phase `from` to phase `to`.
constexpr bool is_valid_transition(phase from, phase to) noexcept {
  using enum phase;
  switch (from) {
    case start:
      return to == run || to == lame_duck;
    case run:
      return to == lame_duck;
    case lame_duck:
      return to == last_call;
    case last_call:
      return to == cut || to == close;
    case cut:
      return to == close;
    case close:
      return to == closed;
    case closed:
      return false;
  }
  std::unreachable();
}

/// Returns the state that probes show during phase `current`.
constexpr state to_state(phase current) noexcept {
  using enum state;
  return std::array{starting, running, draining, draining, draining, closing, closed}[std::to_underlying(current)];
}

/// Returns the enumerator's name.
constexpr std::string_view to_string(phase value) noexcept {
  return std::array{"start", "run", "lame_duck", "last_call", "cut", "close", "closed"}[std::to_underlying(value)];
}

/// Returns the enumerator's name.
constexpr std::string_view to_string(state value) noexcept {
  return std::array{"starting", "running", "draining", "closing", "closed"}[std::to_underlying(value)];
}

}  // namespace lastcall
