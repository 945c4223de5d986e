// The thread of a `log_queue`, and the functions that wait for it.

#include <algorithm>
#include <cassert>
#include <new>

#include "os/log/log_queue.hpp"
#include "os/log/raw_output.hpp"

namespace lastcall::os {

void log_queue::start_thread(const std::shared_ptr<log_queue>& queue) {
  queue->thread_ = std::thread{[queue] { queue->run_writer(); }};
}

// After a failed write, a report is retried only with further records or a flush, so that the thread does not spin.
bool log_queue::should_report_drops() const {
  if (unreported_.empty()) return false;
  if (waiting_.empty()) return !output_failed_;
  return (waiting_.front().record.essential && !output_failed_) ||
         clock::now() - last_drop_report_ >= drop_report_interval;
}

void log_queue::write_drop_report(std::unique_lock<std::mutex>& lock) {
  const drop_counts counts = unreported_;
  lock.unlock();
  bool failed = false;
  try {
    log_entry entry{.record = counts.to_record()};
    failed = output_.write({&entry, 1}).lost_count > 0;
  } catch (const std::bad_alloc&) {
    failed = true;
  }
  lock.lock();
  last_drop_report_ = clock::now();
  output_failed_ = failed;
  if (failed) return;
  unreported_.slow_reader -= counts.slow_reader;
  unreported_.failed -= counts.failed;
}

// An essential record is a batch of its own, so that a drop report can precede it.
void log_queue::write_batch(std::unique_lock<std::mutex>& lock) {
  assert(lock.owns_lock() && is_writing_ && !waiting_.empty());
  const bool is_essential = waiting_.front().record.essential;
  std::size_t batch_bytes = 0;
  do {
    batch_bytes += waiting_.front().text_bytes;
    waiting_record_count_ -= waiting_.front().record_count;
    batch_.push_back(std::move(waiting_.front()));
    waiting_.pop_front();
  } while (!is_essential && !waiting_.empty() && !waiting_.front().record.essential &&
           batch_.size() < output_.get_max_batch_size() &&
           batch_bytes + waiting_.front().text_bytes <= max_batch_text_bytes);
  waiting_bytes_ -= batch_bytes;
  lock.unlock();
  const log_write_result result = output_.write(batch_);
  batch_.clear();
  lock.lock();
  if (is_essential) --essential_count_;
  count_failures(result);
  output_failed_ = result.lost_count > 0;
}

void log_queue::run_writer() {
  block_sigpipe();
  std::unique_lock lock{mutex_};
  for (auto interval = batch_interval;;) {
    if (!has_work() && !is_closed_) {
      is_batching_ = true;
      record_available_.wait_for(lock, interval);
      is_batching_ = false;
      record_available_.wait(lock, [this] { return is_closed_ || has_work() || !scheduled_channels_.empty(); });
      interval = scheduled_channels_.empty() ? batch_interval : channel_batch_interval;
    }
    collect_scheduled_channels();
    if (is_closed_) return;
    is_writing_ = true;
    if (should_report_drops()) write_drop_report(lock);
    // A flush may have dropped records while that write blocked, and the stop report must stay the last line.
    if (!waiting_.empty() && should_report_drops()) write_drop_report(lock);
    if (!waiting_.empty() && !is_closed_) write_batch(lock);
    is_writing_ = false;
    last_progress_ = clock::now();
    if (is_idle()) queue_idle_.notify_all();
  }
}

// Returns false at `deadline`, or when nothing has been written for `stall_timeout`.
bool log_queue::wait_while_progressing(std::unique_lock<std::mutex>& lock, time_point deadline) {
  while (!is_idle()) {
    const time_point limit = std::min(deadline, last_progress_ + stall_timeout);
    if (clock::now() >= limit) return false;
    queue_idle_.wait_until(lock, limit);
  }
  return true;
}

bool log_queue::wait_until_idle(time_point deadline) {
  std::unique_lock lock{mutex_};
  collect_scheduled_channels();
  const time_point start = clock::now();
  last_progress_ = start;  // A reader that paused before the flush gets the whole `stall_timeout` to resume.
  output_failed_ = false;
  record_available_.notify_one();
  if (wait_while_progressing(lock, deadline <= start ? start : start + ((deadline - start) / 2))) return true;

  drop_nonessential_records();
  do {
    // This is repeated because other processes that share the pipe may take the added space.
    output_.grow_buffer();
    last_progress_ = clock::now();
    if (wait_while_progressing(lock, deadline)) return true;
  } while (essential_count_ > 0 && deadline != never && clock::now() < deadline);
  return false;
}

bool log_queue::flush(time_point deadline) {
  const bool is_flushed = wait_until_idle(deadline);
  failed_flush_deadline_ = is_flushed ? never : deadline;
  return is_flushed;
}

void log_queue::close() {
  flush(std::min<time_point>(failed_flush_deadline_, clock::now() + (2 * stall_timeout)));
  std::unique_lock lock{mutex_};
  is_closed_ = true;
  record_available_.notify_one();
  const bool is_blocked = is_writing_;
  lock.unlock();
  if (is_blocked) {
    thread_.detach();
  } else {
    thread_.join();
  }
}

}  // namespace lastcall::os
