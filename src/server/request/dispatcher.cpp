#include "server/request/dispatcher.hpp"

#include <chrono>
#include <exception>
#include <format>
#include <limits>
#include <memory>
#include <new>
#include <random>
#include <utility>

#include "server/file/file_cache.hpp"
#include "server/limits/allocation_failure.hpp"

namespace lastcall {
namespace {

std::uint64_t generate_first_serial() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>{}(source);
}

/// Calls `action` for one request, so that an allocation failure in it does not interrupt the drain of the others.
void run_for_request(const server_context& server, auto action) {
  try {
    action();
  } catch (const std::bad_alloc&) {
    record_allocation_failure(server);
  }
}

}  // namespace

dispatcher::dispatcher(const server_context& server, event_loop& loop, std::function<void()> on_empty)
    : server_{server},
      loop_{loop},
      on_empty_{std::move(on_empty)},
      admission_{server},
      statistics_{server},
      next_serial_{generate_first_serial()} {}

dispatcher::~dispatcher() {
  open_exchanges_.splice(open_exchanges_.end(), closing_exchanges_);
  open_exchanges_.clear_and_dispose(std::default_delete<exchange>{});
}

file_cache& dispatcher::get_file_cache() {
  if (!file_cache_) file_cache_ = std::make_unique<file_cache>(server_, loop_);
  return *file_cache_;
}

void dispatcher::recycle_exchange(exchange& ended, bool can_reuse) noexcept {
  assert(loop_.is_current_or_stopped());
  ended.unlink();
  if (can_reuse && pool_.is_base_capacity_full()) [[unlikely]] {
    can_reuse = !server_.buffer_memory->is_constrained();
    schedule_pool_trim();
  }
  if (std::unique_ptr<exchange> owned{&ended}; can_reuse) pool_.release(std::move(owned));
  if (is_draining_ && empty()) on_empty_();
}

// Thousands of suspended handlers can end together, and each exchange that is not reused must spawn a new coroutine.
[[gnu::noinline]] void dispatcher::schedule_pool_trim() noexcept {
  constexpr std::chrono::seconds trim_delay{1};
  if (pool_trim_timer_.is_set()) return;
  pool_trim_timer_.set(loop_.get_io_context(), clock::now() + trim_delay, [this] {
    pool_trim_timer_.clear();
    pool_.trim();
  });
}

// A cancellation can end any request and open new ones, which would invalidate an iterator. So each exchange is moved
// back from `unvisited_exchanges_` just before it is visited.
void dispatcher::cancel_matching(cancel_reason reason, const std::function<bool(const exchange&)>& predicate) {
  assert(loop_.is_current_or_stopped() && unvisited_exchanges_.empty());
  for (exchange_list* list : {&open_exchanges_, &closing_exchanges_}) {
    unvisited_exchanges_.swap(*list);
    while (!unvisited_exchanges_.empty()) {
      exchange& newest = unvisited_exchanges_.back();
      unvisited_exchanges_.pop_back();
      list->push_front(newest);
      if (predicate(newest)) run_for_request(server_, [&] { newest.cancel(reason); });
    }
  }
}

void dispatcher::begin_last_call() {
  is_draining_ = true;
  cancel_matching(cancel_reason::last_call, [](const exchange& candidate) {
    return candidate.get_route() != nullptr && candidate.get_route()->is_cancelled_at_last_call();
  });
  if (!server_.keeps_streams()) schedule_graceful_closes();
  for (const duration budget : server_.routes.get_drain_budgets()) start_drain_budget(budget);
}

void dispatcher::start_drain_budget(duration budget) {
  const time_point deadline = add_saturating(server_.lifecycle.get_phase_start_time(phase::last_call), budget);
  budget_timers_.emplace_back().set(loop_.get_io_context(), deadline, [this, budget] {
    cancel_matching(cancel_reason::budget, [this, budget](const exchange& candidate) {
      const route* const target = candidate.get_route();
      if (target == nullptr || (target->is_long_lived() && server_.keeps_streams())) return false;
      return target->settings.drain_budget <= budget;
    });
  });
}

void dispatcher::schedule_graceful_closes() {
  if (std::exchange(is_closing_streams_, true)) return;
  std::size_t count = 0;
  for (auto iterator = open_exchanges_.begin(); iterator != open_exchanges_.end();) {
    const auto candidate = iterator++;
    if (!candidate->is_handling() || !candidate->get_route()->is_long_lived()) continue;
    closing_exchanges_.splice(closing_exchanges_.end(), open_exchanges_, candidate);
    ++count;
  }
  const duration window =
      get_close_window(server_.limits.close_window, server_.lifecycle.get_stop_plan().cut_at - clock::now());
  close_scheduler_.start(loop_.get_io_context(), count, window,
                         [this](std::size_t due_count) { close_next_exchanges(due_count); });
}

void dispatcher::close_next_exchanges(std::size_t count) {
  for (; count > 0 && !closing_exchanges_.empty(); --count) {
    open_exchanges_.splice(open_exchanges_.end(), closing_exchanges_, closing_exchanges_.begin());
    run_for_request(server_, [this] { open_exchanges_.back().close_gracefully(); });
  }
}

void dispatcher::cut_requests() {
  close_next_exchanges(std::numeric_limits<std::size_t>::max());
  cancel_matching(cancel_reason::cut,
                  [](const exchange& candidate) { return candidate.is_handling() || candidate.is_filtering(); });
}

void dispatcher::log_limit_exceeded(const http::protocol_error& failure) {
  if (clock::now() < next_limit_warning_) return;
  next_limit_warning_ = clock::now() + std::chrono::seconds{1};
  server_.lifecycle.log(
      {.level = log_level::warning,
       .message = std::format("rejected a request: {}; raise {}, or set it to off", failure.reason, failure.setting),
       .fields = {{"status", failure.status}, {"setting", std::string{failure.setting}}}});
}

void dispatcher::log_hook_failure(std::string_view message, const exchange& incoming) {
  if (clock::now() < next_hook_warning_) return;
  next_hook_warning_ = clock::now() + std::chrono::seconds{1};
  log_fields fields = describe_exception(std::current_exception());
  if (incoming.get_route() != nullptr) fields.emplace_back("route", incoming.get_route()->name);
  fields.emplace_back("id", incoming.id());
  server_.lifecycle.log({.level = log_level::error, .message = std::string{message}, .fields = std::move(fields)});
}

}  // namespace lastcall
