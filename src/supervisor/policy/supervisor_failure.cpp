// The part of `supervisor` that handles failed starts, crashes and hangs.

#include <algorithm>
#include <format>
#include <utility>

#include "supervisor/supervisor.hpp"

namespace lastcall::cli {
namespace {

constexpr duration min_backoff = std::chrono::milliseconds{100};
constexpr duration max_backoff = std::chrono::seconds{10};
/// An instance that has served for this time resets its worker's count of consecutive failures.
constexpr duration stable_time = std::chrono::seconds{10};
constexpr int ticks_per_hang_timeout = 8;

}  // namespace

void supervisor::on_start_failed(instance_id id, const std::string& reason) {
  instance_record* record = instances_.find(id, instance_state::starting);
  if (record == nullptr) return;
  retire_promptly(*record);
  fail_start(*record, std::format("{} {}", describe_instance(*record), reason), 1);
  advance();
}

void supervisor::fail_start(const instance_record& record, const std::string& reason, int exit_code) {
  set_last_failure(reason);
  const bool is_restart = is_candidate(record);
  if (is_restart) abort_rollout(reason);
  if (state_ == run_state::starting) {
    record_failure(std::max(exit_code, 1), "the first start failed: " + reason);
    return begin_stop();
  }
  const instance_record* active = instances_.find_active(record.worker_index);
  if (active == nullptr) return recover_from_failure(record, reason, exit_code);
  if (is_restart && active->state == instance_state::serving) return;

  // An unresponsive process may still recover, so it keeps serving however often its replacement fails.
  worker_slot& slot = slots_[record.worker_index];
  ++slot.failure_count;
  const duration delay = schedule_retry(slot);
  if (is_restart) return;
  log(log_level::error, std::format("the restart failed: {}; {} keeps serving", reason, describe_instance(*active)),
      record, {{"next_start_in", to_text(delay)}});
}

void supervisor::on_stopping(instance_id id) {
  instance_record* record = instances_.find(id);
  if (record == nullptr || (!record->is_active() && !record->is_standby())) return;
  record->state.move_to(instance_state::stopping);
  set_deadline(*record, add_saturating(time_.now(), policy_.grace));
  handle_crash(*record, describe_instance(*record) + " began to stop without a request from the supervisor", 1);
  advance();
}

void supervisor::on_exited(instance_id id, os::exit_status status, std::optional<std::uint64_t> cut_count) {
  if (instances_.find(id) == nullptr) return;
  const instance_record record = instances_.remove(id);
  const std::string event = std::format("{} {}", describe_instance(record), status.to_text());
  if (record.state == instance_state::starting) {
    const char* const hint = status == os::exit_status{} ? " (if it daemonizes, make it stay in the foreground)" : "";
    fail_start(record, std::format("{} before it was ready{}", event, hint), status.to_exit_code());
  } else if (record.state == instance_state::ready) {
    fail_start(record, event + " before it took over", status.to_exit_code());
  } else if (record.is_active() || record.is_standby()) {
    handle_crash(record, event, status.to_exit_code());
  } else {
    account_for_exit(record, status, cut_count);
  }
  advance();
}

/// Handles an instance that was serving or a standby, and has exited or begun to stop without a request.
void supervisor::handle_crash(const instance_record& record, const std::string& reason, int exit_code) {
  ++history_.crash_count;
  set_last_failure(reason);
  reset_failures_if_stable(record);
  update_rollout_after_loss(record, reason);
  const std::size_t index = record.worker_index;
  if (is_in_window()) {
    log(log_level::error, reason + "; a standby is not started again", record);
  } else if (instances_.find_active(index) != nullptr || instances_.find_pending(index) != nullptr) {
    log(log_level::warning, reason, record);
  } else {
    recover_from_failure(record, reason, exit_code);
  }
}

void supervisor::update_rollout_after_loss(const instance_record& record, const std::string& reason) {
  if (!is_candidate(record)) {
    if (is_in_window()) route_window_requests();
  } else if (is_in_window()) {
    reject_release(reason);
  } else if (state_ == run_state::running) {
    abort_rollout(reason);
  }
}

void supervisor::recover_from_failure(const instance_record& record, const std::string& reason, int exit_code) {
  worker_slot& slot = slots_[record.worker_index];
  ++slot.failure_count;
  const auto has_reached_limit = [this](const worker_slot& each) { return each.failure_count >= policy_.crash_limit; };
  if (instances_.count(&instance_record::is_active) > 0 || !std::ranges::all_of(slots_, has_reached_limit)) {
    return log(log_level::error, reason, record, {{"next_start_in", to_text(schedule_retry(slot))}});
  }
  record_failure(std::max(exit_code, 1),
                 std::format("stopping after {} consecutive failures: {}", slot.failure_count, reason));
  begin_stop();
}

/// Schedules the next launch and returns its delay. The delay has jitter, so that replicas that fail at the same time
/// do not restart at the same time.
duration supervisor::schedule_retry(worker_slot& slot) {
  const duration max_delay =
      std::min(min_backoff * (1 << std::min<std::size_t>(slot.failure_count - 1, 16)), max_backoff);
  const duration delay{std::uniform_int_distribution{max_delay.count() / 2, max_delay.count()}(jitter_)};
  slot.next_launch = time_.now() + delay;
  time_.call_at(slot.next_launch, [this] { advance(); });
  return delay;
}

void supervisor::reset_failures_if_stable(const instance_record& record) {
  if (record.ready_at != never && time_.now() - record.ready_at >= stable_time) {
    slots_[record.worker_index].failure_count = 0;
  }
}

void supervisor::on_heartbeat(instance_id id) {
  instance_record* record = instances_.find(id);
  if (record == nullptr) return;
  const bool is_first_heartbeat = !record->missed_ticks;
  record->missed_ticks = 0;
  if (is_first_heartbeat) schedule_watchdog_tick(id);
  if (record->state != instance_state::unresponsive) return;
  record->state.move_to(instance_state::serving);
  programs_.set_responsive(id, true);
  log(log_level::info, "heartbeats have resumed", *record);
  advance();
}

// The watchdog counts ticks and not elapsed time, so that suspending the supervisor together with its child is not
// mistaken for a hang.
void supervisor::schedule_watchdog_tick(instance_id id) {
  time_.call_at(add_saturating(time_.now(), policy_.hang_timeout / ticks_per_hang_timeout),
                [this, id] { handle_watchdog_tick(id); });
}

void supervisor::handle_watchdog_tick(instance_id id) {
  instance_record* record = instances_.find(id);
  // A program may stop sending heartbeats once it has begun to drain.
  if (record == nullptr || record->listener == accept_state::stopped) return;
  schedule_watchdog_tick(id);
  record->missed_ticks = std::min(record->missed_ticks.value_or(0), ticks_per_hang_timeout) + 1;
  if (record->missed_ticks <= ticks_per_hang_timeout) return;
  if (record->state == instance_state::retiring) return on_frozen(id);
  if (record->state != instance_state::serving && record->state != instance_state::ready && !record->is_standby())
    return;
  handle_hang(*record);
  advance();
}

void supervisor::handle_hang(instance_record& record) {
  const std::string symptom = std::format("no heartbeat for {}", to_text(policy_.hang_timeout));
  const std::string reason = std::format("{} sent {}", describe_instance(record), symptom);
  if (record.state == instance_state::ready) {
    retire_promptly(record);
    return fail_start(record, reason, 1);
  }
  ++history_.hang_count;
  set_last_failure(reason);
  if (record.is_standby() || (is_in_window() && !is_candidate(record))) {
    log(log_level::error, symptom + ": stopping the standby", record);
    retire_promptly(record);
  } else {
    record.state.move_to(instance_state::unresponsive);
    programs_.set_responsive(record.id, false);
    log(log_level::error, symptom + ": replacing the process", record);
  }
  update_rollout_after_loss(record, reason);
}

}  // namespace lastcall::cli
