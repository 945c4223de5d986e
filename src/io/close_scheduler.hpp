#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <utility>

#include "io/timer.hpp"

namespace lastcall {

/// Returns the time over which to spread closes. It leaves three quarters of `time_until_cut` for the clients' replies.
inline duration get_close_window(duration max_window, duration time_until_cut) noexcept {
  return std::min(max_window, time_until_cut / 4);
}

/// Spreads the graceful closes of long-lived streams over time, so that their clients do not all reconnect at once.
/// Up to 32 streams close immediately. More streams close at one per millisecond, or faster if the window requires it.
class close_scheduler {
 public:
  /// Calls `close_streams` with the number of closes that have become due, until those numbers add up to `count`.
  void start(boost::asio::io_context& io, std::size_t count, duration max_window,
             std::function<void(std::size_t)> close_streams) {
    constexpr std::size_t max_immediate_count = 32;
    constexpr std::chrono::milliseconds tick_interval{5};
    const auto window = std::min<duration>(max_window, std::chrono::milliseconds{count});
    if (count <= max_immediate_count || window <= tick_interval) return close_streams(count);
    closed_count_ = 0;
    timer_.repeat(io, tick_interval,
                  [this, count, window, start_time = clock::now(), callback = std::move(close_streams)] {
                    const double scaled_count = static_cast<double>(count) * (clock::now() - start_time) / window;
                    const std::size_t due_count = std::min(static_cast<std::size_t>(scaled_count), count);
                    if (due_count == count) timer_.clear();
                    callback(due_count - std::exchange(closed_count_, due_count));
                  });
  }

 private:
  timer timer_;
  std::size_t closed_count_ = 0;
};

}  // namespace lastcall
