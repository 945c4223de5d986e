#include <memory>
#include <utility>

#include <lastcall/os/log_writer.hpp>

#include "os/log/log_queue.hpp"

namespace lastcall::os {

struct log_writer::queue : log_queue {
  using log_queue::log_queue;
};

log_writer::log_writer(int descriptor, log_format format)
    : queue_{std::make_shared<queue>(log_output{descriptor, format})} {
  log_queue::start_thread(queue_);
}

log_writer::log_writer(log_sink consumer) : queue_{std::make_shared<queue>(log_output{std::move(consumer)})} {
  log_queue::start_thread(queue_);
}

log_writer::~log_writer() {
  queue_->close();
}

log_sink log_writer::sink() const {
  return log_queue_sink{queue_};
}

bool log_writer::flush(time_point deadline) {
  return queue_->flush(deadline);
}

std::uint64_t log_writer::get_dropped_count() const {
  return queue_->get_dropped_count();
}

}  // namespace lastcall::os
