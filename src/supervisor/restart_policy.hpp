#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <lastcall/core/deadline.hpp>
#include <lastcall/core/time.hpp>

namespace lastcall::cli {

/// The limits at which a worker is replaced. Each worker gets its own limits, which are up to a tenth lower.
struct recycle_limits {
  std::optional<std::uint64_t> max_memory_bytes;
  std::optional<std::uint64_t> max_request_count;
  std::optional<duration> max_age;

  [[nodiscard]] bool has_any() const noexcept { return max_memory_bytes || max_request_count || max_age; }
};

struct restart_policy {
  duration grace = std::chrono::seconds{10};
  duration retire_timeout = default_retire_timeout;
  duration start_timeout = std::chrono::minutes{5};
  duration hang_timeout = std::chrono::seconds{30};
  bool stop_first = false;
  std::size_t max_retiring = 4;  ///< A worker's replacement waits while this many of its predecessors are retiring.
  std::size_t crash_limit = 8;   ///< The supervisor stops when every worker has failed this many times in a row.
  std::size_t worker_count = 1;
  std::optional<std::size_t> max_surge;  ///< The maximum number of processes in addition to `worker_count`.
  recycle_limits recycling;
  duration rollback_window{};       ///< If it is zero, a restart keeps no standby.
  double canary_percent = 100;      ///< The new generation's share of the requests during `rollback_window`.
  duration stream_drain_timeout{};  ///< How long a replaced process keeps its WebSockets and subscriptions.

  /// Returns true if a worker's replacement must run the same release, instead of resolving the program again.
  [[nodiscard]] bool pins_releases() const noexcept {
    return worker_count > 1 || recycling.has_any() || rollback_window > duration::zero();
  }
};

}  // namespace lastcall::cli
