// The part of `proxy_launcher` that starts instances and routes requests to them.

#include "proxy/app/proxy_launcher.hpp"

#include <algorithm>
#include <format>
#include <utility>

#include "os/process/placeholders.hpp"
#include "proxy/app/startup_diagnosis.hpp"

namespace lastcall::proxy {
namespace {

constexpr duration app_tick_interval = std::chrono::seconds{1};
/// A retiring app that stays suspended for this many ticks is reported as frozen, and loses its retire timeout.
constexpr int max_suspended_ticks = 2;

os::command build_app_command(const cli::launch_request& request, const os::address& endpoint) {
  cli::program_settings program = request.program;
  program.variables["LASTCALL_WORKER"] = std::to_string(request.worker_index);
  program.arguments = os::expand_placeholders(program.arguments, endpoint);
  program.variables["HOST"] = endpoint.host();
  program.variables["PORT"] = std::to_string(endpoint.port());
  return cli::build_command(program);
}

}  // namespace

proxy_launcher::proxy_launcher(const cli::launcher_settings& options, const settings& service_options,
                               const proxy_settings& proxy_options, const probe_settings& probe_options,
                               listeners sockets, os::children& processes, scheduler& task_scheduler,
                               const log_sink& log)
    : options_{options},
      probe_options_{probe_options},
      cleanup_timeout_{service_options.cleanup.value()},
      proxy_options_{proxy_options},
      processes_{processes},
      scheduler_{task_scheduler},
      log_{log},
      frontend_{service_options, proxy_options_, std::move(sockets), log,
                [this] { scheduler_.post([this] { handle_frontend_failure(); }); }} {}

void proxy_launcher::handle_frontend_failure() {
  has_frontend_failed_ = true;
  if (events_ != nullptr) events_->on_launcher_failed();
}

void proxy_launcher::schedule_call(instance_id id, time_point due, void (proxy_launcher::*action)(instance_id, app&)) {
  scheduler_.call_at(due, [this, id, action] {
    if (apps_.contains(id)) (this->*action)(id, apps_.at(id));
  });
}

void proxy_launcher::launch_instance(const cli::launch_request& request, cli::generation_events& events) {
  const instance_id id = request.id;
  events_ = &events;
  // A failure before the first launch had no listener. A launcher must not call back from inside this call.
  if (has_frontend_failed_) scheduler_.post([this] { handle_frontend_failure(); });
  app instance{.generation_number = request.generation_number, .worker_index = request.worker_index};
  const os::address endpoint = instance.port.get_address();
  instance.target = std::make_shared<backend>(request.generation_number, endpoint, request.worker_index);
  const auto worker = std::make_shared<probe_worker>(scheduler_);
  instance.group = processes_.start_group(
      build_app_command(request, endpoint), [this, id](os::exit_status status) { handle_process_exit(id, status); },
      [this, id] { handle_group_empty(id); });
  log_message(log_level::info, "started", instance, {{"port", endpoint.port()}});
  instance.monitor = start_monitor(id, instance, worker);
  apps_.emplace(id, std::move(instance));
  schedule_call(id, scheduler_.now() + app_tick_interval, &proxy_launcher::handle_tick);
}

std::shared_ptr<app_monitor> proxy_launcher::start_monitor(instance_id id, const app& instance,
                                                           const std::shared_ptr<probe_worker>& worker) {
  const os::address endpoint = instance.port.get_address();
  const auto diagnosis = std::make_shared<startup_diagnosis>(
      instance.group, endpoint, scheduler_.now(),
      [this, id](log_record record) { log_message(record.level, std::move(record.message), apps_.at(id)); });
  app_monitor_callbacks callbacks{
      .send_probe =
          [worker, endpoint, headers = probe_options_.headers](std::string path, probe_callback on_result) {
            worker->send_probe(
                {.address = endpoint, .authority = endpoint.to_text(), .path = std::move(path), .headers = headers},
                std::move(on_result));
          },
      .on_ready = [this, id] { handle_ready(id); },
      .on_not_ready =
          [this, id, diagnosis](const std::string& reason, probe_outcome outcome) {
            auto result = diagnosis->diagnose_failure(reason, outcome, scheduler_.now());
            if (result.is_fatal) return events_->on_start_failed(id, "is unreachable: " + result.reason);
            events_->on_not_ready(id, std::move(result.reason));
          },
      .on_readiness = [this, id](const std::string& error) { handle_readiness(id, error); },
      .on_heartbeat = [this, id] { events_->on_heartbeat(id); },
      .on_watch_report = [this, id](const std::string& error) { events_->on_readiness(id, error); }};
  auto monitor = std::make_shared<app_monitor>(probe_options_, options_.policy.hang_timeout, instance.target,
                                               scheduler_, std::move(callbacks));
  monitor->start();
  return monitor;
}

void proxy_launcher::handle_ready(instance_id id) {
  processes_.reap();  // The response may have come from a daemon that has left the group.
  if (!apps_.contains(id)) return;
  events_->on_heartbeat(id);
  events_->on_ready(id);
}

void proxy_launcher::handle_readiness(instance_id id, const std::string& error) {
  route_set::entry* route = routes_.find(id);
  if (route != nullptr && std::exchange(route->readiness_error, error) != error) schedule_route_update();
}

void proxy_launcher::promote(instance_id id) {
  schedule_route_update();
  if (route_set::entry* route = routes_.find(id)) route->role = route_role::serving;
  app& instance = apps_.at(id);
  if (!instance.state.move_to(app_state::serving) || instance.is_crashed) return;

  instance.has_requests = true;
  // The token owns nothing. It has a value only so that it can be distinguished from an expired one.
  const std::shared_ptr<void> usage_token{instance.target.get(), [this, id](void*) {
                                            schedule_call(id, time_point::min(), &proxy_launcher::handle_released);
                                          }};
  routes_.add(id, {.target = instance.target, .usage_token = usage_token});
  const std::uint16_t port = instance.port.get_address().port();
  instance.servers = find_servers(os::list_group_with_descendants(instance.group), port);
  instance.target->watch_processes(instance.servers);
  if (os::is_bound_to_wildcard(port)) {
    log_message(log_level::warning,
                "the app listens on every address, so clients can bypass the proxy: make it read HOST, or pass {host}",
                instance, {{"port", port}});
  }
}

bool proxy_launcher::enter_standby(instance_id id) {
  if (route_set::entry* route = routes_.find(id)) route->role = route_role::standby;
  schedule_route_update();
  return true;
}

void proxy_launcher::set_canary_percent(double percent) {
  routes_.set_canary_percent(percent);
  schedule_route_update();
}

void proxy_launcher::set_responsive(instance_id id, bool is_responsive) {
  if (route_set::entry* route = routes_.find(id)) route->is_responsive = is_responsive;
  schedule_route_update();
}

bool proxy_launcher::set_watched(instance_id id, bool is_watched) {
  if (const auto& monitor = apps_.at(id).monitor) monitor->set_watched(is_watched);
  return true;
}

cli::instance_statistics proxy_launcher::get_statistics(instance_id id) const {
  const app& instance = apps_.at(id);
  const std::uint64_t error_count = instance.target->get_error_count();
  return {.pid = instance.group,
          .port = instance.port.get_address().port(),
          .response_count = instance.target->get_completed_count(),
          .error_count = error_count,
          .active_count = instance.target->get_active_count()};
}

void proxy_launcher::schedule_route_update() {
  if (unpublished_removals_) return;
  unpublished_removals_.emplace();
  scheduler_.post([this] { update_routes(); });
}

void proxy_launcher::remove_route(instance_id id) {
  if (!routes_.remove(id)) return;
  schedule_route_update();
  unpublished_removals_->push_back(id);
}

void proxy_launcher::update_routes() {
  auto removals = std::exchange(unpublished_removals_, std::nullopt);
  if (!removals) return;
  frontend_.set_routes(routes_.publish_table(), [this, removed_ids = std::move(*removals)] {
    for (const instance_id id : removed_ids) schedule_call(id, time_point::min(), &proxy_launcher::handle_switched);
  });
  if (routes_.has_serving_worker()) {
    frontend_.set_readiness_error(routes_.get_readiness_error());
  } else if (is_closed_) {
    frontend_.stop_holding();
  }
}

void proxy_launcher::handle_switched(instance_id id, app& /*instance*/) {
  events_->on_accepting_stopped(id);
}

void proxy_launcher::handle_tick(instance_id id, app& instance) {
  schedule_call(id, scheduler_.now() + app_tick_interval, &proxy_launcher::handle_tick);
  instance.target->watch_processes(instance.servers);
  const bool is_suspended = routes_.find(id) == nullptr && std::ranges::any_of(instance.servers, is_process_suspended);
  instance.suspended_tick_count = is_suspended ? instance.suspended_tick_count + 1 : 0;
  const bool has_leader = !instance.status;
  if (instance.suspended_tick_count >= max_suspended_ticks) events_->on_frozen(id);
  if (!has_leader) processes_.reap();
}

void proxy_launcher::log_message(log_level level, std::string message, const app& instance, log_fields fields) const {
  log_fields identity{{"generation", instance.generation_number}, {"pid", instance.group}};
  if (options_.policy.worker_count > 1) identity.emplace_back("worker", instance.worker_index);
  identity.append_range(std::move(fields));
  log_({.level = level, .message = std::move(message), .fields = std::move(identity)});
}

}  // namespace lastcall::proxy
