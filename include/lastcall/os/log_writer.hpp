#pragma once

#include <cstdint>
#include <memory>

#include <lastcall/core/log.hpp>
#include <lastcall/core/time.hpp>

namespace lastcall::os {

enum class log_format : std::uint8_t {
  automatic,  ///< Selects text on a terminal, and JSON lines elsewhere.
  text,
  json,
};

/// A log that never blocks its callers. A dedicated thread writes records from a bounded queue. A record that
/// cannot be queued or written is dropped, and a later line gives the count and the cause.
class log_writer {
 public:
  /// Writes lines to `descriptor`, which must stay open.
  explicit log_writer(int descriptor = 2, log_format format = log_format::automatic);
  /// Passes records to `consumer` on the log thread. `consumer` may block or throw.
  explicit log_writer(log_sink consumer);
  log_writer(const log_writer&) = delete;
  log_writer& operator=(const log_writer&) = delete;
  /// Waits up to 400 ms for the queue to empty. If the log thread is still blocked in a write, it is detached.
  ~log_writer();

  /// Returns a sink that queues records. It may outlive the writer, and then discards them.
  [[nodiscard]] log_sink sink() const;

  /// Waits for the queue to empty, and returns false if it has not by `deadline`. After half of the time, or 200 ms
  /// without progress, it drops the queued records that are not `essential` and enlarges the pipe or socket buffer, so
  /// that a slow reader gets the drop count and the stop report. Only an essential record is awaited for longer.
  bool flush(time_point deadline);

  /// Returns the number of records dropped so far, for any cause.
  [[nodiscard]] std::uint64_t get_dropped_count() const;

 private:
  struct queue;
  std::shared_ptr<queue> queue_;
};

}  // namespace lastcall::os
