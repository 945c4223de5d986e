#include <boost/asio/deferred.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>

#include <lastcall/io/task.hpp>
#include <lastcall/os/crash.hpp>

#include "io/blocking_handler.hpp"
#include "io/event_loop.hpp"
#include "io/spawn.hpp"

namespace lastcall {
namespace {

/// Awaits the operation that `start` begins, which takes a function that resumes the coroutine with an error or null.
/// Cancelling the coroutine requests a stop on `cancel`.
task<> await_operation(auto start, std::stop_source cancel) {
  return asio::async_initiate<const asio::use_awaitable_t<>&, void(std::exception_ptr)>(
      [](auto resume, auto start_operation, std::stop_source source) {
        std::stop_token token = source.get_token();
        if (auto slot = asio::get_associated_cancellation_slot(resume); slot.is_connected()) {
          slot.assign([stop = std::move(source)](asio::cancellation_type) mutable { stop.request_stop(); });
        }
        start_operation(std::move(resume), std::move(token));
      },
      asio::use_awaitable, std::move(start), std::move(cancel));
}

/// Returns a function that calls `resume` with `error`.
auto bind_error(auto resume, std::exception_ptr error) {
  return [continuation = std::move(resume), result = std::move(error)] mutable { continuation(result); };
}

task<> await_spawned(task<> work, const std::stop_source& cancel) {
  return await_operation(
      [pending_work = std::move(work)](auto resume, std::stop_token token) mutable {
        const asio::any_io_executor executor = asio::get_associated_executor(resume);
        spawn(
            executor, [spawned_work = std::move(pending_work)] mutable { return std::move(spawned_work); },
            std::move(token),
            [executor, handler = std::move(resume)](std::exception_ptr error) mutable {
              asio::post(executor, bind_error(std::move(handler), std::move(error)));
            });
      },
      cancel);
}

/// Awaits `work` on `pool`, or on the service's pool if `pool` is null. `submit` passes the job to the pool.
task<> await_pool_job(thread_pool* pool, auto work, auto submit) {
  event_loop& loop = event_loop::require_current("offload()");
  return await_operation(
      [&loop, &target = pool != nullptr ? *pool : loop.get_blocking_pool(), function = std::move(work),
       try_submit = std::move(submit)](auto resume, const std::stop_token& token) mutable {
        auto job = [run = std::move(function)](const context& job_context) {
          os::prepare_thread_for_crash();
          run(job_context.cancel);
        };
        completion on_complete = [&loop, handler = std::move(resume)](std::exception_ptr error) mutable {
          loop.post(bind_error(std::move(handler), std::move(error)));
        };
        const bool is_accepted =
            try_submit(target, std::move(job), context{.stop = token, .cancel = token}, on_complete);
        if (!is_accepted) on_complete(std::make_exception_ptr(overloaded{}));
      },
      std::stop_source{});
}

/// Wakes `pool` after the current batch of events, once for all of its requests. A thread that was woken for each would
/// often preempt the event loop, at a cost of two context switches.
void schedule_pool_wakeup(thread_pool& pool) {
  static thread_local const thread_pool* scheduled_pool = nullptr;
  if (std::exchange(scheduled_pool, &pool) == &pool) return;
  event_loop::get_current()->post([&pool] {
    scheduled_pool = nullptr;
    pool.wake_thread();
  });
}

}  // namespace

task<> sleep(duration delay) {
  asio::steady_timer timer{co_await asio::this_coro::executor, add_saturating(clock::now(), delay)};
  co_await timer.async_wait(asio::deferred);
}

task<> detail::run_uncancelled(task<> work) {
  return await_spawned(std::move(work), std::stop_source{std::nostopstate});
}

task<> detail::run_until(std::stop_token stop, task<> work) {
  if (stop.stop_requested()) co_return;
  std::stop_source cancel;
  const std::stop_callback<std::function<void()>> stop_forwarder{stop, [&cancel] { cancel.request_stop(); }};
  try {
    co_await await_spawned(std::move(work), cancel);
  } catch (...) {
    if (!stop.stop_requested()) throw;
  }
}

task<> detail::run_within(duration timeout, task<> work) {
  const std::stop_source timeout_source;
  asio::steady_timer timer{co_await asio::this_coro::executor, add_saturating(clock::now(), timeout)};
  timer.async_wait([source = timeout_source](const boost::system::error_code& cancelled) mutable {
    if (!cancelled) source.request_stop();
  });
  const auto result = co_await until(timeout_source.get_token(), std::move(work));
  if (!result) throw timeout_error{"no result within " + to_text(timeout)};
}

task<> detail::run_blocking(thread_pool* pool, std::function<void(const std::stop_token&)> work, bool is_continuation,
                            std::shared_ptr<void> reserved_slot) {
  return await_pool_job(
      pool, std::move(work),
      [is_continuation, reservation = std::move(reserved_slot)](
          thread_pool& target, thread_pool::job job, const context& job_context, completion& on_complete) mutable {
        const auto released_after_submit = std::move(reservation);
        return target.try_run(std::move(job), job_context, on_complete, is_continuation);
      });
}

task<> run_blocking_handler(thread_pool* pool, const std::function<void()>& handler,
                            std::function<bool()> is_abandoned) {
  return await_pool_job(
      pool, [&handler](const std::stop_token&) { handler(); },
      [check = std::move(is_abandoned)](thread_pool& target, thread_pool::job job, const context& job_context,
                                        completion& on_complete) mutable {
        schedule_pool_wakeup(target);
        return target.try_run_request(std::move(job), job_context, on_complete, std::move(check),
                                      thread_pool::wakeup_mode::deferred);
      });
}

}  // namespace lastcall
