// The part of `supervisor` that stops instances by their deadlines, and stops the service.

#include <algorithm>
#include <cassert>
#include <csignal>
#include <format>
#include <utility>

#include "os/signals/stop_signal_protocol.hpp"
#include "os/systemd/service_manager.hpp"
#include "supervisor/supervisor.hpp"

namespace lastcall::cli {
namespace {

// SIGKILL does not end a process in an uninterruptible system call. These limit the wait for such a process.
constexpr duration kill_timeout = std::chrono::seconds{2};
constexpr duration kill_timeout_in_stop = std::chrono::milliseconds{100};
/// How many predecessors of one worker may keep their streams, unless `max_retiring` is higher.
constexpr std::size_t max_stream_draining_count = 16;

}  // namespace

log_record supervisor_report::to_log() const {
  log_fields fields{{"exit_code", exit_code}};
  if (!failure.empty()) fields.emplace_back("failure", failure);
  if (retired_cut_count > 0) fields.emplace_back("cut_in_restarts", retired_cut_count);
  if (unaccepted_count > 0) fields.emplace_back("never_accepted", unaccepted_count);
  return {.level = exit_code == 0 ? log_level::info : log_level::error,
          .message = "supervisor stopped",
          .fields = std::move(fields),
          .essential = true};
}

void supervisor::retire(instance_record& record, bool may_keep_streams) {
  if (!record.state.move_to(instance_state::retiring)) return retire_promptly(record);
  duration timeout = policy_.retire_timeout;
  record.keeps_streams = may_keep_streams && policy_.stream_drain_timeout > duration::zero();
  if (record.keeps_streams) {
    // The streams begin to close at their timeout, which takes up to GRACE_MS.
    timeout = policy_.stream_drain_timeout + std::max(policy_.retire_timeout, policy_.grace);
    programs_.keep_streams(record.id, policy_.stream_drain_timeout);
  }
  set_deadline(record, add_saturating(time_.now(), timeout));
  programs_.request_stop(record.id, stop_kind::retire, record.deadline);

  const std::vector<instance_record*> draining = instances_.select([&record](const instance_record& other) {
    return other.worker_index == record.worker_index && other.keeps_streams && other.state == instance_state::retiring;
  });
  if (draining.size() <= std::max(max_stream_draining_count, policy_.max_retiring)) return;
  log(log_level::warning, "too many old processes have streams: closing those of the oldest", *draining.front());
  retire_promptly(*draining.front());
}

void supervisor::retire_promptly(instance_record& record) {
  if (record.is_active()) reset_failures_if_stable(record);
  if (!record.state.move_to(instance_state::stopping)) return;
  const time_point deadline = add_saturating(time_.now(), std::min(policy_.grace, policy_.retire_timeout));
  set_deadline(record, std::min(record.deadline, std::max(deadline, record.requested_deadline.value_or(deadline))));
  programs_.request_stop(record.id, stop_kind::retire_promptly, record.deadline);
}

void supervisor::on_frozen(instance_id id) {
  instance_record* record = instances_.find(id, instance_state::retiring);
  if (record == nullptr) return;
  log(log_level::warning, "the retiring process makes no progress: shortening its deadline to GRACE_MS", *record);
  retire_promptly(*record);
}

void supervisor::on_extension(instance_id id, duration time_left, extension_kind kind) {
  instance_record* record = instances_.find(id);
  if (record == nullptr || record->requested_deadline) return;
  const bool is_fixed = kind == extension_kind::fixed;
  if (record->state != instance_state::retiring && (!is_fixed || record->state != instance_state::stopping)) return;
  // As under systemd, the process is killed at the time that it requests, so `time_left` includes `os::kill_margin`.
  const time_point deadline = add_saturating(time_.now(), time_left) - os::kill_margin;
  if (is_fixed) record->requested_deadline = deadline;
  if (deadline <= record->deadline) return;
  set_deadline(*record, deadline);
  if (state_ == run_state::stopping) announce_deadline();
}

void supervisor::set_deadline(instance_record& record, time_point deadline) {
  record.deadline = deadline;
  time_.call_at(add_saturating(deadline, os::kill_margin), [this, id = record.id, deadline] {
    instance_record* overdue = instances_.find(id);
    if (overdue != nullptr && overdue->deadline == deadline) kill(*overdue);
  });
}

void supervisor::kill(instance_record& record) {
  if (!record.state.move_to(instance_state::killed)) return;
  log(log_level::error, "the deadline has passed: killing its process group", record);
  programs_.kill(record.id);
  if (state_ == run_state::stopping) {
    abandon_after(record.id, kill_timeout_in_stop);
  } else if (!policy_.stop_first) {  // With STOP_FIRST, two instances must never exist at once.
    abandon_after(record.id, kill_timeout);
  }
}

void supervisor::abandon_after(instance_id id, duration timeout) {
  time_.call_at(time_.now() + timeout, [this, id, timeout] {
    const instance_record* record = instances_.find(id);
    if (record == nullptr) return;
    log(log_level::error, std::format("the process still exists {} after SIGKILL: no longer waiting", to_text(timeout)),
        *record);
    on_exited(id, {.signal = SIGKILL}, std::nullopt);
  });
}

/// Logs and counts the exit of an instance that was ending.
void supervisor::account_for_exit(const instance_record& record, os::exit_status status,
                                  std::optional<std::uint64_t> cut_count) {
  const int exit_code = status.to_exit_code();
  // A program that is still starting may have no signal handler yet, and then has no request to lose.
  const bool died_of_stop_signal = status.signal == SIGTERM || status.signal == SIGINT;
  const bool may_have_served =
      record.startup == start_outcome::ready || (record.startup == start_outcome::interrupted && !died_of_stop_signal);
  // A process that fails without a report has lost an unknown amount of work, which counts as one item.
  const std::uint64_t count = cut_count.value_or(may_have_served && exit_code != 0 ? 1 : 0);
  const bool is_clean = exit_code == 0 && count == 0;

  std::string failure = std::format("{} {}", describe_instance(record), status.to_text());
  if (cut_count > 0U) {
    log(log_level::error, failure, record, {{"cut", count}});
    failure += std::format(" after cutting {} {}", count, count == 1 ? "request or task" : "requests or tasks");
  } else {
    log(is_clean ? log_level::info : log_level::warning, failure, record);
  }
  if (is_clean || !may_have_served) return;

  set_last_failure(failure);
  if (state_ == run_state::stopping) record_failure(std::max(exit_code, 1), failure);
  const bool is_replaced =
      record.startup == start_outcome::ready && record.id != slots_[record.worker_index].last_promoted;
  if (count > 0 && (is_replaced || !is_stopping())) {
    report_.retired_cut_count += count;
    programs_.publish_cut_count(report_.retired_cut_count);
  }
  // With STOP_FIRST, the predecessor exits before its successor is known.
  if (rollout_ && !is_replaced) rollout_->outcome.predecessors.push_back(record.id);
  const auto attribute_failure = [&](pending_result& pending) {
    if (!pending.retirement_failure.empty() || !std::ranges::contains(pending.predecessors, record.id)) return;
    pending.retirement_failure = failure;
  };
  if (rollout_) attribute_failure(rollout_->outcome);
  std::ranges::for_each(pending_results_, attribute_failure);
}

void supervisor::stop() {
  begin_stop();
  advance();
}

void supervisor::on_launcher_failed() {
  stop();
}

void supervisor::interrupt() {
  const time_point now = time_.now();
  const bool is_first = first_interrupt_ == never;
  if (!is_first && now - first_interrupt_ < os::duplicate_signal_window) return;
  if (is_first) first_interrupt_ = now;
  begin_stop();
  for (instance_record& record : instances_.get_all()) {
    if (!is_first) {
      record.requested_deadline = now;
      set_deadline(record, std::min(record.deadline, now + os::forced_stop_timeout));
    }
    programs_.request_stop(record.id, is_first ? stop_kind::interrupt : stop_kind::force, record.deadline);
  }
  advance();
}

void supervisor::begin_stop() {
  if (is_stopping()) return;
  state_ = run_state::stopping;
  observers_.on_stopping();
  if (is_in_window()) end_watches();
  const bool is_serving = instances_.count(&instance_record::is_active) > 0;
  programs_.close(is_serving);
  const time_point deadline = add_saturating(time_.now(), policy_.grace);
  for (instance_record& record : instances_.get_all()) {
    using enum instance_state;
    const bool is_pending = record.is_pending();
    if (is_pending) record.startup = start_outcome::interrupted;
    if (record.state == killed) {
      abandon_after(record.id, kill_timeout_in_stop);
    } else if (record.state == retiring || record.is_standby() || (is_pending && is_serving)) {
      retire_promptly(record);
    } else if (record.state.move_to(stopping) || record.id == slots_[record.worker_index].last_promoted) {
      // The last promoted instance is already in this state if it began to stop by itself.
      set_deadline(record, record.deadline == never ? deadline : record.deadline);
      // `interrupt` sends the only signal, except to a starting program: a shell defers SIGINT until its command ends.
      if (first_interrupt_ == never || is_pending) programs_.request_stop(record.id, stop_kind::stop, record.deadline);
    }
  }
  announce_deadline();
}

void supervisor::end_run() {
  assert(state_ == run_state::stopping && instances_.is_empty());
  state_ = run_state::ended;
  if (const std::size_t count = programs_.drop_waiting_clients(); count > 0) {
    const std::string failure = "connections were waiting, and nothing was serving";
    observers_.log({.level = log_level::error, .message = failure, .fields = {{"count", count}}});
    record_failure(1, failure);
    report_.unaccepted_count = count;
  }
  observers_.on_end(report_);
}

void supervisor::announce_deadline() const {
  const time_point now = time_.now();
  // The proxy needs up to GRACE_MS for its own drain, even if no instance is running.
  time_point last_deadline = add_saturating(now, policy_.grace);
  for (const instance_record& record : instances_.get_all()) last_deadline = std::max(last_deadline, record.deadline);
  observers_.on_deadline(add_saturating(last_deadline, os::kill_margin + kill_timeout) - now);
}

void supervisor::record_failure(int exit_code, std::string failure) {
  if (report_.exit_code != 0) return;
  report_.exit_code = exit_code;
  report_.failure = std::move(failure);
}

}  // namespace lastcall::cli
