#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/intrusive/list.hpp>

#include <lastcall/core/time.hpp>

#include "io/loop_counter.hpp"
#include "io/reserve_allocator.hpp"
#include "server/connection/wait_state.hpp"

namespace lastcall {

/// The base class of an object that is in one queue of a `timeout_queues`.
class timeout_entry
    : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  [[nodiscard]] wait_state get_wait_state() const noexcept { return wait_state_; }
  /// Returns the time at which the current timeout started.
  [[nodiscard]] time_point get_wait_start() const noexcept { return wait_start_; }

 private:
  friend class timeout_queues;
  time_point wait_start_;
  wait_state wait_state_ = wait_state::deletion;
};

/// A copy of queue contents, which stays valid while its entries move between queues. Its allocation cannot fail.
using timeout_snapshot = std::vector<timeout_entry*, reserve_allocator<timeout_entry*>>;

/// The timeouts of all connections on one event loop, with one FIFO queue for each `wait_state`.
///
/// All entries of a queue have the same timeout, so insertion order is expiry order. Starting a timeout therefore costs
/// a few pointer writes and, usually, no timer operation.
class timeout_queues {
 public:
  /// `on_expiry` must call `enqueue` or `remove` for the expired entry.
  timeout_queues(boost::asio::io_context& io, std::function<void(timeout_entry&)> on_expiry)
      : timer_{io}, on_expiry_{std::move(on_expiry)} {}

  /// Sets the timeout of `state`, also for the entries that are already queued. By default there is no timeout.
  void set_timeout(wait_state state, duration timeout);

  /// Moves `entry` to the back of the queue for `state`, and starts its timeout at `now`.
  void enqueue(timeout_entry& entry, wait_state state, time_point now) {
    if (entry.is_linked()) remove(entry);
    entry.wait_state_ = state;
    entry.wait_start_ = now;
    queue& target = get_queue(state);
    target.entries.push_back(entry);
    target.size.add(1);
    if (target.timeout < timer_expiry_ - now) arm_timer(now + target.timeout);
  }

  void remove(timeout_entry& entry) noexcept {
    entry.unlink();
    get_queue(entry.wait_state_).size.add(-1);
  }

  /// Returns the entry that has been in `state` for longest, or null.
  [[nodiscard]] timeout_entry* get_oldest(wait_state state) noexcept {
    return get_queue(state).entries.empty() ? nullptr : &get_queue(state).entries.front();
  }
  [[nodiscard]] timeout_snapshot list_entries(wait_state state);
  [[nodiscard]] timeout_snapshot list_all_entries();
  /// Returns the number of entries in `state`. Thread-safe.
  [[nodiscard]] std::uint64_t size(wait_state state) const noexcept { return get_queue(state).size.get(); }

 private:
  struct queue {
    boost::intrusive::list<timeout_entry, boost::intrusive::constant_time_size<false>> entries;
    duration timeout = duration::max();
    loop_counter size;

    [[nodiscard]] time_point get_next_expiry() const noexcept {
      return entries.empty() ? never : add_saturating(entries.front().wait_start_, timeout);
    }
  };

  [[nodiscard]] queue& get_queue(wait_state state) noexcept { return queues_[std::to_underlying(state)]; }
  [[nodiscard]] const queue& get_queue(wait_state state) const noexcept { return queues_[std::to_underlying(state)]; }
  /// Makes the timer fire at `expiry`, unless it already fires earlier.
  void arm_timer(time_point expiry);
  void expire_entries();

  std::array<queue, std::to_underlying(wait_state::deletion) + 1> queues_;
  boost::asio::steady_timer timer_;
  time_point timer_expiry_ = never;
  std::function<void(timeout_entry&)> on_expiry_;
};

}  // namespace lastcall
