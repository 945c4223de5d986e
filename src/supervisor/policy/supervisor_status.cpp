// The part of `supervisor` that describes it and its instances, in the status and in messages.

#include <algorithm>
#include <format>
#include <map>
#include <ranges>
#include <utility>

#include "supervisor/supervisor.hpp"

namespace lastcall::cli {

supervisor_status supervisor::get_status() const {
  const time_point now = time_.now();
  supervisor_status status{.taken_at = now,
                           .uptime = now - started_at_,
                           .is_stopping = is_stopping(),
                           .worker_count = slots_.size(),
                           .restart_progress = describe_progress(),
                           .history = history_};
  const std::vector<std::uint64_t> memory_bytes = environment_.measure_memory(
      instances_.get_all() | std::views::transform(&instance_record::pid) | std::ranges::to<std::vector>());
  for (const auto& [record, byte_count] : std::views::zip(instances_.get_all(), memory_bytes)) {
    status.instances.push_back({.generation_number = record.generation_number,
                                .worker_index = record.worker_index,
                                .state = record.state.get(),
                                .statistics = programs_.get_statistics(record.id),
                                .uptime = now - record.launched_at,
                                .memory_bytes = byte_count,
                                .restart_count = slots_[record.worker_index].restart_count});
  }
  return status;
}

generation supervisor::get_current_generation() const noexcept {
  return std::max<generation>(slots_.front().generation_number, 1);
}

std::string supervisor::describe_instance(const instance_record& record) const {
  if (slots_.size() == 1) return std::format("generation {}", record.generation_number);
  return std::format("worker {} of generation {}", record.worker_index, record.generation_number);
}

std::string supervisor::describe_serving_workers() const {
  std::map<generation, std::size_t> worker_counts;
  for (const instance_record& record : instances_.get_all()) {
    if (record.is_active()) ++worker_counts[record.generation_number];
  }
  if (worker_counts.empty()) return "nothing is serving";
  if (worker_counts.size() == 1) return std::format("generation {} keeps serving", worker_counts.begin()->first);
  std::string text;
  for (const auto& [number, count] : worker_counts) {
    text += std::format("{}{} {} of generation {}", text.empty() ? "" : " and ", count,
                        count == 1 ? "worker" : "workers", number);
  }
  return text + " keep serving";
}

std::string supervisor::describe_progress() const {
  if (!rollout_) return "";
  const generation number = rollout_->generation_number;
  if (number == 0) return "waiting for an earlier process to start or exit";
  const char* const suffix = queued_requests_.empty() ? "" : "; another restart is queued";
  if (!rollout_->window) {
    const std::size_t ready_count = instances_.count([this](const instance_record& record) {
      return is_candidate(record) && (record.state == instance_state::ready || record.is_active());
    });
    return std::format("starting generation {}: {} of {} ready{}", number, ready_count, slots_.size(), suffix);
  }
  const rollback_window& window = *rollout_->window;
  if (window.monitor.get_phase() == release_monitor::phase::verifying) {
    return std::format("comparing generation {} with generation {}{}", number, window.previous_generation, suffix);
  }
  response_counts responses;
  for (const instance_record& record : instances_.get_all()) {
    if (is_candidate(record)) responses += record.sampled_counts;
  }
  const auto time_left = std::chrono::ceil<std::chrono::seconds>(std::max(window.ends_at - time_.now(), duration{}));
  return std::format("watching generation {}: {} s left, {} of {} responses were 5xx{}", number, time_left.count(),
                     responses.errors, responses.total, suffix);
}

void supervisor::log(log_level level, std::string message, const instance_record& record, log_fields fields) const {
  fields.emplace_back("generation", record.generation_number);
  if (slots_.size() > 1) fields.emplace_back("worker", record.worker_index);
  if (record.pid != 0) fields.emplace_back("pid", record.pid);
  observers_.log({.level = level, .message = std::move(message), .fields = std::move(fields)});
}

/// Logs an event of a whole generation, with the pid of its process if it has only one.
void supervisor::log_generation(log_level level, std::string message, generation number) const {
  for (const instance_record& record : instances_.get_all()) {
    if (slots_.size() == 1 && record.generation_number == number) return log(level, std::move(message), record);
  }
  observers_.log({.level = level, .message = std::move(message), .fields = {{"generation", number}}});
}

}  // namespace lastcall::cli
