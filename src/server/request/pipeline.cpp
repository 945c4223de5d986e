#include "server/request/pipeline.hpp"

#include <functional>
#include <utility>
#include <variant>

#include "core/current_route.hpp"
#include "io/blocking_handler.hpp"
#include "server/request/exchange.hpp"
#include "server/request/producer.hpp"

namespace lastcall {
namespace {

task<response> make_ready_task(response result) {
  co_return result;
}

task<response> call_inner_handler(const detail::handler& inner, exchange& current) {
  response result;
  try {
    if (inner.plain) {
      result = inner.plain(current);
    } else {
      result = co_await inner.coroutine(current);
    }
  } catch (...) {
    result = current.make_exception_response();
  }
  if (current.is_outcome_pending()) current.shape_error(current, result);
  co_return result;
}

detail::handler apply_layer(detail::handler inner, const detail::before_middleware& layer) {
  if (inner.plain) {
    return {.plain = [&layer, call_next = std::move(inner.plain)](request& incoming) {
      if (auto early_response = layer(incoming)) return std::move(*early_response);
      return call_next(incoming);
    }};
  }
  return {.coroutine = [&layer, call_next = std::move(inner.coroutine)](request& incoming) {
    if (auto early_response = layer(incoming)) return make_ready_task(std::move(*early_response));
    return call_next(incoming);
  }};
}

// Once the server has responded in place of the handler, `layer` has seen that response, and must not run again.
detail::handler apply_layer(detail::handler inner, const detail::after_middleware& layer) {
  if (inner.plain) {
    return {.plain = [&layer, next_handler = std::move(inner)](request& incoming) {
      exchange& current = exchange::from_request(incoming);
      response result = current.call_handler(next_handler);
      if (current.is_outcome_pending()) {
        current.shape_error(incoming, result);
        layer(incoming, result);
      }
      return result;
    }};
  }
  return {.coroutine = [&layer, next_handler = std::move(inner)](request& incoming) -> task<response> {
    response result = co_await next{next_handler, incoming}();
    if (exchange::from_request(incoming).is_outcome_pending()) layer(incoming, result);
    co_return result;
  }};
}

detail::handler apply_layer(detail::handler inner, const detail::around_middleware& layer) {
  return {.coroutine = [&layer, next_handler = std::move(inner)](request& incoming) {
    return layer(incoming, next{next_handler, incoming});
  }};
}

/// Returns a function that runs `function` on the event loop, unless the request has been cancelled.
auto add_cancellation_check(auto function) {
  return [call_user_code = std::move(function)](request& incoming) {
    exchange& current = exchange::from_request(incoming);
    current.save_values();
    current.begin_handler_on_loop();
    return call_user_code(incoming);
  };
}

}  // namespace

task<response> next::operator()() const {
  return call_inner_handler(*inner_, exchange::from_request(*request_));
}

detail::handler wrap_user_handler(detail::handler user_handler, thread_pool* pool) {
  if (user_handler.coroutine) return {.coroutine = add_cancellation_check(std::move(user_handler.coroutine))};
  if (!user_handler.blocking) return {.plain = add_cancellation_check(std::move(user_handler.plain))};
  return {.coroutine = [pool, call_handler = std::move(user_handler.plain)](request& incoming) -> task<response> {
    exchange& current = exchange::from_request(incoming);
    current.save_values();
    response result;
    const auto run_on_pool = [&] {
      const route_scope scope{current.get_route()->name};
      current.begin_handler();
      result = call_handler(incoming);
      // Without a reservation, the pool's whole queue would run between a handler and its producer. The service's
      // pool is never reserved, because middleware can need it in the meantime.
      const auto body_producer = result.get_producer();
      if (pool != nullptr && body_producer && body_producer->is_blocking) {
        body_producer->pool_reservation = pool->reserve_slot();
      }
    };
    const auto is_abandoned = [&incoming] { return incoming.client_left() || incoming.cancelled(); };
    const std::function<void()> job = std::cref(run_on_pool);  // A copy of the lambda would be allocated.
    co_await run_blocking_handler(pool, job, is_abandoned);
    co_return result;
  }};
}

detail::handler apply_response_layer(detail::handler inner, const detail::after_middleware& layer) {
  return apply_layer(std::move(inner), layer);
}

detail::handler apply_middleware(detail::handler inner, const detail::middleware& layer) {
  return std::visit([&inner](const auto& function) { return apply_layer(std::move(inner), function); }, layer);
}

}  // namespace lastcall
