#include "os/log/log_channel.hpp"

#include <chrono>
#include <utility>

#include "os/log/log_queue.hpp"

namespace lastcall::os {

log_channel::log_channel(log_sink sink) : sink_{std::move(sink)} {
  const auto* const queue_sink = sink_.target<log_queue_sink>();
  if (queue_sink == nullptr) return;
  queue_ = queue_sink->queue.get();
  if (const auto format = queue_->get_output().get_format()) formatter_.emplace(*format);
}

log_channel::~log_channel() {
  if (formatter_) queue_->collect_now(*this);
}

void log_channel::write(const log_record_view& record) {
  if (!formatter_) return sink_(record.to_record());
  std::unique_lock lock{mutex_};
  const bool was_empty = lines_.empty();
  formatter_->append_line(lines_, record, std::chrono::system_clock::now());
  const bool is_full = lines_.size() >= max_buffered_bytes;
  lock.unlock();
  if (is_full) return queue_->collect_now(*this);
  if (was_empty) queue_->schedule_collection(*this);
}

void log_channel::count_allocation_failure() noexcept {
  if (queue_ != nullptr) queue_->count_allocation_failure();
}

void log_channel::consume_lines(const std::function<void(std::string_view)>& consume) noexcept {
  const std::scoped_lock lock{mutex_};
  consume(lines_);
  lines_.clear();
  if (lines_.capacity() > 4 * max_buffered_bytes) std::string{}.swap(lines_);
}

}  // namespace lastcall::os
