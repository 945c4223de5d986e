#include "supervisor/control/status_publisher.hpp"

#include <chrono>

#include "supervisor/control/status_json.hpp"

namespace lastcall::cli {

status_publisher::status_publisher(const supervisor& source, launcher& destination, scheduler& time)
    : source_{source}, destination_{destination}, time_{time} {}

void status_publisher::schedule_update() {
  publish_after(std::chrono::milliseconds{5});
}

void status_publisher::publish_after(duration delay) {
  const time_point due = time_.now() + delay;
  if (due >= next_update_) return;
  next_update_ = due;
  time_.call_at(due, [this, due] {
    if (due != next_update_) return;  // An earlier update has superseded this one.
    next_update_ = never;
    destination_.publish_status(format_status_json(source_.get_status()));
    publish_after(std::chrono::seconds{1});
  });
}

}  // namespace lastcall::cli
