// The part of `proxy_launcher` that drains and stops instances, and reports their exits.

#include <algorithm>
#include <csignal>
#include <format>
#include <utility>

#include "proxy/app/proxy_launcher.hpp"

namespace lastcall::proxy {
namespace {

constexpr duration signal_poll_interval = std::chrono::milliseconds{20};

}  // namespace

void proxy_launcher::request_stop(instance_id id, cli::stop_kind kind, time_point deadline) {
  if (kind == cli::stop_kind::interrupt) frontend_.request_stop(false);
  if (kind == cli::stop_kind::force) frontend_.force_stop();
  app& instance = apps_.at(id);
  instance.monitor.reset();
  if (instance.state == app_state::starting) return send_stop_signal(id, instance);
  const bool has_begun_drain = instance.state.move_to(app_state::draining);
  if (has_begun_drain && !instance.has_requests) {
    schedule_call(id, time_point::min(), &proxy_launcher::handle_released);
  }
  // During a stop, the app continues to serve until the frontend has drained and releases it.
  const bool is_retiring = kind == cli::stop_kind::retire || kind == cli::stop_kind::retire_promptly;
  if (is_retiring) remove_route(id);

  const time_point now = scheduler_.now();
  const bool keeps_streams = kind == cli::stop_kind::retire && instance.stream_timeout > duration::zero();
  if (keeps_streams) {
    const duration timeout = options_.policy.retire_timeout;
    schedule_call(id, now + timeout - get_signal_reserve(timeout, kind), &proxy_launcher::handle_retire_timeout);
  } else if (proxy_options_.stream_drain_timeout > duration::zero() && routes_.find(id) == nullptr) {
    schedule_call(id, time_point::min(), &proxy_launcher::close_streams);
  }
  const duration time_left = deadline - now - (keeps_streams ? instance.stream_timeout : duration::zero());
  instance.cut_at = std::min(instance.cut_at, deadline - get_signal_reserve(time_left, kind));
  schedule_call(id, instance.cut_at, &proxy_launcher::handle_drain_timeout);
}

duration proxy_launcher::get_signal_reserve(duration time_left, cli::stop_kind kind) const {
  const duration stop_reserve = std::min(cleanup_timeout_ / 2, time_left / 2);
  if (kind != cli::stop_kind::retire) return stop_reserve;
  // A retirement is usually long enough to reserve all of GRACE_MS.
  return std::max(stop_reserve, std::min(options_.policy.grace, time_left / 10));
}

void proxy_launcher::close_streams(instance_id /*id*/, app& instance) {
  update_routes();
  frontend_.close_streams(instance.target);
}

void proxy_launcher::handle_retire_timeout(instance_id /*id*/, app& instance) {
  if (instance.state != app_state::draining) return;
  update_routes();
  frontend_.cut_requests(instance.target, "the app reached its retire timeout", nullptr, cut_scope::except_streams);
}

void proxy_launcher::handle_released(instance_id id, app& instance) {
  instance.has_requests = false;
  if (routes_.find(id) != nullptr) {
    // The frontend releases a routed instance only at the end of its drain, and must not be given any again.
    routes_.clear();
    schedule_route_update();
  }
  if (instance.state == app_state::exited) return report_exit(id);
  const bool has_become_idle = instance.state.move_to(app_state::idle);
  if (has_become_idle)
    schedule_call(id, add_saturating(scheduler_.now(), proxy_options_.stop_delay), &proxy_launcher::send_stop_signal);
}

void proxy_launcher::handle_drain_timeout(instance_id id, app& instance) {
  if (instance.state == app_state::idle) return send_stop_signal(id, instance);
  const bool is_running = instance.state.move_to(app_state::cutting);
  if (!is_running && instance.state != app_state::exited) return;
  if (is_running)
    log_message(log_level::error, "the drain timed out; stopping an app that still has requests", instance);
  remove_route(id);
  update_routes();
  frontend_.cut_requests(instance.target, "the app reached its deadline",
                         [this, id] { schedule_call(id, time_point::min(), &proxy_launcher::send_stop_signal); });
}

void proxy_launcher::send_stop_signal(instance_id id, app& instance) {
  if (!instance.state.move_to(app_state::signalled)) return;
  instance.signal_sender.emplace(instance.group, instance.port.get_address().port(), options_.program.stop_signal,
                                 std::min<duration>(options_.policy.grace / 10, std::chrono::seconds{1}));
  schedule_call(id, scheduler_.now() + signal_poll_interval, &proxy_launcher::poll_signal_sender);
}

void proxy_launcher::poll_signal_sender(instance_id id, app& instance) {
  if (instance.state != app_state::signalled || !instance.signal_sender) return;
  instance.signal_sender->send_due_signals(scheduler_.now());
  schedule_call(id, scheduler_.now() + signal_poll_interval, &proxy_launcher::poll_signal_sender);
}

void proxy_launcher::kill(instance_id id) {
  app& instance = apps_.at(id);
  if (!instance.state.move_to(app_state::killed)) return;
  if (!instance.servers.empty()) {
    instance.killed_count = 1;
    frontend_.record_cut({.name = "app killed at its deadline"});
  }
  for (const os::process_entry& process : os::list_group_with_descendants(instance.group)) ::kill(process.id, SIGKILL);
  processes_.signal_group(instance.group, SIGKILL);
}

void proxy_launcher::handle_process_exit(instance_id id, os::exit_status status) {
  app& instance = apps_.at(id);
  const bool is_leader = !instance.status;
  const bool was_signalled = instance.signal_sender.has_value();
  // A wrapper reports its child's death by a signal as an exit code of 128 plus the signal's number.
  if (was_signalled && status.to_exit_code() == 128 + options_.program.stop_signal) status = {};
  if (instance.is_crashed) return;
  if (instance.status.value_or(os::exit_status{}) == os::exit_status{}) instance.status = status;
  if (was_signalled || instance.state == app_state::killed) return;

  const bool is_starting = instance.state == app_state::starting;
  const bool is_running = is_starting ? status == os::exit_status{} && !os::list_process_group(instance.group).empty()
                                      : std::ranges::any_of(instance.servers, is_process_alive);
  if (is_running) {
    instance.status = os::exit_status{};
    if (is_leader) {
      log_message(log_level::warning,
                  std::format("the program {} and left its server in the background: make it stay in the foreground",
                              status.to_text()),
                  instance);
    }
    return;
  }
  instance.is_crashed = true;
  instance.monitor.reset();
  remove_route(id);
  update_routes();
  processes_.signal_group(instance.group, SIGKILL);
}

void proxy_launcher::handle_group_empty(instance_id id) {
  app& instance = apps_.at(id);
  const os::exit_status status = instance.status.value_or(os::exit_status{});
  remove_route(id);
  update_routes();
  const bool was_stopping = instance.state.move_to(app_state::exited);
  if (was_stopping) {
    if (!instance.has_requests) report_exit(id);
    return;
  }
  if (routes_.is_empty() && instance.state == app_state::serving)
    frontend_.set_readiness_error("the app " + status.to_text());
  const std::size_t daemon_count = status == os::exit_status{} ? kill_daemons(instance.port.get_address().port()) : 0;
  if (daemon_count > 0) {
    log_message(log_level::error,
                "the app daemonized, so it cannot be supervised and was killed: make it stay in the foreground",
                instance);
  }
  report_exit(id);
}

void proxy_launcher::report_exit(instance_id id) {
  const app instance = std::move(apps_.extract(id).mapped());
  events_->on_exited(id, instance.status.value_or(os::exit_status{}),
                     instance.target->get_cut_count() + instance.killed_count);
}

void proxy_launcher::close(bool is_serving) {
  update_routes();
  is_closed_ = true;
  frontend_.request_stop(is_serving);
  if (is_serving && routes_.has_serving_worker()) return;
  held_count_ = frontend_.stop_holding();
}

}  // namespace lastcall::proxy
