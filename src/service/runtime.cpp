#include "service/runtime.hpp"

#include <unistd.h>

#include <cassert>
#include <format>
#include <stdexcept>

#include "os/log/process_fields.hpp"
#include "os/net/socket_features.hpp"
#include "service/admin/metrics_page.hpp"
#include "service/admin/probes.hpp"
#include "service/admin/status_page.hpp"
#include "service/listeners.hpp"
#include "service/settings/resolve_settings.hpp"

namespace lastcall::detail {
namespace {

timing make_timing(const settings& options) {
  return {.start_timeout = options.start_timeout,
          .grace = options.grace.value(),
          .lame_duck = options.lame_duck.value(),
          .cleanup = options.cleanup.value(),
          .adaptive_lame_duck = options.adaptive_lame_duck};
}

std::string format_url(const os::address& address, bool uses_tls = false) {
  if (address.family() == AF_UNIX) return address.to_text();
  return (uses_tls ? "https://" : "http://") + address.to_text();
}

/// Selects the TLS context of each of `sockets`, and adds their URLs to `fields`. `tls` is null without a certificate.
std::vector<server_listener> configure_extra_listeners(std::vector<extra_listener> sockets, const tls_context* tls,
                                                       log_fields& fields) {
  std::vector<server_listener> configured;
  std::string urls;
  for (extra_listener& entry : sockets) {
    const os::address address = entry.socket->get_address();
    if (entry.scheme == listener_scheme::tls && tls == nullptr) {
      throw std::runtime_error{std::format("the TLS listener on {} needs TLS_CERT and TLS_KEY", address.to_text())};
    }
    configured.push_back(
        {.socket = std::move(entry.socket), .tls = entry.scheme == listener_scheme::cleartext ? nullptr : tls});
    urls.append(urls.empty() ? "" : ",").append(format_url(address, configured.back().tls != nullptr));
  }
  if (!urls.empty()) fields.emplace_back("extra_listeners", std::move(urls));
  return configured;
}

}  // namespace

service_runtime::service_runtime(std::string name, setting_source source, settings fields)
    : name_{std::move(name)},
      source_{std::move(source)},
      settings_{resolve_settings(std::move(fields), source_)},
      log_writer_{settings_.log ? std::make_unique<os::log_writer>(settings_.log)
                                : std::make_unique<os::log_writer>(STDERR_FILENO, settings_.log_format)},
      executors_{settings_},
      lifecycle_{make_timing(settings_), os::with_process_fields(log_writer_->sink())},
      tasks_{lifecycle_, executors_},
      blocked_loops_{lifecycle_, executors_, settings_.block_warning},
      routes_{{.drain = settings_.drain, .max_body_bytes = settings_.limits.max_body_bytes}},
      admin_routes_{{}} {
  lifecycle_.set_log_level(settings_.log_level);
  add_probes(routes_, lifecycle_, executors_, settings_.stuck_loop);
  add_probes(admin_routes_, lifecycle_, executors_, settings_.stuck_loop);
  admin_routes_.add_probe("/metrics", [this](request&) {
    return render_metrics_page(lifecycle_, *main_server_, metrics_, log_writer_->get_dropped_count(),
                               supervisor_status_);
  });
  admin_routes_.add_probe(
      "/status", [this](request&) { return render_status_page(name_, lifecycle_, *main_server_, supervisor_status_); });
  lifecycle_.on_phase([this](phase entered) { handle_phase(entered); });
}

void service_runtime::set_hosting_options(hosting_options options) {
  assert(!is_launched_);
  hosting_ = std::move(options);
}

std::vector<std::string> service_runtime::get_startup_errors() {
  std::vector<std::string> errors = source_.get_errors();
  errors.append_range(routes_.get_errors());
  return errors;
}

void service_runtime::launch() {
  if (is_launched_) throw std::logic_error{"a service can be started only once"};
  is_launched_ = true;
  routes_.seal();
  admin_routes_.seal();
  try {
    executors_.create_loops([this](const std::exception_ptr& error) { handle_uncaught_exception(error); });
    create_servers();
    executors_.start_loops();
  } catch (const std::exception& error) {
    (void)executors_.stop_loops(never);
    main_server_.reset();
    admin_server_.reset();
    lifecycle_.request_stop({.cause = "start-up", .failure = error.what()});
  }
  lifecycle_.start();
}

void service_runtime::handle_uncaught_exception(const std::exception_ptr& error) noexcept try {
  try {
    std::rethrow_exception(error);
  } catch (const std::bad_alloc&) {
    lifecycle_.log(
        {.level = log_level::error, .message = "an allocation failed on an event loop; the service continues"});
  } catch (...) {
    lifecycle_.log(
        {.level = log_level::error, .message = "exception on an event loop", .fields = describe_exception(error)});
    lifecycle_.request_stop(
        {.cause = "failure", .failure = "uncaught exception on an event loop: " + get_exception_message(error)});
  }
} catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): reporting the error would also need memory.
}

