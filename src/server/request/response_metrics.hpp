#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <map>
#include <mutex>
#include <vector>

#include <lastcall/core/time.hpp>

#include "io/cache_line.hpp"
#include "io/loop_counter.hpp"

namespace lastcall {

/// The inclusive upper bounds of the latency histogram's buckets.
inline constexpr auto latency_bounds = [] {
  using namespace std::chrono_literals;
  return std::to_array<duration>({1ms, 2500us, 5ms, 10ms, 25ms, 50ms, 100ms, 250ms, 500ms, 1s, 2500ms, 5s, 10s, 30s});
}();

/// The request counts of one route, summed over all event loops.
struct route_traffic {
  std::uint64_t running = 0;
  std::map<int, std::uint64_t> by_status;
  /// It has one count for each of `latency_bounds`, and a final count for greater latencies.
  std::array<std::uint64_t, latency_bounds.size() + 1> by_latency{};
  std::chrono::duration<double> total_latency{};
};

/// Counts the responses of one event loop. Recording takes a lock only when a route first returns a status.
class response_metrics {
 public:
  explicit response_metrics(std::size_t route_count) : series_by_route_(route_count) {}

  void record_response(std::size_t route_index, int status, duration latency);
  /// Adds the counts to `totals`, which is indexed by route. Safe on any thread.
  void add_to(std::vector<route_traffic>& totals) const;

 private:
  struct alignas(cache_line_size) series {
    std::size_t route_index = 0;
    int status = 0;
    std::array<loop_counter, latency_bounds.size() + 1> by_latency;
    loop_counter total_microseconds;
  };

  series& get_series(std::size_t route_index, int status);

  std::vector<std::vector<series*>> series_by_route_;
  mutable std::mutex mutex_;  ///< Protects the structure of `all_series_`.
  std::deque<series> all_series_;
};

}  // namespace lastcall
