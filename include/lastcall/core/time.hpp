#pragma once

#include <algorithm>
#include <chrono>
#include <string>

namespace lastcall {

using clock = std::chrono::steady_clock;
using time_point = clock::time_point;
using duration = clock::duration;

/// Represents a deadline that does not expire, or an event that has not occurred.
inline constexpr time_point never = time_point::max();

/// Returns `start + delay`, or `never` if the sum would overflow.
constexpr time_point add_saturating(time_point start, duration delay) noexcept {
  return start > never - std::max(delay, duration::zero()) ? never : start + delay;
}

/// Formats `interval` for a log or an error message, as in "12 ms" or "3.4 s".
std::string to_text(duration interval);

}  // namespace lastcall
