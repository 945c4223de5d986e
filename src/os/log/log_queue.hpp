#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <mutex>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include <lastcall/core/log.hpp>
#include <lastcall/core/time.hpp>

#include "os/log/log_channel.hpp"
#include "os/log/log_output.hpp"

namespace lastcall::os {

/// The bounded queue of a `log_writer`, and the thread that writes it to the output. It is thread-safe.
class log_queue {
 public:
  explicit log_queue(log_output destination);

  /// Starts the thread, which shares the ownership of `queue`.
  static void start_thread(const std::shared_ptr<log_queue>& queue);
  /// Flushes for a short time, and then ends the thread or detaches it. Later records are discarded.
  void close();

  void push(log_record record);
  /// Counts a record that was dropped because an allocation failed.
  void count_allocation_failure() noexcept;
  /// Makes the thread collect the lines of `channel` with its next batch.
  void schedule_collection(log_channel& channel) noexcept;
  /// Queues the lines of `channel` now. The queue then has no reference to `channel`.
  void collect_now(log_channel& channel) noexcept;

  /// Implements `log_writer::flush`.
  bool flush(time_point deadline);
  [[nodiscard]] std::uint64_t get_dropped_count() const;
  [[nodiscard]] const log_output& get_output() const noexcept { return output_; }

 private:
  /// Records that were dropped and are not yet reported in the log.
  struct drop_counts {
    [[nodiscard]] bool empty() const noexcept { return slow_reader == 0 && failed == 0; }
    [[nodiscard]] log_record to_record() const;

    std::uint64_t slow_reader = 0;
    std::uint64_t failed = 0;
    int last_error = 0;
  };

  static constexpr std::size_t max_records = 8192;
  static constexpr std::size_t max_text_bytes = std::size_t{8} << 20U;
  static constexpr std::size_t max_batch_text_bytes = 4096;
  /// Records that follow closely are batched for this long, or each would cost a context switch.
  static constexpr std::chrono::milliseconds batch_interval{2};
  /// It replaces `batch_interval` while channels are busy, when even that many wakeups are a large part of the cost.
  static constexpr std::chrono::milliseconds channel_batch_interval{10};
  static constexpr std::chrono::milliseconds stall_timeout{200};
  /// The interval between drop reports while the queue is not empty or the output is failing.
  static constexpr std::chrono::seconds drop_report_interval{1};

  void run_writer();

  // The functions below require a lock on `mutex_`.
  /// Queues `entry` with a copy of `formatted_lines`, or counts its records as dropped.
  void add_entry(log_entry entry, std::string_view formatted_lines = {}) noexcept;
  void collect_channel(log_channel& channel) noexcept;
  void collect_scheduled_channels() noexcept;
  void count_slow_drops(std::size_t count);
  void count_failures(const log_write_result& result);
  void drop_nonessential_records();
  [[nodiscard]] bool should_report_drops() const;
  [[nodiscard]] bool has_work() const { return !waiting_.empty() || should_report_drops(); }
  [[nodiscard]] bool is_idle() const { return !is_writing_ && !has_work(); }
  void write_drop_report(std::unique_lock<std::mutex>& lock);
  void write_batch(std::unique_lock<std::mutex>& lock);
  bool wait_while_progressing(std::unique_lock<std::mutex>& lock, time_point deadline);
  bool wait_until_idle(time_point deadline);

  log_output output_;
  std::vector<log_entry> batch_;  ///< Used only by `thread_`.
  mutable std::mutex mutex_;      ///< It is locked before the mutex of any channel.
  std::condition_variable record_available_;
  std::condition_variable queue_idle_;
  std::deque<log_entry> waiting_;
  log_channel::list scheduled_channels_;
  std::size_t waiting_record_count_ = 0;
  std::size_t waiting_bytes_ = 0;
  std::size_t essential_count_ = 0;  ///< Essential records that are waiting or being written.
  drop_counts unreported_;
  std::uint64_t dropped_total_ = 0;
  time_point last_drop_report_;
  time_point last_progress_;
  /// The deadline of the last flush if it failed, so that `close` does not wait past it.
  std::atomic<time_point> failed_flush_deadline_{never};
  bool output_failed_ = false;
  bool is_writing_ = false;
  bool is_batching_ = false;
  bool is_closed_ = false;
  std::thread thread_;
};

/// The target of the `log_sink` of a `log_writer`.
struct log_queue_sink {
  std::shared_ptr<log_queue> queue;

  void operator()(log_record record) const { queue->push(std::move(record)); }
};

}  // namespace lastcall::os
