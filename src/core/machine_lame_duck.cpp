// The part of `lifecycle::machine` that decides when the lame duck ends.

#include <algorithm>
#include <chrono>

#include "core/machine.hpp"
#include "core/traffic_monitor.hpp"

namespace lastcall {

time_point lifecycle::machine::get_lame_duck_end() const {
  const time_point earliest = add_saturating(owner_.get_phase_start_time(phase::lame_duck), timeouts_.lame_duck);
  if (!timeouts_.adaptive_lame_duck) return earliest;
  const time_point now = scheduler_->now();
  const time_point latest = owner_.get_stop_plan().cut_at - owner_.traffic_->get_drain_reserve(now);
  return std::max(earliest, std::min(owner_.traffic_->get_traffic_end(now), latest));
}

void lifecycle::machine::end_lame_duck() {
  if (owner_.get_phase() != phase::lame_duck) return;
  const time_point now = scheduler_->now();
  // A slow request or a failed check can move the end forward, so it is computed again at short intervals.
  constexpr std::chrono::milliseconds poll_interval{100};
  if (const time_point end = get_lame_duck_end(); now < end) {
    return scheduler_->call_at(std::min(end, now + poll_interval), [this] { end_lame_duck(); });
  }
  if (timeouts_.adaptive_lame_duck) {
    const traffic_monitor& traffic = *owner_.traffic_;
    const bool is_traffic_arriving = traffic.get_last_arrival() > now - std::chrono::seconds{1};
    log_({.level = is_traffic_arriving ? log_level::warning : log_level::debug,
          .message = is_traffic_arriving ? "ending the lame duck while requests still arrive; raise GRACE_MS"
                                         : "ending the lame duck",
          .fields = {{"after", to_text(now - owner_.get_phase_start_time(phase::lame_duck))},
                     {"reserved_for_requests", to_text(traffic.get_drain_reserve(now))}}});
  }
  move_to(phase::last_call);
}

}  // namespace lastcall
