#pragma once

#include <cstdint>
#include <functional>

#include <lastcall/core/lifecycle.hpp>

#include "os/systemd/service_manager.hpp"
#include "server/server.hpp"

namespace lastcall {

/// Sends a server's request counts to `lastcall run` when they change, and its readiness while it is watched. It polls
/// counters that the event loops keep anyway, so a request does no work for it. Use it on the scheduler of `target`.
class activity_reporter {
 public:
  /// Begins to report. `get_stall_time` returns the longest stall among the event loops.
  activity_reporter(lifecycle& target, const os::service_manager& manager, const server& source,
                    std::function<duration()> get_stall_time);
  activity_reporter(const activity_reporter&) = delete;
  activity_reporter& operator=(const activity_reporter&) = delete;
  ~activity_reporter() = default;

  /// A watched service, which is one in a rollback window, reports more often.
  void set_watched(bool is_watched);

 private:
  /// Reports, and schedules the next call.
  void poll();
  void report_counts();
  void report_readiness();

  lifecycle& lifecycle_;
  const os::service_manager& manager_;
  const server& server_;
  std::function<duration()> get_stall_time_;
  request_activity reported_activity_;
  time_point next_readiness_time_;
  std::uint64_t poll_id_ = 0;  ///< Invalidates the timer of an earlier `poll`.
  bool is_watched_ = false;
};

}  // namespace lastcall
