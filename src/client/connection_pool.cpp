#include "client/connection_pool.hpp"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <new>
#include <utility>

namespace lastcall::http_client {

// A server that pauses, for a garbage collection or a synchronous call, may run its keep-alive timers before it reads
// again. Most of its timeout is therefore left as a margin.
duration connection_pool::get_reuse_period(const http::response_framing& framing) const noexcept {
  if (idle_timeout_) {
    return framing.idle_timeout ? std::min(*idle_timeout_, duration{*framing.idle_timeout} / 2) : *idle_timeout_;
  }
  constexpr std::chrono::seconds shortest_common_timeout{2};
  const duration timeout = framing.idle_timeout.value_or(shortest_common_timeout);
  return std::min<duration>(timeout / 5, std::chrono::seconds{1});
}

std::shared_ptr<connection> connection_pool::take_idle_connection(bool has_pending_requests) {
  assert(loop_.is_current());
  // A server that has a pending request, and has completed none for this long, may be in a pause of any length.
  constexpr std::chrono::milliseconds suspected_pause{50};
  const time_point now = loop_.get_poller().now();
  while (!idle_connections_.empty()) {
    idle_entry candidate = std::move(idle_connections_.back());
    idle_connections_.pop_back();
    const bool may_be_paused = has_pending_requests && now - candidate.idle_since > suspected_pause;
    if (!candidate.connection->is_open() || now >= candidate.expires_at || may_be_paused) continue;
    const bool needs_check = checks_for_close_ && now - candidate.idle_since > std::chrono::milliseconds{1};
    if (!needs_check || !candidate.connection->has_pending_input()) return std::move(candidate.connection);
  }
  return nullptr;
}

std::shared_ptr<connection> connection_pool::open_connection(memory_budget& budget) {
  descriptor_quota::permit permit = quota_.try_acquire();
  if (!permit) return nullptr;
  return std::make_shared<connection>(loop_, address_, std::move(permit), budget);
}

void connection_pool::release_connection(const std::shared_ptr<connection>& released) noexcept {
  constexpr std::size_t max_idle_connections = 1024;
  const time_point now = loop_.get_poller().now();
  const time_point expires_at =
      add_saturating(released->get_head_received_at(), get_reuse_period(released->get_framing()));
  if (now >= expires_at || idle_connections_.size() >= max_idle_connections) return released->close();
  if (!released->try_make_idle()) return released->close();
  try {
    if (expires_at < expiry_timer_due_) set_expiry_timer(expires_at);
    idle_connections_.push_back({.connection = released, .idle_since = now, .expires_at = expires_at});
  } catch (const std::bad_alloc&) {
    released->close();
  }
}

void connection_pool::set_expiry_timer(time_point due) {
  expiry_timer_.set(loop_.get_io_context(), due, [this] { close_expired_connections(); });
  expiry_timer_due_ = due;
}

void connection_pool::close_expired_connections() {
  constexpr std::chrono::milliseconds min_sweep_interval{20};
  const time_point now = loop_.get_poller().read_clock();
  std::erase_if(idle_connections_, [now](const idle_entry& entry) { return entry.expires_at <= now; });
  expiry_timer_due_ = never;
  if (idle_connections_.empty()) return;
  const time_point next_expiry = std::ranges::min_element(idle_connections_, {}, &idle_entry::expires_at)->expires_at;
  set_expiry_timer(std::max(next_expiry, now + min_sweep_interval));
}

}  // namespace lastcall::http_client
