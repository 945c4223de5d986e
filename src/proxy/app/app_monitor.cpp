#include "proxy/app/app_monitor.hpp"

#include <algorithm>
#include <format>
#include <utility>

namespace lastcall::proxy {
namespace {

constexpr std::string_view default_ready_path = "/readyz";
/// A path that no app routes. It is as long as `default_ready_path`, so a page that quotes either has the same size.
constexpr std::string_view missing_route_path = "/lc-404";
constexpr duration on_demand_interval = std::chrono::minutes{1};
constexpr duration watch_interval = std::chrono::milliseconds{200};
/// A probe that fails sooner than this was refused or reset, and did not time out.
constexpr duration min_probe_timeout = std::chrono::seconds{1};

bool is_success_status(int status) {
  return status >= 200 && status <= 299;
}

}  // namespace

app_monitor::app_monitor(probe_settings options, duration hang_timeout, std::shared_ptr<const backend> target,
                         scheduler& task_scheduler, app_monitor_callbacks callbacks)
    : options_{std::move(options)},
      hang_timeout_{hang_timeout},
      target_{std::move(target)},
      scheduler_{task_scheduler},
      callbacks_{std::move(callbacks)},
      started_at_{task_scheduler.now()} {}

void app_monitor::start() {
  probe_readiness();
}

void app_monitor::schedule_call(duration delay, void (app_monitor::*action)()) {
  scheduler_.call_at(add_saturating(scheduler_.now(), delay), [weak = weak_from_this(), action] {
    if (const auto self = weak.lock()) ((*self).*action)();
  });
}

void app_monitor::send_probe(std::string path, result_handler handler) {
  probe_sent_at_ = scheduler_.now();
  callbacks_.send_probe(std::move(path), [weak = weak_from_this(), handler](const probe_result& result) {
    if (const auto self = weak.lock()) {
      self->probe_sent_at_.reset();
      self->is_rate_limited_ = self->is_rate_limited_ || result.response.is_rate_limited;
      ((*self).*handler)(result);
    }
  });
}

void app_monitor::probe_readiness() {
  send_probe(options_.path.value_or(std::string{default_ready_path}),
             mode_ == probe_mode::starting ? &app_monitor::handle_startup_result : &app_monitor::handle_result);
}

std::string app_monitor::describe_failure(const probe_result& result) const {
  if (result.outcome != probe_outcome::response) return result.error;
  const int status = result.response.status;
  if (options_.path ? is_success_status(status) : status < 500) return "";
  return std::format("the ready path returned status {}", status);
}

void app_monitor::handle_startup_result(const probe_result& result) {
  using namespace std::chrono_literals;
  last_result_ = result;
  if (const std::string failure = describe_failure(result); !failure.empty()) {
    // Probing adds at most a twentieth to the start time. A refused connection costs the app nothing, unlike a request.
    const bool has_response = result.outcome == probe_outcome::response;
    has_reported_unready_ = has_reported_unready_ || has_response;
    const duration delay = std::max<duration>((scheduler_.now() - started_at_) / 20, has_response ? 100ms : 5ms);
    schedule_call(std::min<duration>(delay, options_.interval.value_or(1s)), &app_monitor::probe_readiness);
    return callbacks_.on_not_ready(failure, result.outcome);
  }
  if (options_.path || options_.interval) return become_ready(true);
  if (!is_success_status(result.response.status) || result.response.is_rate_limited) return become_ready(false);
  if (has_reported_unready_) return become_ready(true);
  // A 2xx can also come from a route that matches every path.
  send_probe(std::string{missing_route_path}, &app_monitor::handle_comparison_result);
}

void app_monitor::handle_comparison_result(const probe_result& result) {
  become_ready(result.outcome == probe_outcome::response && result.response != last_result_.response);
}

void app_monitor::become_ready(bool has_readiness_route) {
  mode_ = has_readiness_route ? probe_mode::periodic : probe_mode::on_demand;
  last_response_at_ = scheduler_.now();
  if (has_readiness_route)
    schedule_call(options_.interval.value_or(get_tick_interval()), &app_monitor::probe_readiness);
  schedule_call(get_tick_interval(), &app_monitor::handle_tick);
  callbacks_.on_ready();
}

void app_monitor::handle_result(const probe_result& result) {
  last_result_ = result;
  if (result.outcome == probe_outcome::response) {
    last_response_at_ = scheduler_.now();
    baseline_pending_count_ = count_pending_requests();
    if (result.response.is_rate_limited && !options_.path && !options_.interval) mode_ = probe_mode::on_demand;
  }
  if (mode_ == probe_mode::periodic) {
    schedule_call(options_.interval.value_or(get_tick_interval()), &app_monitor::probe_readiness);
  }
  // The watch does not probe a rate-limited app that appears healthy, so it uses this result.
  if (watch_ && is_rate_limited_ && result.outcome != probe_outcome::local_error && result.response.status != 429) {
    watch_->error = describe_failure(result);
  }
  if (result.outcome != probe_outcome::local_error) callbacks_.on_readiness(describe_failure(result));
}

void app_monitor::handle_tick() {
  schedule_call(get_tick_interval(), &app_monitor::handle_tick);
  const std::uint64_t response_count = target_->get_response_count();
  const bool has_new_responses = response_count != response_count_;
  response_count_ = response_count;
  if (has_new_responses) last_response_at_ = scheduler_.now();

  // Only a probe that gets no response is evidence of a hang: an idle app, or one with long polls, is silent too.
  const bool is_probe_overdue = probe_sent_at_ && scheduler_.now() - *probe_sent_at_ >= get_tick_interval();
  const bool is_alive = has_new_responses || (!is_probe_overdue && last_result_.outcome != probe_outcome::no_response);
  if (mode_ == probe_mode::on_demand) probe_if_suspicious(has_new_responses);
  if (is_alive) callbacks_.on_heartbeat();
}

void app_monitor::probe_if_suspicious(bool has_new_responses) {
  const time_point now = scheduler_.now();
  const std::int64_t pending_count = count_pending_requests();
  baseline_pending_count_ = std::min(baseline_pending_count_, pending_count);
  const bool is_stalled = !has_new_responses && pending_count > baseline_pending_count_;
  stalled_since_ = is_stalled ? std::min(stalled_since_, now) : never;
  if (probe_sent_at_) return;

  const bool is_suspicious =
      (is_stalled && now - stalled_since_ >= hang_timeout_ / 4) || now - last_response_at_ >= on_demand_interval;
  // After a failed probe, the proxy's /readyz fails until a probe succeeds, so the rate limit does not apply.
  const bool has_last_probe_failed = !describe_failure(last_result_).empty();
  if (has_last_probe_failed || (is_suspicious && now >= next_probe_allowed_at_)) {
    next_probe_allowed_at_ = now + on_demand_interval;
    probe_readiness();
  }
}

void app_monitor::set_watched(bool is_watched) {
  watch_ = is_watched ? std::make_shared<watch_state>(target_->get_response_count()) : nullptr;
  // A launcher must not report an event from inside a call, so the first tick is posted.
  scheduler_.post([this, weak_watch = std::weak_ptr{watch_}] {
    if (const auto watch = weak_watch.lock()) handle_watch_tick(watch);
  });
}

void app_monitor::handle_watch_tick(const std::shared_ptr<watch_state>& watch) {
  // Only this monitor owns the state, so the monitor exists as long as the state does.
  const std::weak_ptr weak_watch = watch;
  const std::uint64_t response_count = target_->get_response_count();
  const bool has_new_responses = std::exchange(watch->response_count, response_count) != response_count;
  const bool is_stalled = !has_new_responses && count_pending_requests() > baseline_pending_count_;
  const bool may_probe = !is_rate_limited_ || is_stalled || !watch->error.empty();
  const bool is_alive = has_new_responses || (!may_probe && watch->probe_sent_at == never && !probe_sent_at_);
  if (may_probe && watch->probe_sent_at == never) {
    watch->probe_sent_at = scheduler_.now();
    callbacks_.send_probe(options_.path.value_or(std::string{default_ready_path}),
                          [this, weak_watch](const probe_result& result) {
                            if (const auto current = weak_watch.lock()) handle_watch_result(*current, result);
                          });
  }
  scheduler_.call_at(scheduler_.now() + watch_interval, [this, weak_watch] {
    if (const auto current = weak_watch.lock()) handle_watch_tick(current);
  });
  if (is_alive) callbacks_.on_watch_report(watch->error);
}

void app_monitor::handle_watch_result(watch_state& watch, const probe_result& result) {
  const duration elapsed = scheduler_.now() - std::exchange(watch.probe_sent_at, never);
  // A probe that has timed out indicates a hang, which the absence of a report expresses.
  if (result.outcome == probe_outcome::no_response && elapsed >= min_probe_timeout) return;
  if (result.outcome == probe_outcome::response) baseline_pending_count_ = count_pending_requests();
  is_rate_limited_ = is_rate_limited_ || result.response.is_rate_limited;
  // A 429 is caused by the watch's own probes, and says nothing about the app.
  const bool is_conclusive = result.outcome != probe_outcome::local_error && result.response.status != 429;
  if (is_conclusive) watch.error = describe_failure(result);
  callbacks_.on_watch_report(watch.error);
}

duration app_monitor::get_tick_interval() const {
  return std::min<duration>(hang_timeout_ / 4, std::chrono::seconds{1});
}

std::int64_t app_monitor::count_pending_requests() const {
  return static_cast<std::int64_t>(target_->get_request_count()) -
         static_cast<std::int64_t>(target_->get_response_count());
}

}  // namespace lastcall::proxy
