// The part of `supervisor` that samples the instances, for recycling and for the baseline of a rollback window.

#include <algorithm>
#include <cmath>
#include <format>
#include <ranges>

#include "supervisor/supervisor.hpp"

namespace lastcall::cli {
namespace {

constexpr duration sampling_interval = std::chrono::milliseconds{100};
constexpr std::uint64_t ticks_per_memory_sample = 5;
constexpr double max_recycle_jitter = 0.1;
/// A worker that exceeds its memory limit within this time after its start may be unable to stay below it.
constexpr duration early_recycle_age = std::chrono::seconds{10};
constexpr duration max_memory_recycle_delay = std::chrono::minutes{1};

}  // namespace

void supervisor::schedule_sampling_tick(std::uint64_t tick_index) {
  time_.call_at(time_.now() + sampling_interval, [this, tick_index] {
    if (is_stopping()) return;
    schedule_sampling_tick(tick_index + 1);
    if (is_in_window()) return;
    if (policy_.rollback_window > duration::zero()) sample_baseline();
    check_recycle_limits(policy_.recycling.max_memory_bytes && tick_index % ticks_per_memory_sample == 0);
  });
}

void supervisor::sample_baseline() {
  response_counts sum;
  for (instance_record* record : instances_.select(&instance_record::is_active)) sum += take_new_responses(*record);
  recent_responses_.add(time_.now(), sum);
}

/// Returns the responses of `record` since the previous call.
response_counts supervisor::take_new_responses(instance_record& record) {
  const instance_statistics statistics = programs_.get_statistics(record.id);
  const response_counts& sampled = record.sampled_counts;
  // The two counters are not read at the same instant, so an error that has no response yet is left for the next call.
  const std::uint64_t total = std::max(statistics.response_count, sampled.total) - sampled.total;
  const std::uint64_t errors = std::max(statistics.error_count, sampled.errors) - sampled.errors;
  const response_counts counts{.total = total, .errors = std::min(errors, total)};
  record.sampled_counts += counts;
  return counts;
}

recycle_limits supervisor::draw_recycle_limits() {
  const auto apply_jitter = [this](auto limit) {
    const double fraction = std::uniform_real_distribution{0.0, max_recycle_jitter}(jitter_);
    return limit - static_cast<decltype(limit)>(static_cast<double>(limit) * fraction);
  };
  const recycle_limits& limits = policy_.recycling;
  return {.max_memory_bytes = limits.max_memory_bytes.transform(apply_jitter),
          .max_request_count = limits.max_request_count.transform(apply_jitter),
          .max_age = limits.max_age.transform([&](duration age) { return duration{apply_jitter(age.count())}; })};
}

void supervisor::check_recycle_limits(bool measures_memory) {
  const std::vector<instance_record*> records = instances_.select([](const instance_record& record) {
    return record.state == instance_state::serving && !record.exceeded_limit && !record.source->is_overwritten;
  });
  std::vector<std::uint64_t> memory_bytes(records.size());
  if (measures_memory) {
    memory_bytes = environment_.measure_memory(records | std::views::transform(&instance_record::pid) |
                                               std::ranges::to<std::vector>());
  }
  for (const auto& [record, byte_count] : std::views::zip(records, memory_bytes)) {
    const recycle_limits& limits = record->limits;
    const std::uint64_t request_count = programs_.get_statistics(record->id).response_count;
    const duration age = time_.now() - record->ready_at;
    check_memory_limit(*record, byte_count);
    if (limits.max_request_count && request_count >= *limits.max_request_count) {
      request_recycle(*record, recycle_cause::requests, std::format("--max-requests: {} requests", request_count));
    }
    if (limits.max_age && age >= *limits.max_age) {
      request_recycle(*record, recycle_cause::age, std::format("--max-age: served for {}", to_text(age)));
    }
  }
  if (std::ranges::any_of(records, [](const instance_record* record) { return record->exceeded_limit.has_value(); })) {
    advance();
  }
}

void supervisor::check_memory_limit(instance_record& record, std::uint64_t memory_bytes) {
  duration& min_age = slots_[record.worker_index].min_memory_recycle_age;
  const duration age = time_.now() - record.ready_at;
  if (!record.limits.max_memory_bytes || memory_bytes <= *record.limits.max_memory_bytes) {
    if (memory_bytes > 0 && age >= early_recycle_age) min_age = {};
    return;
  }
  if (age < min_age) return;
  // A limit below what the program needs to start would otherwise replace it continuously.
  const bool is_early = age < early_recycle_age || min_age > duration::zero();
  if (is_early) min_age = std::clamp<duration>(2 * min_age, std::chrono::seconds{1}, max_memory_recycle_delay);
  request_recycle(record, recycle_cause::memory, std::format("--max-memory: {} bytes", memory_bytes));
  if (min_age >= early_recycle_age) {
    log(log_level::warning, "each new process soon exceeds --max-memory, so recycling slows down: raise the limit",
        record);
  }
}

void supervisor::request_recycle(instance_record& record, recycle_cause cause, const std::string& reason) {
  if (record.exceeded_limit) return;
  record.exceeded_limit = cause;
  log(log_level::info, "recycling", record, {{"reason", reason}});
}

}  // namespace lastcall::cli
