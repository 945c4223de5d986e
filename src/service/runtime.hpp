#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/os/log_writer.hpp>
#include <lastcall/service/service.hpp>

#include "os/systemd/service_manager.hpp"
#include "server/server.hpp"
#include "service/admin/supervisor_status.hpp"
#include "service/admin/user_metrics.hpp"
#include "service/certificate_watcher.hpp"
#include "service/hosted_service.hpp"
#include "service/tasks/blocked_loop_monitor.hpp"
#include "service/tasks/executors.hpp"
#include "service/tasks/task_set.hpp"

namespace lastcall::detail {

/// Owns the components of a service, which are declared in dependency order. It is allocated separately from `service`
/// so that all of it can be leaked when work is stuck.
class service_runtime {
 public:
  service_runtime(std::string name, setting_source source, settings fields);

  /// Call it before `launch`.
  void set_hosting_options(hosting_options options);
  /// Takes sockets from the service manager or supervisor that the environment names, and sends it notifications from
  /// now on. Call it before `launch`.
  void connect_to_manager();
  /// Returns the errors in the settings and in what was added to the service. Do not `launch` if there are any.
  [[nodiscard]] std::vector<std::string> get_startup_errors();
  /// Stores the output of `lastcall status --json` for the admin pages. Thread-safe.
  void set_supervisor_status(std::string_view document) { supervisor_status_.set_document(document); }
  /// Binds the ports, and starts the event loops and the lifecycle. A failure begins a stop whose report describes it.
  /// Throws `std::logic_error` on a second call.
  void launch();
  /// Begins to accept on the sockets that another process also holds. Call it after a successful `launch`.
  void accept_on_shared_sockets();
  /// Implements `service::wait`.
  report wait_for_stop();
  /// Stops the service and its threads. Returns false if work is stuck, in which case this object must be leaked.
  [[nodiscard]] bool shut_down();

  [[nodiscard]] bool is_launched() const noexcept { return is_launched_; }
  [[nodiscard]] const std::string& get_name() const noexcept { return name_; }
  [[nodiscard]] const settings& get_settings() const noexcept { return settings_; }
  [[nodiscard]] std::uint16_t get_port() const noexcept { return port_; }
  [[nodiscard]] std::uint16_t get_admin_port() const noexcept { return admin_port_; }
  [[nodiscard]] setting_source& get_setting_source() noexcept { return source_; }
  [[nodiscard]] os::log_writer& get_log_writer() noexcept { return *log_writer_; }
  [[nodiscard]] executors& get_executors() noexcept { return executors_; }
  [[nodiscard]] lifecycle& get_lifecycle() noexcept { return lifecycle_; }
  [[nodiscard]] task_set& get_tasks() noexcept { return tasks_; }
  /// Returns the budget of MAX_BUFFERED_BYTES. Call it after a successful `launch`.
  [[nodiscard]] const std::shared_ptr<memory_budget>& get_buffer_memory() const noexcept {
    return main_server_->get_buffer_memory();
  }
  /// Call it after a successful `launch`.
  [[nodiscard]] server& get_main_server() noexcept { return *main_server_; }
  [[nodiscard]] user_metrics& get_metrics() noexcept { return metrics_; }
  [[nodiscard]] route_table& get_route_table() noexcept { return routes_; }

 private:
  [[nodiscard]] bool owns_current_thread() const noexcept;
  void create_servers();
  void handle_phase(phase entered);
  void handle_uncaught_exception(const std::exception_ptr& error) noexcept;

  /// Adjusts the shared sockets for a stop, and sends `STOPPING=1` to the service manager.
  void begin_managed_stop(bool has_supervisor);
  /// Calls `try_action` while the health checks pass, until it returns true or a stop begins.
  void run_when_healthy(std::function<bool()> try_action);

  std::string name_;
  setting_source source_;
  settings settings_;
  std::unique_ptr<os::log_writer> log_writer_;
  os::service_manager manager_;
  hosting_options hosting_;
  executors executors_;
  lifecycle lifecycle_;
  task_set tasks_;
  blocked_loop_monitor blocked_loops_;
  supervisor_status supervisor_status_;
  user_metrics metrics_;
  route_table routes_;
  route_table admin_routes_;
  std::optional<certificate_watcher> certificates_;
  std::optional<server> main_server_;
  std::optional<server> admin_server_;
  std::atomic<std::uint16_t> port_{0};
  std::atomic<std::uint16_t> admin_port_{0};
  bool is_launched_ = false;
};

}  // namespace lastcall::detail
