#pragma once

#include <atomic>
#include <cassert>
#include <cstdint>
#include <utility>

#include <lastcall/core/time.hpp>

#include "io/timer.hpp"
#include "server/request/route_table.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// Why a request was cancelled, in order of severity. A request's reason only increases. From `timeout` on, the server
/// responds at once and does not wait for the handler. From `budget` on, the request is counted as cut.
enum class cancel_reason : std::uint8_t { none, client_left, last_call, timeout, budget, cut };

/// Returns the time at which the `drain_budget` of `target` expires.
[[nodiscard]] time_point get_drain_deadline(const server_context& server, const route& target);

/// Whether one request is cancelled, when it will be, and whether its handler started first. A blocking handler calls
/// the const members and `try_start_handler` from its pool. Only the event loop calls the others.
class cancellation_state {
 public:
  /// Returns the reason that `cancel` has recorded.
  [[nodiscard]] cancel_reason get_reason() const noexcept { return reason_.load(); }
  /// Returns the reason that the phase and the clock imply. A plain handler blocks the event loop, so it can observe
  /// this reason before any timer has called `cancel`.
  [[nodiscard]] cancel_reason get_due_reason(const server_context& server, const route& target) const noexcept;
  /// Returns the time until the next deadline, or `duration::max()` if there is none.
  [[nodiscard]] duration get_time_left(const server_context& server, const route& target) const;

  /// Records `reason`, and prevents a handler that has not started from starting.
  void cancel(cancel_reason reason) noexcept {
    assert(reason > get_reason());
    reason_.store(reason);
    auto expected = start_state::pending;
    start_.compare_exchange_strong(expected, start_state::prevented);
  }
  /// Returns false if `cancel` came first. Middleware can call a handler repeatedly, and so can call this again.
  [[nodiscard]] bool try_start_handler() noexcept {
    auto expected = start_state::pending;
    return start_.compare_exchange_strong(expected, start_state::started) || expected == start_state::started;
  }
  /// As `try_start_handler`, for the event loop. That cannot race with `cancel`, so it needs no atomic exchange.
  [[nodiscard]] bool try_start_handler_on_loop() noexcept {
    if (start_.load() == start_state::prevented) return false;
    start_.store(start_state::started, std::memory_order_release);
    return true;
  }
  [[nodiscard]] bool has_handler_started() const noexcept { return start_.load() == start_state::started; }

  /// Starts the route's timeout. No timer is set until the handler suspends.
  void start_timeout(duration timeout) {
    if (timeout != duration::max()) timeout_at_ = add_saturating(clock::now(), timeout);
  }
  /// Returns `never` if no timeout applies.
  [[nodiscard]] time_point get_timeout_deadline() const noexcept { return timeout_at_; }
  void clear_timeout() noexcept {
    timer_.clear();
    timeout_at_ = never;
  }
  /// Returns the timer for the timeout or, once a producer runs, for a deferred graceful close.
  [[nodiscard]] timer& get_timer() noexcept { return timer_; }

  /// The client has closed its end. After a half-close it can still receive the response.
  void mark_client_left() noexcept { has_client_left_.store(true); }
  [[nodiscard]] bool has_client_left() const noexcept { return has_client_left_.load(); }
  /// No more bytes can pass in either direction.
  void mark_disconnected() noexcept { is_disconnected_ = true; }
  [[nodiscard]] bool is_disconnected() const noexcept { return is_disconnected_; }
  void enable_cancel_on_disconnect() noexcept { cancels_on_disconnect_ = true; }
  [[nodiscard]] bool cancels_on_disconnect() const noexcept { return cancels_on_disconnect_; }

 private:
  /// The only transitions are `pending` to `started` and `pending` to `prevented`. They are atomic, because a pool
  /// thread races with the event loop, and a 503 promises that the handler never ran.
  enum class start_state : std::uint8_t { pending, started, prevented };

  timer timer_;
  time_point timeout_at_ = never;
  std::atomic<cancel_reason> reason_{cancel_reason::none};
  std::atomic<start_state> start_{start_state::pending};
  std::atomic<bool> has_client_left_{false};
  bool is_disconnected_ = false;
  bool cancels_on_disconnect_ = false;
};

}  // namespace lastcall
