#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <string>

#include <lastcall/core/lifecycle.hpp>

#include "core/current_route.hpp"
#include "service/tasks/executors.hpp"

namespace lastcall {

/// Logs a warning that names a handler which blocks its event loop, at most once a minute for each route. It samples
/// the loops from the lifecycle's scheduler, so that a request reads no clock for it. Halt the scheduler before the
/// loops.
class blocked_loop_monitor {
 public:
  /// A call that lasts twice `threshold` is always found, and one below `threshold` never. Nullopt disables the
  /// monitor.
  blocked_loop_monitor(lifecycle& owner, const executors& threads, std::optional<duration> threshold);

 private:
  struct loop_sample {
    std::atomic<const thread_routes*> routes{nullptr};  ///< It is null until the loop has started.
    std::uint64_t change_count = 0;
    time_point first_seen = never;  ///< The time of the first sample that had `change_count`.
  };

  void start_sampling();
  void sample_loops();
  void sample_loop(loop_sample& sample, time_point now);
  void report_blocked_route(const std::string& name, duration blocked_time);

  lifecycle& lifecycle_;
  const executors& executors_;
  duration threshold_;
  std::deque<loop_sample> samples_;
  std::map<std::string, time_point> next_warning_times_;
};

}  // namespace lastcall
