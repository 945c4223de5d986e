#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>

#include <boost/intrusive/list.hpp>

#include <lastcall/core/log.hpp>

#include "os/log/log_line.hpp"

namespace lastcall::os {

class log_queue;

/// Passes the frequent records of one thread to a sink.
///
/// If the sink is that of a `log_writer` with a descriptor, the channel formats the records into a buffer of its own,
/// which the writer's queue collects in batches. A record then takes no allocation, and only the first of a batch takes
/// the queue's lock. The queue collects the buffer before it accepts any other record, so the order is preserved.
class log_channel : public boost::intrusive::list_base_hook<> {
 public:
  using list = boost::intrusive::list<log_channel>;

  explicit log_channel(log_sink sink);
  log_channel(const log_channel&) = delete;
  log_channel& operator=(const log_channel&) = delete;
  ~log_channel();

  /// Call it on one thread at a time. If it throws `std::bad_alloc`, call `count_allocation_failure`.
  void write(const log_record_view& record);
  /// Counts a record that was dropped because an allocation failed.
  void count_allocation_failure() noexcept;

  /// Passes the buffered lines to `consume`, and then discards them. The queue calls it, on any thread.
  void consume_lines(const std::function<void(std::string_view)>& consume) noexcept;

 private:
  /// At this size the channel does not wait for the queue's thread, which may be blocked.
  static constexpr std::size_t max_buffered_bytes = 60UZ << 10U;

  log_sink sink_;
  log_queue* queue_ = nullptr;                   ///< It is null unless `sink_` is that of a `log_writer`.
  std::optional<log_line_formatter> formatter_;  ///< It is empty unless the output of `queue_` takes formatted lines.
  std::mutex mutex_;                             ///< Guards `lines_`.
  std::string lines_;
};

}  // namespace lastcall::os
