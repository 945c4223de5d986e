#pragma once

// Compares the 5xx rates of two sets of responses.

#include <cstdint>
#include <deque>
#include <utility>

#include <lastcall/core/time.hpp>

namespace lastcall::cli {

struct response_counts {
  std::uint64_t total = 0;
  std::uint64_t errors = 0;  ///< The responses with a 5xx status, which `total` includes.

  /// Returns 0 if there is no response.
  [[nodiscard]] double get_error_rate() const noexcept;

  friend response_counts operator+(response_counts left, response_counts right) noexcept {
    return {.total = left.total + right.total, .errors = left.errors + right.errors};
  }
  friend response_counts operator-(response_counts left, response_counts right) noexcept {
    return {.total = left.total - right.total, .errors = left.errors - right.errors};
  }
  response_counts& operator+=(response_counts other) noexcept { return *this = *this + other; }
};

/// Returns true if the error rate of `sample` exceeds that of `reference` by 2 percentage points, and its odds of an
/// error are at least twice as high. This is the effect size, and ignores the sizes of the samples.
bool is_materially_worse(response_counts sample, response_counts reference);

/// Returns true if `sample` is materially worse than `reference`, and Fisher's exact test gives a one-sided p-value
/// below `significance`.
bool is_significantly_worse(response_counts sample, response_counts reference, double significance);

/// The responses of the last minute.
class response_history {
 public:
  /// Adds the responses since the previous call.
  void add(time_point now, response_counts counts);
  /// Returns the sum of the counts that were added after `start`.
  [[nodiscard]] response_counts sum_since(time_point start) const;
  void clear() noexcept { entries_.clear(); }

 private:
  std::deque<std::pair<time_point, response_counts>> entries_;
};

}  // namespace lastcall::cli
