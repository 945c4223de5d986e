// The part of `supervisor` that runs the rollback window. `release_monitor` judges the error rates. No instance is
// launched during the window, because the files on disk are those of the new release.

#include <algorithm>
#include <cassert>
#include <format>
#include <utility>

#include "supervisor/supervisor.hpp"

namespace lastcall::cli {
namespace {

constexpr duration window_tick_interval = std::chrono::milliseconds{10};
/// Readiness must fail for this long, which spans several reports, so that one failed probe has no effect.
constexpr duration min_unready_time = std::chrono::milliseconds{400};
/// After this silence the requests go to the standby, until the worker either reports again or counts as hung.
constexpr duration min_stall_time = std::chrono::milliseconds{750};

/// A window is often shorter than `hang_timeout`, and a rollback is cheaper than a replacement, so it acts earlier.
duration get_window_hang_timeout(duration hang_timeout) {
  return std::max<duration>(hang_timeout / 8, std::chrono::seconds{1});
}

}  // namespace

std::vector<instance_record*> supervisor::select_window_instances(bool are_candidates) {
  return instances_.select([&](const instance_record& record) {
    return (record.is_active() || record.is_standby()) && is_candidate(record) == are_candidates;
  });
}

void supervisor::begin_window() {
  const time_point now = time_.now();
  const instance_record& newest_standby = *select_window_instances(false).back();
  rollout_->window = rollback_window{.monitor = {recent_responses_, now},
                                     .ends_at = add_saturating(now, policy_.rollback_window),
                                     .previous_generation = newest_standby.generation_number,
                                     .previous_release = newest_standby.source};
  programs_.set_canary_percent(policy_.canary_percent);
  for (instance_record& record : instances_.get_all()) {
    if (!record.is_active() && !record.is_standby()) continue;
    if (programs_.set_watched(record.id, true)) record.watch = watch_record{.reported_at = now};
  }
  log_generation(log_level::info, std::format("standing by for {}", to_text(policy_.rollback_window)),
                 newest_standby.generation_number);
  schedule_window_tick();
}

void supervisor::schedule_window_tick() {
  time_.call_at(time_.now() + window_tick_interval, [this, number = rollout_->generation_number] {
    if (is_in_window() && rollout_->generation_number == number) handle_window_tick();
  });
}

void supervisor::on_readiness(instance_id id, const std::string& error) {
  instance_record* record = instances_.find(id);
  if (record == nullptr || !record->watch) return;
  const time_point now = time_.now();
  const time_point unready_since = error.empty() ? never : std::min(record->watch->unready_since, now);
  record->watch = watch_record{.reported_at = now, .unready_since = unready_since, .error = error};
}

bool supervisor::is_silent(const instance_record& record) const {
  return record.watch &&
         record.watch->silent_tick_count * window_tick_interval >= get_window_hang_timeout(policy_.hang_timeout);
}

generation_sample supervisor::sample_window_instances(bool are_candidates) {
  generation_sample sample;
  for (instance_record* record : select_window_instances(are_candidates)) {
    sample.responses += take_new_responses(*record);
    if (!record->watch) continue;
    watch_record& watch = *record->watch;
    if (watch.silent_tick_count * window_tick_interval >= min_stall_time) sample.is_stalled = true;
    if (is_silent(*record)) {
      sample.health_problem = std::format("hung for {}", to_text(get_window_hang_timeout(policy_.hang_timeout)));
      continue;
    }
    ++watch.silent_tick_count;
    if (watch.unready_since != never && watch.reported_at - watch.unready_since >= min_unready_time) {
      sample.health_problem = std::format("failed its readiness check ({})", watch.error);
    }
  }
  return sample;
}

void supervisor::handle_window_tick() {
  using enum release_monitor::phase;
  schedule_window_tick();
  const time_point now = time_.now();
  const generation number = rollout_->generation_number;
  rollback_window& window = *rollout_->window;
  const auto previous_phase = window.monitor.get_phase();
  const std::vector<instance_record*> standbys = select_window_instances(false);
  const bool has_standby = !standbys.empty();
  const bool has_responsive_standby =
      std::ranges::any_of(standbys, [this](const instance_record* record) { return !is_silent(*record); });
  generation_sample candidate = sample_window_instances(true);
  candidate.is_stalled = candidate.is_stalled && has_standby;
  const auto phase = window.monitor.update(now, candidate, sample_window_instances(false));
  if (phase == observing && previous_phase == observing) {
    if (now >= window.ends_at) end_window_if_confirmed();
    return;
  }

  const std::string reason = std::format("generation {} {}", number, window.monitor.get_reason());
  if (phase == rejected || (phase == verifying && !has_responsive_standby)) {
    reject_release(reason);
  } else if (phase == previous_phase) {
    return;
  } else {
    const generation destination = phase == verifying ? window.previous_generation : number;
    log_generation(log_level::warning, std::format("{}: sending the requests to generation {}", reason, destination),
                   number);
    route_window_requests();
  }
  advance();
}

/// Ends a window whose time has passed, unless the health of a new worker is still unknown.
void supervisor::end_window_if_confirmed() {
  const rollback_window& window = *rollout_->window;
  const std::vector<instance_record*> candidates = select_window_instances(true);
  // A worker that has just hung or failed a probe must not pass, so each must report after the end. A shared outage
  // excuses a failed probe, but not a hang.
  const bool is_outage_shared = window.monitor.is_health_problem_shared(time_.now());
  const auto is_confirmed = [&](const instance_record* record) {
    return !record->watch ||
           (record->watch->reported_at >= window.ends_at && (record->watch->error.empty() || is_outage_shared));
  };
  if (std::ranges::all_of(candidates, is_confirmed)) {
    accept_release();
  } else if (std::ranges::any_of(candidates, [this](const instance_record* record) { return is_silent(*record); })) {
    reject_release(std::format("generation {} hung", rollout_->generation_number));
  } else {
    return;
  }
  advance();
}

/// Sends the requests to the generation that the monitor selects, and makes the other one the standby. A suspected
/// release that cannot become a standby is rolled back without verification, which ends the window.
void supervisor::route_window_requests() {
  const bool is_observing = rollout_->window->monitor.get_phase() == release_monitor::phase::observing;
  const bool uses_candidates = is_observing || select_window_instances(false).empty();
  programs_.set_canary_percent(is_observing ? policy_.canary_percent : 100);
  for (instance_record* record : select_window_instances(uses_candidates)) {
    if (record->is_standby()) promote(*record);
  }
  for (instance_record* record : select_window_instances(!uses_candidates)) {
    if (record->is_standby()) continue;
    if (programs_.enter_standby(record->id)) {
      record->state.move_to(instance_state::standby);
    } else {
      return reject_release(
          std::format("generation {} {}", rollout_->generation_number, rollout_->window->monitor.get_reason()));
    }
  }
}

void supervisor::end_watches() {
  programs_.set_canary_percent(100);
  for (instance_record& record : instances_.get_all()) {
    if (std::exchange(record.watch, std::nullopt)) programs_.set_watched(record.id, false);
  }
}

void supervisor::accept_release() {
  const generation number = rollout_->generation_number;
  end_watches();
  recent_responses_.clear();
  for (instance_record* record : select_window_instances(false)) {
    retire(*record, record->exceeded_limit != recycle_cause::memory);
  }
  log_generation(log_level::info, "passed its rollback window", number);
  finish_rollout(restart_outcome::succeeded,
                 std::format("generation {} took over, and passed its rollback window of {}", number,
                             to_text(policy_.rollback_window)));
}

/// Ends the window with a rollback, if a standby remains. `rollback_requests` receive its result too.
void supervisor::reject_release(const std::string& reason, std::vector<restart_request> rollback_requests) {
  assert(is_in_window());
  const generation number = rollout_->generation_number;
  const rollback_window window = std::move(*rollout_->window);
  for (instance_record* record : select_window_instances(false)) {
    if (!is_silent(*record)) continue;
    ++history_.hang_count;
    log(log_level::error, "the standby does not respond: stopping it", *record);
    retire_promptly(*record);
  }
  const std::vector<instance_record*> restored = select_window_instances(false);
  const std::vector<instance_record*> rejected = select_window_instances(true);
  for (instance_record* record : restored.empty() ? rejected : restored) {
    if (record->is_standby()) promote(*record);
  }
  std::vector<instance_id>& predecessors = rollout_->outcome.predecessors;
  predecessors.clear();
  if (restored.empty()) {
    end_watches();
    const std::string message = reason + "; no standby remains, so it was not rolled back";
    log_generation(log_level::error, "the restart failed: " + message, number);
    return finish_rollout(restart_outcome::failed, message);
  }

  for (instance_record* record : rejected) {
    // A process that hangs does not report that it has stopped accepting, so the result does not wait for it.
    if (is_silent(*record) || record->state == instance_state::unresponsive) {
      retire_promptly(*record);
    } else {
      retire(*record, false);
      predecessors.push_back(record->id);
    }
  }
  end_watches();
  for (worker_slot& slot : slots_) {
    if (slot.generation_number != number) continue;
    // This worker has lost its standby, so a new process replaces it.
    slot.generation_number = window.previous_generation;
    slot.source = window.previous_release;
  }
  mark_overwritten_releases();
  const std::string result = std::format("rolled back to generation {}", window.previous_generation);
  const std::string message = std::format("{}; {}", reason, result);
  log_generation(log_level::error, "the restart failed: " + message, number);
  pending_results_.push_back({.result = {.succeeded = true, .message = result},
                              .requests = std::move(rollback_requests),
                              .predecessors = predecessors});
  finish_rollout(restart_outcome::rolled_back, message);
}

/// Marks the releases that have the same paths as the one that is being rolled back.
void supervisor::mark_overwritten_releases() {
  for (const worker_slot& slot : slots_) {
    if (slot.source->is_overwritten || !has_same_paths(slot.source->program, rollout_->source->program)) continue;
    slot.source->is_overwritten = true;
    if (!policy_.recycling.has_any()) continue;
    log_generation(log_level::warning,
                   "recycling is suspended until the next restart, because it would start the files on disk",
                   slot.generation_number);
  }
}

void supervisor::roll_back(result_handler on_result) {
  if (is_stopping()) return on_result({.message = "the service is stopping"});
  if (policy_.rollback_window == duration::zero()) {
    return on_result({.message = "there is no standby, because lastcall run has no --rollback-window"});
  }
  if (state_ == run_state::starting || !rollout_ || rollout_->generation_number == 0) {
    return on_result({.message = "there is no standby, because no restart is in its rollback window"});
  }
  const std::string reason = std::format("lastcall rollback cancelled generation {}", rollout_->generation_number);
  if (!is_in_window()) {
    mark_overwritten_releases();
    abort_rollout(reason);
    on_result({.succeeded = true, .message = std::format("{}; {}", reason, describe_serving_workers())});
  } else if (std::ranges::all_of(select_window_instances(false),
                                 [this](const instance_record* record) { return is_silent(*record); })) {
    on_result({.message = std::format("no standby remains: generation {} has exited or hung",
                                      rollout_->window->previous_generation)});
  } else {
    std::vector<restart_request> requests;
    requests.push_back({.on_result = std::move(on_result)});
    reject_release(reason, std::move(requests));
  }
  advance();
}

}  // namespace lastcall::cli
