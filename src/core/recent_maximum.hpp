#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// The greatest duration that was recorded in a sliding window, to the millisecond. It is thread-safe and lock-free.
class recent_maximum {
 public:
  /// A value is retained for at least `window`, and for at most twice as long.
  explicit recent_maximum(duration window) noexcept : window_{window} {}

  void record(time_point now, duration value) noexcept {
    const auto milliseconds = std::clamp<std::int64_t>(value / std::chrono::milliseconds{1}, 0, value_mask);
    const std::uint64_t period = get_period(now);
    // The period is in the high bits, so any value replaces that of an earlier period.
    const std::uint64_t packed = (period << value_bits) | static_cast<std::uint64_t>(milliseconds);
    std::atomic<std::uint64_t>& slot = slots_[period % slots_.size()];
    std::uint64_t previous = slot.load(std::memory_order_relaxed);
    while (previous < packed && !slot.compare_exchange_weak(previous, packed, std::memory_order_relaxed)) {
    }
  }

  /// Returns zero if the window has no value.
  [[nodiscard]] duration get(time_point now) const noexcept {
    std::uint64_t milliseconds = 0;
    for (const auto& slot : slots_) {
      const std::uint64_t packed = slot.load(std::memory_order_relaxed);
      if ((packed >> value_bits) + 1 >= get_period(now)) milliseconds = std::max(milliseconds, packed & value_mask);
    }
    return std::chrono::milliseconds{static_cast<std::int64_t>(milliseconds)};
  }

 private:
  static constexpr unsigned value_bits = 32;
  static constexpr std::uint32_t value_mask = UINT32_MAX;

  [[nodiscard]] std::uint64_t get_period(time_point now) const noexcept {
    return static_cast<std::uint64_t>(now.time_since_epoch() / window_);
  }

  duration window_;
  std::array<std::atomic<std::uint64_t>, 2> slots_{};
};

}  // namespace lastcall
