#pragma once

#include <cstddef>
#include <cstdint>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// Detects whether a client is acknowledging output, from samples of the number of undelivered bytes.
class delivery_tracker {
 public:
  /// Records `undelivered_bytes`. Any difference from the previous sample counts as progress at `now`.
  constexpr void add_sample(std::size_t undelivered_bytes, time_point now) noexcept {
    const auto sample = static_cast<std::uint32_t>(undelivered_bytes);
    if (sample != last_sample_) last_progress_ = now;
    last_sample_ = sample;
  }

  /// Counts `now` as progress, so that a new wait gets the whole timeout.
  constexpr void restart(time_point now) noexcept { last_progress_ = now; }

  [[nodiscard]] constexpr std::uint32_t get_last_sample() const noexcept { return last_sample_; }
  /// Returns true if the last sample was 0.
  [[nodiscard]] constexpr bool is_delivered() const noexcept { return last_sample_ == 0; }
  /// Returns true if at least `interval` has passed between the last progress and `now`.
  [[nodiscard]] constexpr bool is_unchanged_for(duration interval, time_point now) const noexcept {
    return now - last_progress_ >= interval;
  }

 private:
  time_point last_progress_;
  std::uint32_t last_sample_ = 0;
};

}  // namespace lastcall