void service_runtime::create_servers() {
  listeners sockets = hosting_.sockets.main ? std::move(hosting_.sockets) : open_listeners(settings_, manager_);
  const auto& loops = executors_.get_handler_loops();
  if (!settings_.tls.certificate.empty()) certificates_.emplace(settings_.tls, lifecycle_, executors_);
  const tls_context* const tls = certificates_ ? &certificates_->get_context() : nullptr;
  log_fields fields{{"service", name_}, {"url", format_url(sockets.main->get_address(), tls != nullptr)}};
  std::vector<server_listener> extra_listeners = configure_extra_listeners(std::move(sockets.extra), tls, fields);
  // With several handler loops, the acceptor has its own loop, so that one slow handler cannot delay every new
  // connection.
  main_server_.emplace(server_context{.lifecycle = lifecycle_,
                                      .routes = routes_,
                                      .limits = settings_.limits,
                                      .tls = tls,
                                      .has_metrics = sockets.admin != nullptr,
                                      .access_log = settings_.access_log,
                                      .access_log_sink = log_writer_->sink(),
                                      .trusted_proxies = os::address_set::parse(settings_.trusted_proxies).value(),
                                      .is_proxy = hosting_.is_proxy},
                       loops, loops.size() == 1 ? *loops.front() : executors_.add_private_loop(),
                       std::move(sockets.main), std::move(extra_listeners));
  port_ = main_server_->get_address().port();

  if (sockets.admin) {
    event_loop* const loop = &executors_.add_private_loop();
    admin_server_.emplace(server_context{.lifecycle = lifecycle_,
                                         .routes = admin_routes_,
                                         .limits = {.max_connections = 256, .idle_grace = settings_.limits.idle_grace},
                                         .drains = false},
                          std::span{&loop, 1}, *loop, std::move(sockets.admin));
    admin_port_ = admin_server_->get_address().port();
    fields.emplace_back("admin", format_url(admin_server_->get_address()));
  }
  fields.emplace_back("threads", static_cast<std::int64_t>(loops.size()));
  lifecycle_.log({.message = "listening", .fields = std::move(fields)});
  if (std::string missing = os::get_socket_features().describe_missing(); !missing.empty() && port_ != 0) {
    lifecycle_.log({.level = log_level::warning,
                    .message = "the kernel lacks socket features; using fallbacks",
                    .fields = {{"missing", std::move(missing)}}});
  }
}

void service_runtime::accept_on_shared_sockets() {
  assert(main_server_);
  main_server_->start_accepting();
  if (admin_server_) admin_server_->start_accepting();
}

void service_runtime::handle_phase(phase entered) {
  if (main_server_) main_server_->enter_phase(entered);
  if (entered == phase::run && hosting_.logs_ready) {
    lifecycle_.log({.message = "ready",
                    .fields = {{"after", to_text(lifecycle_.get_phase_start_time(phase::run) -
                                                 lifecycle_.get_phase_start_time(phase::start))}}});
  }
}

bool service_runtime::owns_current_thread() const noexcept {
  return executors_.owns_current_thread() || routes_.owns_this_thread();
}

report service_runtime::wait_for_stop() {
  if (owns_current_thread()) throw std::logic_error{"wait() would deadlock on one of the service's own threads"};
  report stop_report = lifecycle_.wait();
  log_writer_->flush(lifecycle_.get_stop_plan().get_log_deadline());
  return stop_report;
}

bool service_runtime::shut_down() {
  if (is_launched_) {
    lifecycle_.request_stop({.cause = "service destroyed"});
    if (owns_current_thread()) return false;
    (void)wait_for_stop();
    if (!lifecycle_.get_work_tracker()->is_idle()) return false;
  }
  lifecycle_.get_scheduler().halt();
  return executors_.stop_loops(
      std::max(lifecycle_.get_stop_plan().deadline, clock::now() + event_loop::stall_threshold));
}

}  // namespace lastcall::detail
