#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <cassert>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <utility>

#include <boost/asio/cancellation_signal.hpp>

#include <lastcall/server/handler.hpp>

namespace lastcall {

class exchange;

enum class handler_state : std::uint8_t {
  idle,       ///< The handler has not started, or has ended.
  starting,   ///< A plain handler is running, or the coroutine is being started.
  running,    ///< The coroutine is running inside `handler_runner::start`.
  suspended,  ///< The coroutine has suspended at least once, and `handler_runner::start` has returned.
  returned,   ///< User code has ended, but Asio has not yet released the coroutine.
};

constexpr bool is_valid_transition(handler_state from, handler_state to) noexcept {
  using enum handler_state;
  constexpr auto transitions = std::to_array<std::pair<handler_state, handler_state>>({
      {idle, starting},
      {starting, idle},  // A plain handler has returned, or the coroutine could not be allocated.
      {starting, running},
      {starting, suspended},  // Asio deferred the start of the coroutine.
      {starting, returned},   // An allocation failed in Asio before the coroutine started.
      {running, suspended},
      {running, returned},
      {suspended, returned},
      {returned, idle},
  });
  return std::ranges::contains(transitions, std::pair{from, to});
}

/// Runs the handler and the producer of an `exchange`, and delivers cancellation to them. Spawning a coroutine costs as
/// much as the rest of a request, so the runner outlives each request and parks its coroutine for the next one.
class handler_runner {
 public:
  explicit handler_runner(exchange& owner) : exchange_{owner} {}

  /// Runs `handler` until it returns or suspends. Throws only `std::bad_alloc`.
  void start(const detail::handler& handler);
  /// Triggers the stop token and cancels the awaited operation. This can end the handler and destroy the runner.
  void request_stop();

  [[nodiscard]] bool is_idle() const noexcept { return state_ == handler_state::idle; }
  /// Returns true until the middleware, the handler and the producer have all ended.
  [[nodiscard]] bool is_handling() const noexcept { return !is_idle() && state_ != handler_state::returned; }

  /// Safe on any thread.
  [[nodiscard]] std::stop_token get_stop_token() const noexcept {
    has_shared_stop_token_.store(true, std::memory_order_relaxed);
    return stop_source_.get_token();
  }
  /// User code can retain a stop token, so a runner that has shared one must not serve another request.
  [[nodiscard]] bool has_shared_stop_token() const noexcept {
    return has_shared_stop_token_.load(std::memory_order_relaxed);
  }

 private:
  void set_state(handler_state next_state) noexcept {
    assert(is_valid_transition(state_, next_state));
    state_ = next_state;
  }
  void start_coroutine();
  task<> run_coroutine();
  /// Call it only inside a `catch` block.
  void record_exception(bool is_from_producer);
  void finish_handler();
  void end_coroutine(bool has_failed) noexcept;
  void return_to_idle() noexcept;

  exchange& exchange_;
  handler_state state_ = handler_state::idle;
  mutable std::atomic<bool> has_shared_stop_token_{false};
  std::stop_source stop_source_;
  asio::cancellation_signal cancellation_signal_;
  std::move_only_function<void()> resume_parked_coroutine_;
};

}  // namespace lastcall
