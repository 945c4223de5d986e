#include "server/request/cancellation_state.hpp"

#include <algorithm>

namespace lastcall {

time_point get_drain_deadline(const server_context& server, const route& target) {
  if (target.is_long_lived() && server.keeps_streams()) return never;
  return add_saturating(server.lifecycle.get_phase_start_time(phase::last_call), target.settings.drain_budget);
}

cancel_reason cancellation_state::get_due_reason(const server_context& server, const route& target) const noexcept {
  const phase current = server.get_phase();
  if (current >= phase::cut) return cancel_reason::cut;
  const bool is_last_call = current >= phase::last_call;
  if (is_last_call && clock::now() >= get_drain_deadline(server, target)) return cancel_reason::budget;
  if (timeout_at_ != never && clock::now() >= timeout_at_) return cancel_reason::timeout;
  return is_last_call && target.is_cancelled_at_last_call() ? cancel_reason::last_call : cancel_reason::none;
}

duration cancellation_state::get_time_left(const server_context& server, const route& target) const {
  time_point deadline = timeout_at_;
  if (server.get_phase() >= phase::lame_duck) {
    deadline = std::min({deadline, get_drain_deadline(server, target), server.lifecycle.get_stop_plan().cut_at});
  }
  return deadline == never ? duration::max() : std::max(deadline - clock::now(), duration::zero());
}

}  // namespace lastcall
