#pragma once

#include <boost/intrusive/list.hpp>

#include "io/wakeup.hpp"

namespace lastcall::http_client {

using unlinking_hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Coroutines of one event loop that wait for the same condition, in order of arrival.
class wait_queue {
 public:
  /// Keeps a coroutine's `wakeup` in the queue. Its destruction wakes the first of the remaining entries, so one
  /// notification reaches each waiter that can proceed. The queue and the `wakeup` must outlive it.
  class entry : public unlinking_hook {
   public:
    entry(wait_queue& queue, wakeup& target) noexcept : queue_{queue}, target_{target} {
      queue_.entries_.push_back(*this);
    }
    entry(const entry&) = delete;
    entry& operator=(const entry&) = delete;
    ~entry() {
      unlink();
      queue_.wake_first();
    }

    [[nodiscard]] bool is_first() const noexcept { return &queue_.entries_.front() == this; }

   private:
    friend wait_queue;

    wait_queue& queue_;
    wakeup& target_;
  };

  [[nodiscard]] bool empty() const noexcept { return entries_.empty(); }
  void wake_first() {
    if (!entries_.empty()) entries_.front().target_.notify();
  }

 private:
  boost::intrusive::list<entry, boost::intrusive::constant_time_size<false>> entries_;
};

}  // namespace lastcall::http_client
