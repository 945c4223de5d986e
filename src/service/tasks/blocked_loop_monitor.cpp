#include "service/tasks/blocked_loop_monitor.hpp"

#include <chrono>
#include <new>

#include "core/traffic_monitor.hpp"

namespace lastcall {

blocked_loop_monitor::blocked_loop_monitor(lifecycle& owner, const executors& threads,
                                           std::optional<duration> threshold)
    : lifecycle_{owner}, executors_{threads}, threshold_{threshold.value_or(duration::zero())} {
  if (!threshold) return;
  owner.on_phase([this](phase entered) {
    if (entered == phase::start) start_sampling();
  });
}

void blocked_loop_monitor::start_sampling() {
  for (event_loop* loop : executors_.get_handler_loops()) {
    loop->post([&sample = samples_.emplace_back()] { sample.routes = &this_thread_routes; });
  }
  sample_loops();
}

void blocked_loop_monitor::sample_loops() try {
  if (lifecycle_.get_phase() >= phase::close) return;
  const time_point now = lifecycle_.get_scheduler().now();
  lifecycle_.get_scheduler().call_at(now + threshold_, [this] { sample_loops(); });
  for (loop_sample& sample : samples_) sample_loop(sample, now);
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): a diagnostic must not terminate the process.
}

void blocked_loop_monitor::sample_loop(loop_sample& sample, time_point now) {
  const thread_routes* const routes = sample.routes;
  if (routes == nullptr) return;
  const std::string* const name = routes->current.load(std::memory_order_acquire);
  const std::uint64_t change_count = routes->change_count.load(std::memory_order_relaxed);
  if (name != nullptr && change_count == sample.change_count)
    return report_blocked_route(*name, now - sample.first_seen);
  sample.change_count = change_count;
  sample.first_seen = now;
}

void blocked_loop_monitor::report_blocked_route(const std::string& name, duration blocked_time) {
  const time_point now = lifecycle_.get_scheduler().now();
  // A loop's cached clock stands still while it is blocked, so the loop itself cannot measure this request.
  lifecycle_.get_traffic_monitor().record_duration(now, blocked_time);
  time_point& next_warning_time = next_warning_times_[name];
  if (now < next_warning_time) return;
  next_warning_time = now + std::chrono::minutes{1};
  lifecycle_.log({.level = log_level::warning,
                  .message = "a handler is blocking its event loop; wrap it in lc::blocking",
                  .fields = {{"route", name}, {"for_at_least", to_text(blocked_time)}}});
}

}  // namespace lastcall
