#include "service/client/client_state.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>
#include <utility>

#include "os/limits/capacity.hpp"
#include "server/request/exchange.hpp"
#include "service/runtime.hpp"

namespace lastcall::detail {
namespace {

http_client::client_host make_client_host(service_runtime& runtime) {
  lifecycle& owner = runtime.get_lifecycle();
  const auto is_cut = [&owner](time_point started_at, duration drain_budget) {
    if (owner.get_phase() < phase::last_call) return false;
    // A call that a shutdown hook or a close step starts is part of that step's result.
    if (started_at >= owner.get_phase_start_time(phase::close)) return false;
    const time_point budget_end = add_saturating(owner.get_phase_start_time(phase::last_call), drain_budget);
    return owner.get_phase_start_time(phase::cut) != never || clock::now() >= budget_end;
  };
  return {.memory = runtime.get_buffer_memory(),
          .is_cut = is_cut,
          .record_cut = [tracker = owner.get_work_tracker()](const work_item& item) { tracker->record_cut(item); }};
}

/// The server leaves an eighth of a small descriptor limit to files and handlers, and a client takes half of that.
std::size_t get_default_client_connections() noexcept {
  constexpr std::size_t max_default = 16384;
  return std::min(os::get_descriptor_limit() / 16, max_default);
}

}  // namespace

std::shared_ptr<client_state> client_state::add_to_service(service& app, std::string_view base_url,
                                                           client_options options) {
  service_runtime& runtime = app.get_runtime();
  lifecycle& owner = runtime.get_lifecycle();
  owner.throw_if_started("an HTTP client");
  std::shared_ptr<http_client::client_config> config;
  try {
    config = std::make_shared<http_client::client_config>(base_url, std::move(options));
  } catch (const std::invalid_argument& error) {
    app.reject_setting(std::format("the settings of an HTTP client are invalid: {}", error.what()));
    config = std::make_shared<http_client::client_config>("", client_options{});
  }
  auto state = std::make_shared<client_state>(std::move(config));

  // The lifecycle destroys its steps after the loops have stopped and before they are destroyed.
  const std::shared_ptr<client_state> closing_guard{state.get(),
                                                    [state](client_state*) { state->close_after_loops_stopped(); }};
  owner.add_resource(state->name_,
                     runtime.get_executors().make_step(make_job([state, &runtime] { state->open(runtime); })),
                     [state](const context&, completion done) { state->close(std::move(done)); });
  owner.on_phase([closing_guard, &owner](phase entered) {
    // A shielded call outlasts the cut, and would otherwise not be named.
    const bool has_stuck_work = entered == phase::close && owner.get_phase_start_time(phase::cut) != never &&
                                !owner.get_work_tracker()->is_idle();
    if (has_stuck_work) closing_guard->record_calls_as_cut();
  });
  return state;
}

client_state::client_state(std::shared_ptr<http_client::client_config> config)
    : config_{std::move(config)}, name_{"HTTP client"} {
  if (const auto& server = config_->get_base_url().server) name_ += " for " + server->text;
}

void client_state::open(service_runtime& runtime) {
  if (config_->expects_tls()) config_->load_tls_context();
  const auto& loops = runtime.get_executors().get_handler_loops();
  const std::size_t max_connections = config_->get_options().max_connections.value_or(get_default_client_connections());
  for (event_loop* const loop : loops) {
    loops_.push_back(std::make_shared<http_client::loop_client>(
        *loop, config_, make_client_host(runtime), std::max<std::size_t>(max_connections / loops.size(), 1)));
  }
  phase_.store(client_phase::open, std::memory_order_release);
}

void client_state::close(completion done) {
  phase_.store(client_phase::closed, std::memory_order_release);
  // The last loop to release this pointer completes the step.
  const std::shared_ptr<void> pending{nullptr, [on_closed = std::move(done)](void*) mutable { on_closed(nullptr); }};
  for (const auto& part : loops_) part->get_mailbox().try_post([part, pending] { part->close(); });
}

void client_state::close_after_loops_stopped() {
  if (phase_.exchange(client_phase::closed) == client_phase::created) return;
  for (const auto& part : loops_) part->close();
}

void client_state::record_calls_as_cut() {
  if (phase_.load(std::memory_order_acquire) != client_phase::open) return;
  for (const auto& part : loops_) part->get_mailbox().try_post([part] { part->record_calls_as_cut(); });
}

void client_state::throw_unless_open() const {
  const client_phase current = phase_.load(std::memory_order_acquire);
  if (current == client_phase::open) return;
  throw std::logic_error{
      std::format("the {} {}; create it before the resources that use it, and call it while the service runs", name_,
                  current == client_phase::created ? "is not open yet" : "has been closed")};
}

http_client::outgoing_request client_state::make_request(const call_arguments& arguments) const {
  http_client::outgoing_request outgoing{*config_, arguments};
  if (arguments.parent == nullptr) return outgoing;
  // `on_error` also gets requests that have no route. A long-lived request can outlast its budget without being cut.
  const route* const target = exchange::from_request(*arguments.parent).get_route();
  if (target != nullptr && !target->is_long_lived()) {
    outgoing.get_settings().drain_budget = target->settings.drain_budget;
  }
  return outgoing;
}

const std::shared_ptr<http_client::loop_client>& client_state::get_current_loop_client() const {
  throw_unless_open();
  const event_loop* const loop = event_loop::get_current();
  if (loop == nullptr || loop->get_index() >= loops_.size() || !loops_[loop->get_index()]->is_on_current_loop()) {
    throw std::logic_error{std::format(
        "the {} must be awaited on an event loop of its service; use client::blocking() on any other thread", name_)};
  }
  return loops_[loop->get_index()];
}

const std::shared_ptr<http_client::loop_client>& client_state::select_loop_client() {
  throw_unless_open();
  std::size_t index = next_loop_index_.fetch_add(1, std::memory_order_relaxed);
  for (const std::size_t last_index = index + loops_.size(); index < last_index; ++index) {
    if (loops_[index % loops_.size()]->get_loop().get_stall_time() < event_loop::stall_threshold) break;
  }
  return loops_[index % loops_.size()];
}

}  // namespace lastcall::detail
