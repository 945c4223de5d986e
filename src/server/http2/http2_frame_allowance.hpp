#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// A token bucket for frames that cause work but advance no request: resets, pings, settings, continuations, empty DATA
/// frames and refused streams. Elapsed time and useful frames refill it.
class http2_frame_allowance {
 public:
  explicit http2_frame_allowance(time_point now) noexcept : refilled_at_{now} {}

  void consume_tokens(std::size_t count, time_point now) noexcept {
    const auto refill_count = (now - refilled_at_) / refill_period;
    refilled_at_ += refill_count * refill_period;
    token_count_ =
        static_cast<int>(std::min<std::int64_t>(token_count_ + refill_count, max_tokens)) - static_cast<int>(count);
  }
  void add_token() noexcept { token_count_ = std::min(token_count_ + 1, max_tokens); }
  [[nodiscard]] bool is_exceeded() const noexcept { return token_count_ < 0; }

 private:
  static constexpr int max_tokens = 1000;
  static constexpr std::chrono::milliseconds refill_period{10};

  time_point refilled_at_;
  int token_count_ = max_tokens;
};

}  // namespace lastcall
