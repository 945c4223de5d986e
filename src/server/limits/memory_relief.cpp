#include "server/limits/memory_relief.hpp"

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>
#include <vector>

#include "os/limits/allocator.hpp"
#include "server/connection/connection.hpp"
#include "server/request/dispatcher.hpp"

namespace lastcall {

void memory_relief::request_eviction() {
  if (is_eviction_requested_.load(std::memory_order_relaxed)) return;  // This avoids a write to a shared cache line.
  const bool was_requested = is_eviction_requested_.exchange(true);
  if (!was_requested) loop_.post([this] { on_memory_pressure(); });
}

void memory_relief::on_memory_pressure() {
  constexpr std::chrono::milliseconds check_interval{50};
  last_pressure_time_ = loop_.get_poller().now();
  if (server_.buffer_memory->exceeds_limit()) server_.report_memory_shortage();
  if (!check_timer_.is_set()) check_timer_.repeat(loop_.get_io_context(), check_interval, [this] { check_memory(); });
}

void memory_relief::check_memory() {
  constexpr std::chrono::seconds trim_interval{1};
  constexpr std::chrono::seconds trim_period_after_pressure{2};
  const memory_budget& budget = *server_.buffer_memory;
  loop_resources& resources = connections_.get_resources();
  const bool was_requested = is_eviction_requested_.exchange(false);
  const bool has_shortage = was_requested || budget.exceeds_limit();
  resources.read_clock();
  if (has_shortage || budget.is_constrained() || resources.get_dispatcher().get_orphan_count() > 0) {
    last_pressure_time_ = resources.now();
  }
  if (has_shortage) evict_stalled_connections();

  const time_point now = resources.now();
  const bool may_have_freed_memory = has_shortage || !budget.is_constrained();
  if (!may_have_freed_memory || now < next_trim_time_) return;
  next_trim_time_ = now + trim_interval;
  os::release_freed_memory();
  if (now - last_pressure_time_ >= trim_period_after_pressure) check_timer_.clear();
}

// The connections with the largest buffers are evicted first.
void memory_relief::evict_stalled_connections() {
  using enum wait_state;
  const connection_set::processing_scope scope{connections_};
  const memory_budget& budget = *server_.buffer_memory;
  const memory_budget::eviction_policy policy = budget.get_eviction_policy();

  std::vector<std::pair<std::size_t, connection*>> stalled_connections;
  for (const wait_state candidate_state : {head, body, writable, streams, message}) {
    for (timeout_entry* entry : connections_.get_timeouts().list_entries(candidate_state)) {
      auto* const candidate = static_cast<connection*>(entry);
      const std::size_t stalled_bytes = candidate->measure_stalled_bytes(policy.min_stall_time);
      if (stalled_bytes > 0) stalled_connections.emplace_back(stalled_bytes, candidate);
    }
  }
  std::ranges::sort(stalled_connections, std::greater{});

  // The buffers are freed only when `scope` ends, so the budget does not yet reflect the evictions.
  std::size_t used_bytes = budget.get_used();
  for (const auto& [stalled_bytes, target] : stalled_connections) {
    if (used_bytes <= policy.target_bytes) return;
    used_bytes -= std::min(used_bytes, budget.get_charge(stalled_bytes));
    target->run_guarded([target] { target->evict(); });
    log_eviction(loop_.get_poller().now());
  }
}

void memory_relief::log_eviction(time_point now) {
  constexpr std::chrono::seconds warning_interval{10};
  if (now < next_warning_time_) return;
  next_warning_time_ = now + warning_interval;
  server_.lifecycle.log({.level = log_level::warning,
                         .message = "stalled clients hold too much memory; disconnecting them",
                         .fields = {{"max_buffered_bytes", server_.buffer_memory->get_limit()}}});
}

}  // namespace lastcall
