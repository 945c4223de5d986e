#include "proxy/upstream/balancer.hpp"

#include <algorithm>
#include <cassert>
#include <cmath>
#include <limits>
#include <utility>

#include "proxy/upstream/upstream_pool.hpp"

namespace lastcall::proxy {
namespace {

/// 2^64 divided by the golden ratio. Its multiples cover the 64-bit range evenly, and have no short period.
constexpr std::uint64_t golden_ratio_increment = 0x9e3779b97f4a7c15;

/// Returns output number `index` of the SplitMix64 generator that starts at `seed`.
constexpr std::uint64_t mix_hash(std::uint64_t seed, std::uint64_t index) noexcept {
  std::uint64_t value = seed + (index + 1) * golden_ratio_increment;
  value = (value ^ (value >> 30U)) * 0xbf58476d1ce4e5b9;
  value = (value ^ (value >> 27U)) * 0x94d049bb133111eb;
  return value ^ (value >> 31U);
}

/// Rendezvous hashing: each client ranks the worker indexes, so a missing worker moves only its own clients.
upstream_pool* select_sticky_pool(const pool_list& pools, const client_affinity& affinity, time_point now) {
  upstream_pool* selected = nullptr;
  std::uint64_t max_score = 0;
  for (const auto& pool : pools) {
    const std::size_t index = pool->get_backend().get_worker_index();
    const std::uint64_t score = affinity.worker_index == index ? std::numeric_limits<std::uint64_t>::max()
                                                               : mix_hash(affinity.address_hash.value_or(0), index);
    if (score < max_score || !pool->is_available(now)) continue;
    selected = pool.get();
    max_score = score;
  }
  return selected;
}

/// Streams only break ties. They are mostly idle, and a replacement worker would otherwise receive every request until
/// it had as many as the others.
std::pair<std::uint64_t, std::uint64_t> get_load(const backend& target) noexcept {
  const std::uint64_t stream_count = target.get_stream_count();
  return {std::max(target.get_active_count(), stream_count) - stream_count, stream_count};
}

}  // namespace

void balancer::set_pools(pool_list serving, pool_list canary, double canary_percent) {
  assert(canary_percent >= 0 && canary_percent <= 100);
  serving_.pools = std::move(serving);
  canary_.pools = std::move(canary);
  canary_percent_ = canary_percent;
}

bool balancer::has_available_pool(time_point now) const noexcept {
  const auto is_available = [now](const auto& pool) { return pool->is_available(now); };
  return std::ranges::any_of(serving_.pools, is_available) || std::ranges::any_of(canary_.pools, is_available);
}

upstream_pool& balancer::select_pool(const client_affinity& affinity, time_point now) {
  assert(!empty());
  if (serving_.pools.size() == 1 && canary_.pools.empty()) return *serving_.pools.front();
  // Every pool is available at `never`.
  const time_point time = has_available_pool(now) ? now : never;
  if (upstream_pool* pool = find_session_pool(affinity, time)) return *pool;
  const bool is_canary = is_canary_request(affinity);
  upstream_pool* pool = (is_canary ? canary_ : serving_).select_pool(affinity, time);
  if (pool == nullptr) pool = (is_canary ? serving_ : canary_).select_pool(affinity, time);
  assert(pool != nullptr);
  return *pool;
}

upstream_pool* balancer::find_session_pool(const client_affinity& affinity, time_point now) const {
  const auto target = affinity.session_backend.lock();
  if (!target) return nullptr;
  for (const pool_group* group : {&serving_, &canary_}) {
    for (const auto& pool : group->pools) {
      if (&pool->get_backend() == target.get() && pool->is_available(now)) return pool.get();
    }
  }
  return nullptr;
}

bool balancer::is_canary_request(const client_affinity& affinity) noexcept {
  if (canary_.pools.empty()) return false;
  // The generation is part of the hash, so that each release is tried on different sticky clients.
  const auto generation = static_cast<std::uint64_t>(canary_.pools.front()->get_backend().get_generation());
  const std::uint64_t sample = affinity.address_hash ? mix_hash(~*affinity.address_hash, generation)
                                                     : ++canary_sequence_ * golden_ratio_increment;
  return std::ldexp(static_cast<double>(sample >> 32U), -32) * 100 < canary_percent_;
}

upstream_pool* balancer::pool_group::select_pool(const client_affinity& affinity, time_point now) {
  return affinity.address_hash ? select_sticky_pool(pools, affinity, now) : select_least_active(now);
}

upstream_pool* balancer::pool_group::select_least_active(time_point now) {
  upstream_pool* selected = nullptr;
  std::pair<std::uint64_t, std::uint64_t> min_load;
  const std::size_t first_index = next_index;
  for (std::size_t offset = 0; offset < pools.size(); ++offset) {
    const std::size_t index = (first_index + offset) % pools.size();
    if (!pools[index]->is_available(now)) continue;
    const auto load = get_load(pools[index]->get_backend());
    if (selected != nullptr && load >= min_load) continue;
    selected = pools[index].get();
    min_load = load;
    next_index = index + 1;
  }
  return selected;
}

}  // namespace lastcall::proxy
