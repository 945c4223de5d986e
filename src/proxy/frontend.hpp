#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include <lastcall/core/report.hpp>
#include <lastcall/service/settings.hpp>

#include "proxy/proxy_settings.hpp"
#include "proxy/upstream/backend.hpp"
#include "proxy/upstream/routing_table.hpp"
#include "service/listeners.hpp"

namespace lastcall {
class hosted_service;
}  // namespace lastcall

namespace lastcall::proxy {

class gateway;
class upstream_router;
struct close_schedule;

/// The service on the public port. It responds to the health probes, forwards all other requests to the
/// backends, and drains as any service does. Callbacks that are passed to it may be called on any thread.
class frontend {
 public:
  /// Starts the service on `sockets`, or throws. Its threads inherit the caller's signal mask. After a successful
  /// start, it calls `on_failure` at least once if the service begins to stop before `request_stop` is called.
  frontend(const settings& options, const proxy_settings& proxy_options, listeners sockets, const log_sink& log,
           std::function<void()> on_failure);
  frontend(const frontend&) = delete;
  frontend& operator=(const frontend&) = delete;
  ~frontend();

  /// Sends new requests to the backends of `table`, or holds them if it has none that serves. Each backend that has
  /// left the table is retired: its subscriptions and WebSockets are closed after `stream_drain_timeout`. It calls
  /// `on_switched` once every event loop uses `table`.
  void set_routes(const routing_table& table, std::function<void()> on_switched = nullptr);
  /// Begins to close the subscriptions and WebSockets of the retired `target`, whatever `stream_drain_timeout` is.
  void close_streams(const std::shared_ptr<backend>& target);
  /// Aborts and counts the requests that remain on `target`, and logs `reason` for each. It calls `on_done` when
  /// `target->get_cut_count()` includes them. Retire it first if `target` must receive no further request.
  void cut_requests(const std::shared_ptr<backend>& target, const std::string& reason,
                    std::function<void()> on_done = nullptr, cut_scope scope = cut_scope::all);
  /// Adds `item` to the metric of cut work and, during the stop, to the report. It is thread-safe.
  void record_cut(const work_item& item);
  /// Makes `/readyz` fail with `error`, or pass if `error` is empty, from the moment that this returns. `/readyz` fails
  /// until the first call with an empty `error`, which logs "ready".
  void set_readiness_error(const std::string& error);
  /// Shows `json`, the output of `lastcall status --json`, on the admin pages. It is thread-safe.
  void publish_status(const std::string& json);
  /// Rejects all present and future requests that wait for a backend. Returns how many are waiting now.
  std::size_t stop_holding();

  /// Begins the drain, after a lame-duck period if `has_lame_duck` is set.
  void request_stop(bool has_lame_duck);
  /// Cuts all requests immediately, as a second SIGINT requires.
  void force_stop();
  /// Blocks until the stop has ended, and returns its report.
  report wait_for_report();

 private:
  void add_routes();
  void add_lifecycle_steps();
  /// Returns the schedule for streams that must be closed within `drain_time` from now.
  [[nodiscard]] close_schedule plan_stream_closes(duration drain_time) const;
  /// Runs `action` on each event loop, and then calls `on_done` on the loop that finishes last.
  void post_to_routers(const std::function<void(upstream_router&)>& action, std::function<void()> on_done = nullptr);

  log_sink log_;
  std::function<void()> on_failure_;
  time_point started_at_ = clock::now();
  std::once_flag ready_logged_;
  duration close_window_;
  duration drain_time_;
  /// It is true from the end of the constructor until `request_stop`. A stop that begins in that time is a failure.
  std::atomic<bool> is_stop_unexpected_{false};
  std::shared_ptr<gateway> gateway_;
  std::unique_ptr<hosted_service> service_;
};

}  // namespace lastcall::proxy
