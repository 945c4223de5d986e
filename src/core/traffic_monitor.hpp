#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include <lastcall/core/deadline.hpp>

#include "core/recent_maximum.hpp"

namespace lastcall {

/// Observes a service's requests and readiness checks, and derives the end of an adaptive lame duck from them. It is
/// thread-safe, and only the functions for readiness checks and `get_traffic_end` take a lock.
class traffic_monitor {
 public:
  /// Arrivals need to be recorded at most this often, so that event loops seldom write to shared memory.
  static constexpr std::chrono::milliseconds arrival_resolution{10};
  /// A shorter request fits in the margin that `get_drain_reserve` always includes, and need not be recorded.
  static constexpr std::chrono::milliseconds min_recorded_duration{100};

  explicit traffic_monitor(const timing& timeouts) noexcept : drain_time_{timeouts.grace - timeouts.cleanup} {}

  /// Returns false if a request that arrives at `now` need not be recorded.
  [[nodiscard]] bool is_arrival_due(time_point now) const noexcept {
    return now - arrival_resolution >= last_arrival_.load(std::memory_order_relaxed);
  }
  /// Records the arrival of a request that is not a probe.
  void record_arrival(time_point now) noexcept;
  /// Records that a request which ended at `now` took `elapsed`.
  void record_duration(time_point now, duration elapsed) noexcept;
  /// Records that the load balancer `checker` requested `/readyz`, and whether that check passed.
  void record_readiness_check(const std::string& checker, time_point now, bool has_passed);

  /// Returns the time of the last recorded arrival, or nullopt if there was none.
  [[nodiscard]] std::optional<time_point> get_last_arrival() const noexcept;
  /// Returns the time after which no more requests are expected, unless another one arrives first.
  [[nodiscard]] time_point get_traffic_end(time_point now) const;
  /// Returns the time that a request needs between the end of the lame duck and the cut.
  [[nodiscard]] duration get_drain_reserve(time_point now) const noexcept;

 private:
  struct checker_history {
    time_point last_check{};
    duration last_gap{};
    duration interval{};  ///< It is zero unless the last two gaps were alike, as those of a health check are.
    int failure_count = 0;
    time_point removal_time{};  ///< The time at which the checker stops sending requests if every further check fails.
  };

  static constexpr time_point no_arrival = time_point::min();

  [[nodiscard]] time_point get_arrivals_end() const noexcept;

  const duration drain_time_;
  std::atomic<time_point> first_arrival_{no_arrival};
  std::atomic<time_point> last_arrival_{no_arrival};
  recent_maximum longest_gap_{std::chrono::seconds{30}};
  recent_maximum longest_duration_{std::chrono::minutes{10}};
  mutable std::mutex mutex_;  ///< Guards `checkers_`.
  std::map<std::string, checker_history> checkers_;
};

}  // namespace lastcall
