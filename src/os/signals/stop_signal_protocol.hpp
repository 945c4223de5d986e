#pragma once

// The conventions for stop signals that a supervisor and its child share.

#include <chrono>
#include <utility>

#include <lastcall/core/lifecycle.hpp>

namespace lastcall::os {

/// Returns the value that `sigqueue` sends with a stop signal. A program that ignores the value sees an ordinary
/// signal.
constexpr int encode_succession(succession next_process) noexcept {
  return 0x4c43'0000 + std::to_underlying(next_process);
}

/// A SIGINT within this time of the first is treated as a duplicate delivery of it.
inline constexpr std::chrono::milliseconds duplicate_signal_window{500};
/// The time that remains for the stop after a second SIGINT forces it.
inline constexpr std::chrono::milliseconds forced_stop_timeout{500};

}  // namespace lastcall::os
