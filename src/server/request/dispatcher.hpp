#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <string_view>
#include <vector>

#include <boost/intrusive/list.hpp>

#include "io/close_scheduler.hpp"
#include "io/event_loop.hpp"
#include "io/object_pool.hpp"
#include "server/request/admission_policy.hpp"
#include "server/request/exchange.hpp"
#include "server/request/request_statistics.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// Owns the exchanges of one event loop, and applies the drain policies of their routes during a stop. Use it only on
/// that loop, unless a member states otherwise.
class alignas(cache_line_size) dispatcher {
 public:
  /// From last call on, `on_empty` is called whenever the last open request ends.
  dispatcher(const server_context& server, event_loop& loop, std::function<void()> on_empty);
  dispatcher(const dispatcher&) = delete;
  dispatcher& operator=(const dispatcher&) = delete;
  ~dispatcher();

  /// Returns an exchange for a new request on `host`. The caller must call `exchange::close`. `observer` may be null.
  [[nodiscard]] exchange& open_exchange(session_host& host, exchange_observer* observer = nullptr) {
    assert(loop_.is_current_or_stopped());
    exchange& opened = *pool_.acquire(*this).release();
    open_exchanges_.push_back(opened);
    opened.open(host, observer);
    return opened;
  }
  /// Returns `ended` to the pool if `can_reuse` is true and the pool has capacity, and otherwise destroys it.
  void recycle_exchange(exchange& ended, bool can_reuse) noexcept;
  [[nodiscard]] bool empty() const noexcept {
    return open_exchanges_.empty() && closing_exchanges_.empty() && unvisited_exchanges_.empty();
  }

  /// Cancels the requests of `drain::cancel` routes, starts the drain budgets, and begins to close subscriptions and
  /// WebSockets.
  void begin_last_call();
  /// Begins to close the subscriptions and WebSockets, spread over the close window. Later calls do nothing.
  void schedule_graceful_closes();
  /// Closes the remaining subscriptions and WebSockets, and cancels every running handler and body filter.
  void cut_requests();

  /// Logs a request that exceeds a size limit, at most once a second.
  void log_limit_exceeded(const http::protocol_error& failure);
  /// Logs the current exception, which user code threw for an error response of `incoming`, at most once a second.
  void log_hook_failure(std::string_view message, const exchange& incoming);
  /// Returns the pool for the large steps of this loop's body filters. Its one thread starts on demand.
  [[nodiscard]] thread_pool& get_filter_pool() noexcept { return filter_pool_; }
  /// Returns this loop's cache of files, which the first call creates.
  [[nodiscard]] file_cache& get_file_cache();
  /// Returns the number from which the next request derives its id.
  [[nodiscard]] std::uint64_t take_serial() noexcept { return next_serial_++; }
  [[nodiscard]] admission_policy& get_admission_policy() noexcept { return admission_; }
  [[nodiscard]] request_statistics& get_statistics() noexcept { return statistics_; }
  [[nodiscard]] std::size_t get_orphan_count() const noexcept { return admission_.get_orphan_count(); }

  // These are safe on any thread, even while the loop is blocked.
  [[nodiscard]] work_summary get_summary() const { return statistics_.get_summary(); }
  void add_traffic_to(std::vector<route_traffic>& totals) const { statistics_.add_traffic_to(totals); }
  [[nodiscard]] const server_context& get_server() const noexcept { return server_; }
  [[nodiscard]] event_loop& get_loop() const noexcept { return loop_; }
  [[nodiscard]] bool is_on_loop_thread() const noexcept { return loop_.is_current(); }

 private:
  using exchange_list = boost::intrusive::list<exchange, boost::intrusive::constant_time_size<false>>;

  void cancel_matching(cancel_reason reason, const std::function<bool(const exchange&)>& predicate);
  void start_drain_budget(duration budget);
  void close_next_exchanges(std::size_t count);
  void schedule_pool_trim() noexcept;

  /// The pool exceeds its base capacity only until `pool_trim_timer_` expires.
  static constexpr std::size_t max_pooled_exchanges = 4096;

  const server_context& server_;
  event_loop& loop_;
  std::function<void()> on_empty_;
  admission_policy admission_;
  request_statistics statistics_;
  exchange_list open_exchanges_;
  exchange_list closing_exchanges_;    ///< Long-lived requests that wait for their scheduled close.
  exchange_list unvisited_exchanges_;  ///< It is empty except during `cancel_matching`.
  object_pool<exchange> pool_{max_pooled_exchanges};
  timer pool_trim_timer_;
  close_scheduler close_scheduler_;
  std::list<timer> budget_timers_;
  thread_pool filter_pool_{1, thread_pool::unbounded};
  std::unique_ptr<file_cache> file_cache_;
  time_point next_limit_warning_;
  time_point next_hook_warning_;
  std::uint64_t next_serial_;  ///< It starts at a random value, so that loops and processes produce distinct ids.
  bool is_draining_ = false;
  bool is_closing_streams_ = false;
};

}  // namespace lastcall
