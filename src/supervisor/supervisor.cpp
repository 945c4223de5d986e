// The part of `supervisor` that launches and promotes instances.

#include "supervisor/supervisor.hpp"

#include <algorithm>
#include <cassert>
#include <format>
#include <set>
#include <stdexcept>
#include <system_error>
#include <utility>

#include "os/log/process_fields.hpp"

namespace lastcall::cli {

supervisor::supervisor(restart_policy policy, scheduler& time, launcher& programs, supervisor_observers observers,
                       supervisor_environment environment)
    : policy_{policy},
      time_{time},
      programs_{programs},
      observers_{std::move(observers)},
      environment_{std::move(environment)},
      jitter_{environment_.jitter_seed},
      started_at_{time.now()},
      slots_(policy.worker_count) {
  assert(policy.worker_count > 0 && policy.max_surge != 0U);
}

void supervisor::start() {
  if (policy_.recycling.has_any() || policy_.rollback_window > duration::zero()) schedule_sampling_tick(0);
  if (last_generation_ == 0) restart();
}

void supervisor::advance() {
  advance_rollout();
  if (!rollout_) launch_replacements();
  // A launch that fails can begin the stop, which fails the restarts that remain.
  if (is_stopping()) advance_rollout();
  report_results();
  observers_.on_change();
  if (state_ == run_state::stopping && instances_.is_empty()) end_run();
}

void supervisor::launch_replacements() {
  if (state_ != run_state::running) return;
  for (std::size_t index = 0; index < slots_.size(); ++index) {
    if (instances_.find_active(index) == nullptr && prepare_launch(index, launch_cause::crash)) {
      launch(index, launch_cause::crash);
    }
  }
  const auto replace_each = [this](launch_cause cause, const instance_table::predicate& condition) {
    for (const instance_record* record : instances_.select(condition)) {
      if (prepare_launch(record->worker_index, cause)) launch(record->worker_index, cause);
    }
  };
  replace_each(launch_cause::hang,
               [](const instance_record& record) { return record.state == instance_state::unresponsive; });
  replace_each(launch_cause::recycle, [](const instance_record& record) {
    return record.state == instance_state::serving && record.exceeded_limit && !record.source->is_overwritten;
  });
}

bool supervisor::prepare_launch(std::size_t worker_index, launch_cause cause) {
  if (is_stopping() || time_.now() < slots_[worker_index].next_launch) return false;
  if (instances_.find_pending(worker_index) != nullptr) return false;
  if (!policy_.stop_first && instances_.find_active(worker_index) == nullptr) return true;

  const std::vector<instance_record*> existing = instances_.select([worker_index](const instance_record& record) {
    return record.worker_index == worker_index && !record.keeps_streams;
  });
  const std::size_t max_count = policy_.stop_first ? 0 : policy_.max_retiring;
  if (existing.size() <= max_count) return is_within_max_surge(worker_index, cause);
  if (cause == launch_cause::recycle) return false;  // A recycle does not justify cutting requests.

  auto remaining_count = static_cast<std::size_t>(std::ranges::count_if(existing, [](const instance_record* record) {
    return record->state != instance_state::stopping && record->state != instance_state::killed;
  }));
  for (instance_record* record : existing) {
    const bool can_shorten = record->state == instance_state::retiring || (policy_.stop_first && record->is_active());
    if (remaining_count <= max_count || !can_shorten) continue;
    retire_promptly(*record);
    --remaining_count;
  }
  return false;
}

bool supervisor::is_within_max_surge(std::size_t worker_index, launch_cause cause) const {
  if (!policy_.max_surge) {
    const auto is_recycling = [](const instance_record& record) {
      return record.is_pending() && record.cause == launch_cause::recycle;
    };
    return cause != launch_cause::recycle || instances_.count(is_recycling) == 0;
  }
  // An index with no process may be launched at any time, so it leaves no capacity to the other indexes.
  std::set<std::size_t> occupied_indexes{worker_index};
  std::size_t process_count = 1;
  for (const instance_record& record : instances_.get_all()) {
    if (record.keeps_streams) continue;
    occupied_indexes.insert(record.worker_index);
    ++process_count;
  }
  return process_count - occupied_indexes.size() <= *policy_.max_surge;
}

void supervisor::launch(std::size_t worker_index, launch_cause cause) {
  const worker_slot& slot = slots_[worker_index];
  instance_record record{.id = ++last_instance_,
                         .generation_number = slot.generation_number,
                         .worker_index = worker_index,
                         .cause = cause,
                         .source = slot.source,
                         .launched_at = time_.now(),
                         .limits = draw_recycle_limits()};
  try {
    if (cause == launch_cause::restart) {
      if (rollout_->generation_number == 0) rollout_->generation_number = ++last_generation_;
      record.generation_number = rollout_->generation_number;
      if (!rollout_->source) rollout_->source = std::make_shared<release>(environment_.resolve_program());
      record.source = rollout_->source;
    } else if (slots_.size() == 1) {
      record.generation_number = ++last_generation_;  // Replacing the only worker replaces the whole generation.
    }
    program_settings program = record.source->program;
    program.variables[os::generation_variable] = std::to_string(record.generation_number);
    programs_.launch_instance({.id = record.id,
                               .generation_number = record.generation_number,
                               .worker_index = worker_index,
                               .program = program},
                              *this);
  } catch (const std::system_error& error) {
    // These are a shell's exit codes for a missing program and for a program that cannot be executed.
    return fail_start(record, error.what(), error.code() == std::errc::no_such_file_or_directory ? 127 : 126);
  } catch (const std::runtime_error& error) {
    return fail_start(record, error.what(), 2);
  }
  record.pid = programs_.get_statistics(record.id).pid;
  if (record.source->is_overwritten) {
    log(log_level::warning, "the replacement runs the files on disk, which may be the release that was rolled back",
        record);
  }
  time_.call_at(add_saturating(time_.now(), policy_.start_timeout), [this, id = record.id] {
    const instance_record* starting = instances_.find(id, instance_state::starting);
    if (starting == nullptr) return;
    const std::string& reason = starting->not_ready_reason;
    on_start_failed(id, std::format("was not ready within {}{}", to_text(policy_.start_timeout),
                                    reason.empty() ? "" : std::format(" ({})", reason)));
  });
  instances_.add(std::move(record));
}

void supervisor::on_not_ready(instance_id id, std::string reason) {
  if (instance_record* record = instances_.find(id, instance_state::starting)) {
    record->not_ready_reason = std::move(reason);
  }
}

void supervisor::on_ready(instance_id id) {
  instance_record* record = instances_.find(id, instance_state::starting);
  if (record == nullptr) return;
  record->state.move_to(instance_state::ready);
  if (!is_candidate(*record)) {
    if (record->cause == launch_cause::recycle) ++history_.recycle_count;
    take_over(*record, false);
    log(log_level::info, "took over", *record);
  }
  advance();
}

void supervisor::promote(instance_record& record) {
  assert(record.state == instance_state::ready || record.is_standby());
  programs_.promote(record.id);
  record.state.move_to(instance_state::serving);
  worker_slot& slot = slots_[record.worker_index];
  slot.last_promoted = record.id;
  slot.generation_number = record.generation_number;
  slot.source = record.source;
}

/// Promotes `record`, and then retires its predecessor or makes that a standby.
void supervisor::take_over(instance_record& record, bool keeps_standby) {
  instance_record* predecessor = instances_.find_active(record.worker_index);
  worker_slot& slot = slots_[record.worker_index];
  if (slot.last_promoted != 0) ++slot.restart_count;
  if (is_candidate(record)) rollout_->outcome.predecessors.push_back(slot.last_promoted);
  record.startup = start_outcome::ready;
  record.ready_at = time_.now();
  promote(record);
  if (predecessor == nullptr) return;

  reset_failures_if_stable(*predecessor);
  if (keeps_standby && predecessor->state == instance_state::serving) {
    if (programs_.enter_standby(predecessor->id)) {
      predecessor->state.move_to(instance_state::standby);
      return;
    }
    log(log_level::warning, "the program does not support a standby, so this restart has no rollback window",
        *predecessor);
  }
  // Streams would keep a process that has exceeded its memory limit alive, and let it grow further.
  retire(*predecessor, predecessor->exceeded_limit != recycle_cause::memory);
}

}  // namespace lastcall::cli
