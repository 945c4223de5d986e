#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <lastcall/core/scheduler.hpp>

#include "os/net/port_reservation.hpp"
#include "proxy/app/app_monitor.hpp"
#include "proxy/app/app_processes.hpp"
#include "proxy/app/app_state.hpp"
#include "proxy/app/probe_worker.hpp"
#include "proxy/app/route_set.hpp"
#include "proxy/frontend.hpp"
#include "supervisor/launcher.hpp"
#include "supervisor/launcher_settings.hpp"
#include "supervisor/state_machine.hpp"

namespace lastcall::proxy {

/// Runs any HTTP server behind a `frontend`. Each instance listens on its own loopback port, and receives its stop
/// signal only after its last request. This process must be a subreaper. Halt the scheduler before destroying this.
/// proxy_launcher.cpp starts the instances and routes to them, and proxy_launcher_stop.cpp ends them.
class proxy_launcher final : public cli::launcher {
 public:
  using instance_id = cli::instance_id;

  proxy_launcher(const cli::launcher_settings& options, const settings& service_options,
                 const proxy_settings& proxy_options, const probe_settings& probe_options, listeners sockets,
                 os::children& processes, scheduler& task_scheduler, const log_sink& log);

  void launch_instance(const cli::launch_request& request, cli::generation_events& events) override;
  void promote(instance_id id) override;
  bool enter_standby(instance_id id) override;
  void set_canary_percent(double percent) override;
  void set_responsive(instance_id id, bool is_responsive) override;
  bool set_watched(instance_id id, bool is_watched) override;
  [[nodiscard]] cli::instance_statistics get_statistics(instance_id id) const override;
  void keep_streams(instance_id id, duration timeout) override { apps_.at(id).stream_timeout = timeout; }
  void publish_status(const std::string& json) override { frontend_.publish_status(json); }
  void request_stop(instance_id id, cli::stop_kind kind, time_point deadline) override;
  void kill(instance_id id) override;
  void close(bool is_serving) override;
  std::size_t drop_waiting_clients() override { return held_count_; }

  /// Blocks until the drain that `close` began has ended, and returns its report.
  report wait() { return frontend_.wait_for_report(); }

 private:
  /// One worker of the app.
  struct app {
    cli::generation generation_number = 0;
    std::size_t worker_index = 0;
    pid_t group = 0;
    os::port_reservation port;
    cli::state_machine<app_transitions> state;
    std::shared_ptr<backend> target;
    bool has_requests = false;  ///< The proxy has not released `target` yet.
    std::shared_ptr<app_monitor> monitor;
    std::vector<pid_t> servers;  ///< The processes that listened on `port` when the app became ready.
    std::optional<stop_signal_sender> signal_sender;
    duration stream_timeout{};  ///< How long its streams stay open after its retirement has begun.
    time_point cut_at = never;
    int suspended_tick_count = 0;
    /// The first unsuccessful exit status among the app's processes. It is nullopt while the group leader runs.
    std::optional<os::exit_status> status;
    bool is_crashed = false;         ///< The server exited unexpectedly, so the rest of the group is being killed.
    std::uint64_t killed_count = 0;  ///< It is 1 if the app was killed after it had served, and otherwise 0.
  };

  /// Calls `action` at `due`, unless instance `id` has exited by then. It is thread-safe.
  void schedule_call(instance_id id, time_point due, void (proxy_launcher::*action)(instance_id, app&));
  std::shared_ptr<app_monitor> start_monitor(instance_id id, const app& instance,
                                             const std::shared_ptr<probe_worker>& worker);
  void handle_ready(instance_id id);
  /// Stops the supervisor, because an app that no client can reach must not appear to be running.
  void handle_frontend_failure();
  void handle_readiness(instance_id id, const std::string& error);
  /// Makes the changes to `routes_` take effect after the current action, so that all workers switch at once.
  void schedule_route_update();
  /// Passes the changes to `routes_`, if there are any, to the frontend now.
  void update_routes();
  void remove_route(instance_id id);
  /// Returns how much of `time_left` until its deadline is reserved for the app's own signal handler.
  [[nodiscard]] duration get_signal_reserve(duration time_left, cli::stop_kind kind) const;

  void handle_tick(instance_id id, app& instance);
  void handle_switched(instance_id id, app& instance);
  void handle_released(instance_id id, app& instance);
  void close_streams(instance_id id, app& instance);
  void handle_retire_timeout(instance_id id, app& instance);
  void handle_drain_timeout(instance_id id, app& instance);
  void send_stop_signal(instance_id id, app& instance);
  void poll_signal_sender(instance_id id, app& instance);
  void handle_process_exit(instance_id id, os::exit_status status);
  void handle_group_empty(instance_id id);
  void report_exit(instance_id id);
  void log_message(log_level level, std::string message, const app& instance, log_fields fields = {}) const;

  const cli::launcher_settings& options_;
  const probe_settings& probe_options_;
  duration cleanup_timeout_;
  const proxy_settings& proxy_options_;
  os::children& processes_;
  scheduler& scheduler_;
  log_sink log_;
  /// It is null until the first launch. Every launch passes the same object.
  cli::generation_events* events_ = nullptr;
  std::map<instance_id, app> apps_;
  route_set routes_;
  /// It is set while the frontend has not been given the latest `routes_`, and lists the instances that have left them.
  std::optional<std::vector<instance_id>> unpublished_removals_;
  std::size_t held_count_ = 0;
  bool is_closed_ = false;
  bool has_frontend_failed_ = false;
  /// It is declared last, because its threads post to this launcher until it is destroyed.
  frontend frontend_;
};

}  // namespace lastcall::proxy
