// The part of `supervisor` that runs a restart, and reports its result.

#include <algorithm>
#include <cassert>
#include <format>
#include <utility>

#include "supervisor/supervisor.hpp"

namespace lastcall::cli {

void supervisor::restart(restart_request request) {
  const bool can_join = rollout_ && rollout_->generation_number == 0;
  (can_join ? rollout_->outcome.requests : queued_requests_).push_back(std::move(request));
  advance();
}

bool supervisor::is_candidate(const instance_record& record) const {
  return rollout_ && record.generation_number == rollout_->generation_number;
}

void supervisor::advance_rollout() {
  if (is_stopping()) {
    const restart_result result{.message = "the service is stopping"};
    if (rollout_) pending_results_.push_back({.result = result, .requests = std::move(rollout_->outcome.requests)});
    rollout_.reset();
    pending_results_.push_back({.result = result, .requests = std::exchange(queued_requests_, {})});
    return;
  }
  if (!rollout_) {
    if (queued_requests_.empty()) return;
    rollout_ = rollout{.outcome = {.requests = std::exchange(queued_requests_, {})}};
    // The new release may fix the failure that caused a backoff.
    for (worker_slot& slot : slots_) slot.next_launch = time_point::min();
  }
  if (is_in_window()) return;
  promote_rollout_workers();
  launch_rollout_workers();
  if (!rollout_) advance_rollout();
}

void supervisor::promote_rollout_workers() {
  const auto count_candidates = [this](instance_state state) {
    return instances_.count(
        [&](const instance_record& record) { return is_candidate(record) && record.state == state; });
  };
  // Unless `max_surge` prevents it, the workers take over together, so that a failed restart changes nothing.
  const bool is_rolling = policy_.max_surge.value_or(slots_.size()) < slots_.size();
  const bool are_all_ready =
      count_candidates(instance_state::ready) + count_candidates(instance_state::serving) >= slots_.size();
  const bool keeps_standby =
      are_all_ready && state_ == run_state::running && policy_.rollback_window > duration::zero();
  if (keeps_standby) sample_baseline();
  for (instance_record* record :
       instances_.select([](const instance_record& each) { return each.state == instance_state::ready; })) {
    const instance_record* predecessor = instances_.find_active(record->worker_index);
    const bool is_needed_now = predecessor == nullptr || predecessor->state == instance_state::unresponsive;
    if (is_rolling || are_all_ready || is_needed_now) take_over(*record, keeps_standby);
  }
  if (count_candidates(instance_state::serving) < slots_.size()) return;

  log_generation(log_level::info, "took over", rollout_->generation_number);
  if (instances_.count(&instance_record::is_standby) > 0) return begin_window();
  finish_rollout(restart_outcome::succeeded, std::format("generation {} took over", rollout_->generation_number));
  if (state_ != run_state::starting) return;
  state_ = run_state::running;
  observers_.on_first_ready();
}

void supervisor::launch_rollout_workers() {
  // A launch that fails ends the rollout.
  for (std::size_t index = 0; index < slots_.size() && rollout_ && !is_in_window(); ++index) {
    const instance_record* active = instances_.find_active(index);
    const bool is_replaced = active != nullptr && is_candidate(*active) && active->state == instance_state::serving;
    if (!is_replaced && prepare_launch(index, launch_cause::restart)) launch(index, launch_cause::restart);
  }
}

/// Stops the workers that have not taken over. Those that have, and all old ones that remain, keep serving.
void supervisor::abort_rollout(const std::string& reason) {
  assert(rollout_ && !is_in_window());
  for (instance_record& record : instances_.get_all()) {
    if (is_candidate(record) && record.is_pending()) retire_promptly(record);
  }
  const std::string message = std::format("{}; {}", reason, describe_serving_workers());
  if (instances_.count(&instance_record::is_active) > 0 && state_ == run_state::running) {
    log_generation(log_level::error, "the restart failed: " + message, rollout_->generation_number);
  }
  rollout_->outcome.predecessors.clear();
  finish_rollout(restart_outcome::failed, message);
}

void supervisor::finish_rollout(restart_outcome outcome, const std::string& message) {
  rollout_->outcome.result = {.succeeded = outcome == restart_outcome::succeeded, .message = message};
  pending_results_.push_back(std::move(rollout_->outcome));
  rollout_.reset();
  if (state_ == run_state::starting) return;
  history_.last_restart = {message, time_.now()};
  history_.last_outcome = outcome;
  if (outcome == restart_outcome::succeeded) {
    ++history_.succeeded_count;
  } else {
    ++(outcome == restart_outcome::failed ? history_.failed_count : history_.rolled_back_count);
    set_last_failure(message);
  }
}

void supervisor::on_accepting_stopped(instance_id id) {
  instance_record* record = instances_.find(id);
  if (record == nullptr) return;
  record->listener = accept_state::stopped;
  report_results();
}

void supervisor::report_results() {
  for (pending_result& pending : std::exchange(pending_results_, {})) {
    std::erase_if(pending.predecessors, [this](instance_id id) { return instances_.find(id) == nullptr; });
    const bool is_accepting = std::ranges::any_of(pending.predecessors, [this](instance_id id) {
      return instances_.find(id)->listener == accept_state::accepting;
    });
    for (restart_request& request : std::exchange(pending.requests, {})) {
      const bool waits_for_exit = request.completion == restart_completion::old_exited && pending.result.succeeded;
      if (waits_for_exit ? !pending.predecessors.empty() : is_accepting) {
        pending.requests.push_back(std::move(request));
      } else if (waits_for_exit && !pending.retirement_failure.empty()) {
        request.on_result({.message = std::format("{}, but {}", pending.result.message, pending.retirement_failure)});
      } else {
        request.on_result(pending.result);
      }
    }
    if (!pending.requests.empty()) pending_results_.push_back(std::move(pending));
  }
}

}  // namespace lastcall::cli
