#include "server/shard_set.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

#include "os/limits/descriptor_budget.hpp"

namespace lastcall {

std::size_t shard_set::count_connections() const noexcept {
  std::size_t count = 0;
  for (const shard& loop_shard : shards_) count += loop_shard.get_connection_count();
  return count;
}

const server_context* shard_set::find_cleartext_listener(std::uint64_t listener_id) const noexcept {
  const auto match = std::ranges::find_if(shards_, [listener_id](const shard& candidate) {
    return candidate.get_server().listener_id == listener_id && candidate.get_server().tls == nullptr;
  });
  return match == shards_.end() ? nullptr : &match->get_server();
}

void shard_set::apply_handoff_state() {
  for (shard& loop_shard : shards_) loop_shard.apply_handoff_state();
}

// A responsive shard is preferred to a stalled one, and then the one with fewer connections. Ties are broken in
// round-robin order.
shard& shard_set::select_shard(const server_context& listener) noexcept {
  shard* selected = nullptr;
  std::pair<bool, std::size_t> min_load;
  for (std::size_t offset = 0; offset < shards_.size(); ++offset) {
    shard& candidate = shards_[(next_shard_index_ + offset) % shards_.size()];
    if (&candidate.get_server() != &listener) continue;
    const bool is_stalled =
        listener.loop_count > 1 && candidate.get_loop().get_stall_time() >= event_loop::stall_threshold;
    const std::pair load{is_stalled, candidate.get_connection_count()};
    if (selected != nullptr && load >= min_load) continue;
    selected = &candidate;
    min_load = load;
  }
  ++next_shard_index_;
  assert(selected != nullptr);
  return *selected;
}

std::size_t shard_set::get_max_connections() noexcept {
  // This is the memory of a cleartext HTTP/1 connection, including its uncharged buffers.
  constexpr std::size_t plain_connection_size = 1024;
  if (max_connections_ == 0) {
    const server_context& server = shards_.front().get_server();
    max_connections_ = std::min({server.limits.max_connections, os::count_spare_descriptors(),
                                 server.connection_memory->get_limit() / plain_connection_size});
  }
  return max_connections_;
}

std::size_t shard_set::count_free_connections() noexcept {
  const std::size_t max_count = get_max_connections();
  if (shards_.front().get_server().connection_memory->exceeds_limit()) return 0;
  return max_count - std::min(max_count, count_connections());
}

}  // namespace lastcall
