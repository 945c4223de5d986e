#include "service/activity_reporter.hpp"

#include <chrono>
#include <format>
#include <string>
#include <utility>

#include "os/systemd/supervisor_protocol.hpp"

namespace lastcall {
namespace {

/// Returns the reason why `/readyz` fails, on one line, or an empty string if it passes.
std::string describe_readiness_error(const health& current) {
  if (current.ready) return "";
  for (const check_result& check : current.checks) {
    if (check.critical && check.status != check_status::passing) return std::format("check {:?} fails", check.name);
  }
  return std::format("the service is {}", to_string(current.state));
}

}  // namespace

activity_reporter::activity_reporter(lifecycle& target, const os::service_manager& manager, const server& source,
                                     std::function<duration()> get_stall_time)
    : lifecycle_{target}, manager_{manager}, server_{source}, get_stall_time_{std::move(get_stall_time)} {
  poll();
}

void activity_reporter::set_watched(bool is_watched) {
  is_watched_ = is_watched;
  next_readiness_time_ = {};
  poll();
}

void activity_reporter::poll() {
  constexpr duration watched_interval = std::chrono::milliseconds{10};
  constexpr duration default_interval = std::chrono::milliseconds{250};
  // The last messages of a stop are not retried, so they must not find the supervisor's queue filled with reports.
  if (lifecycle_.get_phase() >= phase::close) return;
  report_counts();
  if (is_watched_) report_readiness();
  scheduler& time = lifecycle_.get_scheduler();
  time.call_at(time.now() + (is_watched_ ? watched_interval : default_interval), [this, id = ++poll_id_] {
    if (id == poll_id_) poll();
  });
}

void activity_reporter::report_counts() {
  const request_activity activity = server_.get_activity();
  if (activity == reported_activity_) return;
  namespace protocol = os::supervisor_protocol;
  const bool was_sent = manager_.try_notify(
      std::format("{}{}\n{}{}\n{}{}", protocol::response_count, activity.response_count, protocol::error_count,
                  activity.error_count, protocol::active_count, activity.active_count));
  if (was_sent) reported_activity_ = activity;
}

// The supervisor detects a hang from the absence of these reports.
void activity_reporter::report_readiness() {
  constexpr std::chrono::milliseconds readiness_interval{100};
  const time_point now = lifecycle_.get_scheduler().now();
  if (now < next_readiness_time_ || get_stall_time_() >= event_loop::stall_threshold) return;
  const bool was_sent = manager_.try_notify(
      std::format("{}{}", os::supervisor_protocol::readiness_error, describe_readiness_error(lifecycle_.health())));
  if (was_sent) next_readiness_time_ = now + readiness_interval;
}

}  // namespace lastcall
