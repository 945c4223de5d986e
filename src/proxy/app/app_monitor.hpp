#pragma once

// Decides when to probe a proxied app, and interprets the results. It performs no I/O.

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lastcall/core/scheduler.hpp>

#include "client/probe.hpp"
#include "proxy/upstream/backend.hpp"

namespace lastcall::proxy {

struct probe_settings {
  std::optional<std::string> path;   ///< If it is unset, `/readyz` is probed and any status below 500 is ready.
  std::vector<std::string> headers;  ///< Each element has the form "Name: value".
  std::optional<duration> interval;  ///< If it is unset, the monitor detects whether the app has a readiness route.
};

enum class probe_outcome : std::uint8_t {
  response,
  no_response,
  local_error,  ///< This process lacked a descriptor, a port or memory, which says nothing about the app.
};

struct probe_result {
  probe_outcome outcome = probe_outcome::response;
  http_client::probe_response response;
  std::string error;
};

using probe_callback = std::function<void(const probe_result&)>;

/// The monitor calls each callback as its last action, so a callback may destroy the monitor.
struct app_monitor_callbacks {
  /// Starts one GET of `path`, and later calls `on_result` on the scheduler.
  std::function<void(std::string path, probe_callback on_result)> send_probe;
  /// Called once, when the app first becomes ready.
  std::function<void()> on_ready;
  /// Called for each failed probe before `on_ready`.
  std::function<void(const std::string& reason, probe_outcome outcome)> on_not_ready;
  /// Called for each probe after `on_ready`. `error` is empty if the app is ready.
  std::function<void(const std::string& error)> on_readiness;
  /// Called periodically after `on_ready`, unless the app appears to hang.
  std::function<void()> on_heartbeat;
  /// Called several times a second while the app is watched, unless it appears to hang. `error` is empty if it is
  /// ready.
  std::function<void(const std::string& error)> on_watch_report;
};

/// Monitors one worker of the app. Create it with `std::make_shared`, and use it only on its scheduler. Destroying
/// it stops the probes.
class app_monitor : public std::enable_shared_from_this<app_monitor> {
 public:
  app_monitor(probe_settings options, duration hang_timeout, std::shared_ptr<const backend> target,
              scheduler& task_scheduler, app_monitor_callbacks callbacks);

  void start();
  /// Begins or ends the frequent probes of a rollback window. Call it only after `on_ready`.
  void set_watched(bool is_watched);

 private:
  /// starting -> periodic or on_demand (`become_ready`), and periodic -> on_demand when a probe is rate-limited.
  enum class probe_mode : std::uint8_t {
    starting,   ///< Probes are sent frequently until the app is ready.
    periodic,   ///< One probe is sent per interval.
    on_demand,  ///< The app has no readiness route: at most one probe a minute, and none while it serves requests.
  };

  struct watch_state {
    std::uint64_t response_count = 0;
    std::string error;                 ///< The result of the last probe.
    time_point probe_sent_at = never;  ///< It is `never` unless a probe is in flight.
  };
  using result_handler = void (app_monitor::*)(const probe_result&);

  void schedule_call(duration delay, void (app_monitor::*action)());
  void send_probe(std::string path, result_handler handler);
  void probe_readiness();
  void handle_startup_result(const probe_result& result);
  void handle_comparison_result(const probe_result& result);
  void handle_result(const probe_result& result);
  void become_ready(bool has_readiness_route);
  void handle_tick();
  void handle_watch_tick(const std::shared_ptr<watch_state>& watch);
  void handle_watch_result(watch_state& watch, const probe_result& result);
  void probe_if_suspicious(bool has_new_responses);
  /// Returns an empty string if `result` shows that the app is ready.
  [[nodiscard]] std::string describe_failure(const probe_result& result) const;
  [[nodiscard]] duration get_tick_interval() const;
  [[nodiscard]] std::int64_t count_pending_requests() const;

  const probe_settings options_;
  const duration hang_timeout_;
  const std::shared_ptr<const backend> target_;
  scheduler& scheduler_;
  const app_monitor_callbacks callbacks_;

  probe_mode mode_ = probe_mode::starting;
  time_point started_at_;
  probe_result last_result_;
  bool has_reported_unready_ = false;
  std::optional<time_point> probe_sent_at_;  ///< It is set while a probe is in flight.

  std::uint64_t response_count_ = 0;
  time_point last_response_at_;
  time_point next_probe_allowed_at_ = time_point::min();
  /// The number of requests that had no response when a probe last succeeded, such as long polls and abandoned
  /// requests. Only pending requests beyond this number indicate a stall.
  std::int64_t baseline_pending_count_ = 0;
  time_point stalled_since_ = never;

  std::shared_ptr<watch_state> watch_;  ///< It is null unless the app is watched. Callbacks hold weak references.
  bool is_rate_limited_ = false;        ///< A rate limiter covers the probed path, so probes use up the clients' quota.
};

}  // namespace lastcall::proxy
