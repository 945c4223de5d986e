#include "server/request/handler_runner.hpp"

#include <exception>
#include <memory>
#include <new>
#include <tuple>

#include <boost/asio/bind_cancellation_slot.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/deferred.hpp>

#include "core/current_route.hpp"
#include "io/event_loop.hpp"
#include "io/reserve_allocator.hpp"
#include "server/request/exchange.hpp"

namespace lastcall {

void handler_runner::start(const detail::handler& handler) {
  const route_scope scope{exchange_.get_route()->name};
  set_state(handler_state::starting);
  try {
    if (handler.plain) {
      exchange_.run_plain_handler();
      if (!exchange_.needs_producer()) {
        exchange_.classify_response();
        return return_to_idle();
      }
    }
    start_coroutine();
  } catch (const std::bad_alloc&) {
    // A coroutine that has started reports its own end.
    if (state_ == handler_state::starting) return_to_idle();
    throw;
  }
}

void handler_runner::request_stop() {
  assert(is_handling());
  stop_source_.request_stop();
  cancellation_signal_.emit(asio::cancellation_type::terminal);
}

[[gnu::noinline]] void handler_runner::start_coroutine() {
  if (resume_parked_coroutine_) {
    std::exchange(resume_parked_coroutine_, nullptr)();
  } else {
    const auto on_end = [this](const std::exception_ptr& failure) { end_coroutine(failure != nullptr); };
    asio::co_spawn(exchange_.get_loop().get_io_context(), run_coroutine(),
                   asio::bind_cancellation_slot(cancellation_signal_.slot(), bind_reserve(on_end)));
  }
  if (!is_handling()) return;
  set_state(handler_state::suspended);
  exchange_.on_handler_suspended();
}

// Each iteration serves one request. The coroutine stores the response itself, because Asio posts the completion of a
// coroutine that never suspended, and the responses to one read must leave in one write.
task<> handler_runner::run_coroutine() {
  const auto park_coroutine = [this](auto resume) {
    try {
      resume_parked_coroutine_ = std::move(resume);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the next request spawns a new coroutine.
    }
    end_coroutine(false);
  };
  // If an awaited operation throws during initiation, Asio destroys the coroutine and calls no completion handler.
  const auto on_destroyed = [](handler_runner* self) {
    if (event_loop::get_current() != nullptr && std::uncaught_exceptions() == 0) self->end_coroutine(true);
  };
  while (true) {
    std::unique_ptr<handler_runner, decltype(on_destroyed)> destruction_guard{this};
    if (state_ == handler_state::starting) set_state(handler_state::running);
    bool is_producing = false;
    try {
      const suspended_route_scope scope{exchange_.get_route()->name};
      if (!exchange_.has_response()) {
        response result = co_await exchange_.get_route()->handler.coroutine(exchange_);
        if (exchange_.is_outcome_pending()) exchange_.set_response(std::move(result));
      }
      is_producing = exchange_.is_outcome_pending() && exchange_.needs_producer();
      if (is_producing) co_await exchange_.run_producer();
    } catch (...) {
      record_exception(is_producing);
    }
    std::ignore = destruction_guard.release();
    finish_handler();
    if (!exchange_.is_reusable()) co_return;
    // The handler can have changed the cancellation settings of the coroutine.
    co_await asio::this_coro::reset_cancellation_state();
    co_await asio::this_coro::throw_if_cancelled(true);
    // Unlike `use_awaitable`, `deferred` allocates no coroutine frame.
    co_await asio::async_initiate<const asio::deferred_t&, void()>(park_coroutine, asio::deferred);
  }
}

void handler_runner::record_exception(bool is_from_producer) {
  if (!exchange_.is_outcome_pending()) return;
  if (is_from_producer) return exchange_.set_producer_failure();
  exchange_.set_response(exchange_.make_exception_response());
}

void handler_runner::finish_handler() {
  const bool has_suspended = state_ == handler_state::suspended;
  set_state(handler_state::returned);
  exchange_.on_handler_returned();
  if (exchange_.is_outcome_pending()) exchange_.classify_response();
  // Otherwise the session is still on the call stack, and finds the response when `start` returns.
  if (has_suspended) exchange_.on_suspended_handler_returned();
}

// `run_coroutine` catches every exception of a handler, so `has_failed` means that an allocation failed.
void handler_runner::end_coroutine(bool has_failed) noexcept {
  if (has_failed) [[unlikely]] {
    if (is_handling()) {
      set_state(handler_state::returned);
      exchange_.on_handler_returned();
    }
    exchange_.abort_out_of_memory();
  }
  return_to_idle();
  exchange_.recycle_if_unused();
}

void handler_runner::return_to_idle() noexcept {
  set_state(handler_state::idle);
  exchange_.on_runner_idle();
}

}  // namespace lastcall
