#pragma once

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// Watches sockets in a separate epoll set, which Asio sees as one descriptor. An Asio wait on each socket would cost a
/// system call for every request, and several hundred bytes for every idle connection.
///
/// Unless a method is marked thread-safe, call it only on the event loop, or while that is not running.
class poller {
 public:
  class watcher {
   public:
    /// `events` is a mask of epoll events, or 0 for a wakeup.
    virtual void on_events(std::uint32_t events) = 0;

   protected:
    ~watcher() = default;
  };

  /// Identifies a watcher, and becomes stale when that is unregistered. A forked child can keep a closed socket in the
  /// epoll set for a while, so events carry a registration instead of a pointer.
  struct registration {
    std::uint32_t slot_index = 0;
    std::uint32_t generation = 0;
  };

  /// Posts wakeups to one watcher. It is thread-safe while the event loop exists, even after the watcher is destroyed.
  struct waker {
    poller* owner = nullptr;
    registration target;

    void wake() const { owner->post_wakeup(target); }
  };

  static constexpr std::size_t max_deferred_count = 32;
  static constexpr std::chrono::microseconds max_deferral_time{100};

  explicit poller(boost::asio::io_context& io);

  [[nodiscard]] registration register_watcher(watcher& new_watcher);
  /// Discards all later events and wakeups for `target`. It does not change the epoll set.
  void unregister_watcher(registration target) noexcept;

  /// Calls `epoll_ctl` with `operation`, so that `target` receives `events` for `socket`. Returns false on failure.
  bool update_epoll(int operation, int socket, std::uint32_t events, registration target) noexcept;

  /// Calls `on_events(0)` on `target` after the loop's other pending work. Thread-safe.
  void post_wakeup(registration target);
  /// As `post_wakeup`, unless a wakeup from this method is already pending. Without that check, each event on a busy
  /// socket would start another self-sustaining series of wakeups.
  void post_wakeup_once(registration target);
  /// Calls `on_events(0)` on `target` after some or all of the other events of the current batch, and before any posted
  /// work. Returns false, and does nothing, outside a batch, in a deferred call, or at `max_deferred_count` calls.
  ///
  /// A send evicts most of the caller's code from the processor's caches. A batch therefore takes less time if its
  /// sends come last.
  [[nodiscard]] bool try_defer_to_batch_end(registration target) noexcept;
  [[nodiscard]] waker make_waker(registration target) noexcept { return {.owner = this, .target = target}; }

  /// Returns the cached time: the start of the current batch of events, or the result of the latest `read_clock`.
  [[nodiscard]] time_point now() const noexcept { return now_; }
  /// Refreshes the cached time, and returns it.
  time_point read_clock() noexcept { return now_ = clock::now(); }

 private:
  struct slot {
    watcher* target = nullptr;
    std::uint32_t generation = 0;
    /// In a free slot, this is the index of the next free slot. In a used slot, it is 1 while a wakeup from
    /// `post_wakeup_once` is pending. They share a field because each connection has a slot.
    std::uint32_t next_free_or_pending = 0;
  };

  void wait_for_events();
  /// Makes the deferred calls early if there are `max_deferred_count` of them, or if by the cached time the first has
  /// waited for `max_deferral_time`.
  void dispatch_deferred_if_due();
  void dispatch_deferred();
  void dispatch_batches();
  void dispatch_events(registration target, std::uint32_t events);

  boost::asio::posix::basic_stream_descriptor<boost::asio::io_context::executor_type> epoll_set_;
  std::vector<slot> slots_;
  std::uint32_t first_free_index_ = 0;
  time_point now_;
  std::size_t deferred_count_ = 0;
  bool can_defer_ = false;
  time_point deferral_deadline_;
  std::array<registration, max_deferred_count> deferred_{};
};

}  // namespace lastcall
