#include "proxy/frontend.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include <lastcall/middleware/compress.hpp>

#include "io/close_scheduler.hpp"
#include "os/limits/capacity.hpp"
#include "os/limits/descriptor_budget.hpp"
#include "os/signals/stop_signal_protocol.hpp"
#include "proxy/gateway/gateway.hpp"
#include "service/hosted_service.hpp"

namespace lastcall::proxy {
namespace {

constexpr const char* app_check_name = "app";

}  // namespace

frontend::frontend(const settings& options, const proxy_settings& proxy_options, listeners sockets, const log_sink& log,
                   std::function<void()> on_failure)
    : log_{log},
      on_failure_{std::move(on_failure)},
      close_window_{options.limits.close_window},
      drain_time_{options.grace.value() - options.cleanup.value()} {
  os::raise_descriptor_limit();
  const std::size_t loop_count = options.threads.value();
  // Each event loop will open two epoll sets, an eventfd and a timerfd. The acceptor and the admin port may add loops.
  const std::size_t loop_descriptor_count = (4 * (loop_count + 2)) + (splice_pipe::descriptor_count * loop_count);
  const std::size_t spare_count = os::count_spare_descriptors();
  const descriptor_plan descriptors =
      plan_descriptors(spare_count - std::min(spare_count, loop_descriptor_count), options.limits.max_connections,
                       loop_count, proxy_options.buffer_requests);
  gateway_ = std::make_shared<gateway>(
      options, proxy_options, log, [this](const work_item& item) { record_cut(item); }, descriptors);

  settings service_options = options;
  service_options.log = log;
  service_options.block_warning.reset();  // The proxy runs no handler of a user.
  service_options.limits.max_connections = descriptors.max_connections;
  // `set_readiness_error` logs "ready" when the first app is ready, so the service must not log it earlier.
  service_ = std::make_unique<hosted_service>(
      "proxy", std::move(service_options),
      hosting_options{.sockets = std::move(sockets), .is_proxy = true, .logs_ready = false});
  if (proxy_options.compress) service_->use(compress());
  add_routes();
  add_lifecycle_steps();
  service_->start_accepting();
  // A failed start has thrown instead, because `on_failure_` must not refer to an owner that is being unwound.
  is_stop_unexpected_ = true;
  if (service_->get_lifecycle().get_phase() >= phase::lame_duck) on_failure_();
}

frontend::~frontend() {
  request_stop(false);
}

void frontend::add_routes() {
  const auto handler = [target = gateway_](request& downstream) { return target->forward_request(downstream); };
  // A GET seldom has a body, so its route avoids the cost of an upload pipe.
  service_->get("/{path...}", handler);
  service_->route("*", "/{path...}", detail::handler{.coroutine = handler, .kind = detail::route_kind::upload});
}

void frontend::add_lifecycle_steps() {
  lifecycle& service_lifecycle = service_->get_lifecycle();
  service_lifecycle.add_manual_check(app_check_name);

  service_lifecycle.on_phase([this, &service_lifecycle](phase entered) {
    if (entered == phase::lame_duck) {
      gateway_->begin_stop();
      if (is_stop_unexpected_) on_failure_();
    } else if (entered == phase::last_call) {
      const close_schedule schedule = plan_stream_closes(service_lifecycle.get_stop_plan().cut_at - clock::now());
      post_to_routers([schedule](upstream_router& router) { router.close_streams(schedule); });
    }
  });

  const auto close_pools = [this](const context&, completion done) {
    post_to_routers([](upstream_router& router) { router.set_routes({}, {}); },
                    [shared_done = std::make_shared<completion>(std::move(done))] { (*shared_done)(nullptr); });
  };
  service_lifecycle.add_resource(
      "connections to the app", [](const context&, completion done) { done(nullptr); }, close_pools);
}

close_schedule frontend::plan_stream_closes(duration drain_time) const {
  // The time after the reply deadline is reserved for the WebSocket close handshakes.
  constexpr std::chrono::milliseconds min_handshake_time{1500};
  const duration reply_time = std::max(drain_time - std::max<duration>(drain_time / 4, min_handshake_time), duration{});
  return {.window = get_close_window(close_window_, drain_time), .deadline = add_saturating(clock::now(), reply_time)};
}

void frontend::post_to_routers(const std::function<void(upstream_router&)>& action, std::function<void()> on_done) {
  const std::shared_ptr<void> barrier{nullptr, [callback = std::move(on_done)](void*) {
                                        if (callback) callback();
                                      }};
  for (event_loop* loop : service_->get_event_loops()) {
    loop->post([action, loop, barrier, target = gateway_] { action(target->get_router(*loop)); });
  }
}

void frontend::set_routes(const routing_table& table, std::function<void()> on_switched) {
  const close_schedule schedule = plan_stream_closes(drain_time_);
  post_to_routers([table, schedule](upstream_router& router) { router.set_routes(table, schedule); },
                  std::move(on_switched));
}

void frontend::close_streams(const std::shared_ptr<backend>& target) {
  const close_schedule schedule = plan_stream_closes(drain_time_);
  post_to_routers([target, schedule](upstream_router& router) { router.close_retired_streams(*target, schedule); });
}

void frontend::cut_requests(const std::shared_ptr<backend>& target, const std::string& reason,
                            std::function<void()> on_done, cut_scope scope) {
  post_to_routers([target, reason, scope](upstream_router& router) { router.cut_requests(*target, reason, scope); },
                  std::move(on_done));
}

void frontend::record_cut(const work_item& item) {
  const lifecycle& service_lifecycle = service_->get_lifecycle();
  if (service_lifecycle.get_phase() >= phase::lame_duck) {
    service_lifecycle.get_work_tracker()->record_cut(item);
  } else {
    service_lifecycle.get_work_tracker()->count_cut_before_stop(item.count);
  }
}

void frontend::set_readiness_error(const std::string& error) {
  service_->get_lifecycle().set_check_result(app_check_name, error);
  if (!error.empty()) return;
  std::call_once(ready_logged_,
                 [this] { log_({.message = "ready", .fields = {{"after", to_text(clock::now() - started_at_)}}}); });
}

void frontend::publish_status(const std::string& json) {
  service_->set_supervisor_status(json);
}

std::size_t frontend::stop_holding() {
  const std::size_t held_count = gateway_->get_held_count();
  post_to_routers([](upstream_router& router) { router.stop_holding(); });
  return held_count;
}

void frontend::request_stop(bool has_lame_duck) {
  is_stop_unexpected_ = false;
  service_->get_lifecycle().request_stop({.cause = "supervisor", .lame_duck = has_lame_duck});
  gateway_->begin_stop();
}

void frontend::force_stop() {
  service_->get_lifecycle().force_stop("second SIGINT", os::forced_stop_timeout / 2);
}

report frontend::wait_for_report() {
  return service_->wait();
}

}  // namespace lastcall::proxy
