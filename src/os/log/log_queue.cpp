#include "os/log/log_queue.hpp"

#include <cerrno>
#include <new>
#include <system_error>

namespace lastcall::os {
namespace {

std::size_t count_text_bytes(const log_fields& fields) {
  std::size_t size = 0;
  for (const auto& [key, value] : fields) {
    size += key.size();
    if (const auto* text = std::get_if<std::string>(&value)) size += text->size();
    if (const auto* list = std::get_if<std::vector<log_fields>>(&value)) {
      for (const log_fields& item : *list) size += count_text_bytes(item);
    }
  }
  return size;
}

}  // namespace

log_record log_queue::drop_counts::to_record() const {
  log_record record{.level = log_level::warning, .fields = {{"count", slow_reader + failed}}};
  if (failed == 0) {
    record.message = "log lines were dropped, because the reader is too slow";
  } else {
    record.message = "log lines were dropped, because of an error";
    record.fields.emplace_back(
        "error", last_error != 0 ? std::generic_category().message(last_error) : "the log sink threw an exception");
  }
  return record;
}

log_queue::log_queue(log_output destination) : output_{std::move(destination)} {
  batch_.reserve(output_.get_max_batch_size());
}

void log_queue::push(log_record record) {
  const std::size_t text_bytes = record.message.size() + count_text_bytes(record.fields);
  const bool is_urgent = record.essential || record.level > log_level::info;
  const std::scoped_lock lock{mutex_};
  collect_scheduled_channels();  // Their lines are older than `record`.
  add_entry({.record = std::move(record), .text_bytes = text_bytes});
  if (is_urgent || !is_batching_) record_available_.notify_one();
}

void log_queue::add_entry(log_entry entry, std::string_view formatted_lines) noexcept {
  const std::size_t record_count = entry.record_count;
  const bool is_full = waiting_record_count_ >= max_records || waiting_bytes_ >= max_text_bytes;
  if (is_closed_ || (is_full && !entry.record.essential)) return count_slow_drops(record_count);
  if (is_idle()) last_progress_ = clock::now();
  try {
    entry.formatted_lines = formatted_lines;
    const log_entry& queued = waiting_.emplace_back(std::move(entry));
    waiting_record_count_ += record_count;
    waiting_bytes_ += queued.text_bytes;
    if (queued.record.essential) ++essential_count_;
  } catch (const std::bad_alloc&) {
    count_failures({.lost_count = record_count, .error = ENOMEM});
  }
}

void log_queue::count_allocation_failure() noexcept {
  const std::scoped_lock lock{mutex_};
  count_failures({.lost_count = 1, .error = ENOMEM});
  if (!is_batching_) record_available_.notify_one();
}

void log_queue::schedule_collection(log_channel& channel) noexcept {
  const std::scoped_lock lock{mutex_};
  if (is_closed_) return collect_channel(channel);
  if (!channel.is_linked()) scheduled_channels_.push_back(channel);
  if (!is_batching_) record_available_.notify_one();
}

void log_queue::collect_now(log_channel& channel) noexcept {
  const std::scoped_lock lock{mutex_};
  collect_channel(channel);
  // Several busy channels could fill the queue within one `channel_batch_interval`.
  if (!is_batching_ || waiting_record_count_ >= max_records / 4) record_available_.notify_one();
}

// Each entry fits one write, so that `flush` sees the progress of a slow reader and can drop the remainder.
void log_queue::collect_channel(log_channel& channel) noexcept {
  if (channel.is_linked()) scheduled_channels_.erase(scheduled_channels_.iterator_to(channel));
  channel.consume_lines([this](std::string_view lines) {
    while (!lines.empty()) {
      std::size_t size = 0;
      std::size_t record_count = 0;
      for (; size < lines.size(); ++record_count) {
        const std::size_t next_size = size + get_first_record_size(lines.substr(size));
        if (record_count > 0 && next_size > output_.get_atomic_write_size()) break;
        size = next_size;
      }
      add_entry({.record_count = record_count, .text_bytes = size}, lines.substr(0, size));
      lines.remove_prefix(size);
    }
  });
}

void log_queue::collect_scheduled_channels() noexcept {
  while (!scheduled_channels_.empty()) collect_channel(scheduled_channels_.front());
}

void log_queue::count_slow_drops(std::size_t count) {
  unreported_.slow_reader += count;
  dropped_total_ += count;
}

void log_queue::count_failures(const log_write_result& result) {
  if (result.lost_count == 0) return;
  unreported_.failed += result.lost_count;
  unreported_.last_error = result.error;
  dropped_total_ += result.lost_count;
}

std::uint64_t log_queue::get_dropped_count() const {
  const std::scoped_lock lock{mutex_};
  return dropped_total_;
}

// The essential records are then written next.
void log_queue::drop_nonessential_records() {
  std::erase_if(waiting_, [this](const log_entry& entry) {
    if (entry.record.essential) return false;
    waiting_record_count_ -= entry.record_count;
    waiting_bytes_ -= entry.text_bytes;
    count_slow_drops(entry.record_count);
    return true;
  });
}

}  // namespace lastcall::os
