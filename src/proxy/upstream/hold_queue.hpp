#pragma once

#include <boost/intrusive/list.hpp>

#include "io/wakeup.hpp"

namespace lastcall::proxy {

/// The requests of one event loop that wait for an app, or for a descriptor, in order of arrival.
class hold_queue {
 public:
  /// Occupies a position in the queue for its lifetime. Its destructor wakes the first remaining entry.
  class entry : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
   public:
    explicit entry(hold_queue& queue) : queue_{queue} { queue.entries_.push_back(*this); }
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry() {
      if (!is_linked()) return;  // The queue was destroyed first.
      unlink();
      queue_.wake_first();
    }

    [[nodiscard]] bool is_first() const noexcept { return &queue_.entries_.front() == this; }
    [[nodiscard]] task<> wait() { return wakeup_.wait(); }
    void wake() { wakeup_.notify(); }

   private:
    hold_queue& queue_;
    wakeup wakeup_;
  };

  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  void wake_first() {
    if (!empty()) entries_.front().wake();
  }

 private:
  boost::intrusive::list<entry, boost::intrusive::constant_time_size<false>> entries_;
};

}  // namespace lastcall::proxy
