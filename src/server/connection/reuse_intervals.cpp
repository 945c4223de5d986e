#include "server/connection/reuse_intervals.hpp"

#include <algorithm>
#include <cstddef>

namespace lastcall {

using namespace std::chrono_literals;

void reuse_intervals::record_in_bucket(duration interval, time_point now) noexcept {
  constexpr duration retention = 10min;
  const auto index = static_cast<std::size_t>(interval / bucket_width);
  if (index >= expiry_times_.size()) return;
  // Writing at most once per second keeps the cache line shared between the event loops.
  if (expiry_times_[index].load(std::memory_order_relaxed) < now + retention - 1s) {
    expiry_times_[index].store(now + retention, std::memory_order_relaxed);
  }
}

duration reuse_intervals::get_idle_grace(duration max_interval, time_point now) const noexcept {
  duration max_observed{};
  for (std::size_t index = 0; index < expiry_times_.size(); ++index) {
    const duration lower_bound = bucket_width * static_cast<duration::rep>(index);
    if (lower_bound <= max_interval && expiry_times_[index].load(std::memory_order_relaxed) > now) {
      max_observed = lower_bound;
    }
  }
  // A few samples underestimate the maximum, so the margin is wide up to 5 s, which is typical of ordinary clients.
  constexpr duration typical_interval = 5s;
  return std::min(max_observed * 4, std::max(typical_interval, max_observed * 5 / 4)) + default_idle_grace;
}

reuse_intervals::snapshot reuse_intervals::get_snapshot() const noexcept {
  snapshot observations;
  for (std::size_t index = 0; index < bucket_count; ++index) {
    observations[index] = expiry_times_[index].load(std::memory_order_relaxed);
  }
  return observations;
}

void reuse_intervals::merge(const snapshot& observations) noexcept {
  for (std::size_t index = 0; index < bucket_count; ++index) {
    if (expiry_times_[index].load(std::memory_order_relaxed) < observations[index]) {
      expiry_times_[index].store(observations[index], std::memory_order_relaxed);
    }
  }
}

}  // namespace lastcall
