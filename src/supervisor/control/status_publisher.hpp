#pragma once

#include <lastcall/core/scheduler.hpp>

#include "supervisor/launcher.hpp"
#include "supervisor/supervisor.hpp"

namespace lastcall::cli {

/// Passes the supervisor's status to the launcher, for the admin port: once a second, and soon after each change. Use
/// it on the scheduler, and halt that before destroying the publisher.
class status_publisher {
 public:
  status_publisher(const supervisor& source, launcher& destination, scheduler& time);
  status_publisher(const status_publisher&) = delete;
  status_publisher& operator=(const status_publisher&) = delete;
  ~status_publisher() = default;

  /// Publishes the status shortly. The changes until then share one update.
  void schedule_update();

 private:
  void publish_after(duration delay);

  const supervisor& source_;
  launcher& destination_;
  scheduler& time_;
  time_point next_update_ = never;
};

}  // namespace lastcall::cli
