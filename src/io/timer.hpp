#pragma once

#include <functional>
#include <memory>
#include <utility>

#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>

#include <lastcall/core/time.hpp>

#include "io/reserve_allocator.hpp"

namespace lastcall {

/// A timer whose callback never runs after the timer has been cleared, set again or destroyed. An Asio timer does not
/// guarantee that once it has expired. This class allocates nothing until it is set.
class timer {
 public:
  /// Calls `action` at `expiry`, instead of any pending callback.
  template <class Action>
  void set(boost::asio::io_context& io, time_point expiry, Action action) {
    struct pending_call {
      boost::asio::steady_timer timer;
      Action callback;
    };
    auto call = std::allocate_shared<pending_call>(reserve_allocator<std::byte>{},
                                                   boost::asio::steady_timer{io, expiry}, std::move(action));
    start_timer_wait(call->timer, [weak_call = std::weak_ptr{call}] {
      if (const auto locked_call = weak_call.lock()) locked_call->callback();
    });
    pending_call_ = std::move(call);
  }

  /// Calls `action` every `period`.
  template <class Action>
  void repeat(boost::asio::io_context& io, duration period, Action action) {
    set(io, add_saturating(clock::now(), period), [this, &io, period, callback = std::move(action)] {
      repeat(io, period, callback);
      callback();
    });
  }

  /// Returns true from `set` or `repeat` until `clear`, even after the expiry.
  [[nodiscard]] bool is_set() const noexcept { return pending_call_ != nullptr; }
  void clear() noexcept { pending_call_.reset(); }

 private:
  std::shared_ptr<void> pending_call_;
};

}  // namespace lastcall
