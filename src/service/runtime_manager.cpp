// The part of `service_runtime` that implements systemd's notification protocol, which `lastcall run` also uses.

#include <algorithm>
#include <format>
#include <memory>
#include <ranges>

#include "os/systemd/supervisor_protocol.hpp"
#include "service/runtime.hpp"
#include "service/supervisor_channel.hpp"

namespace lastcall::detail {

void service_runtime::connect_to_manager() {
  manager_ = os::service_manager{[this](const std::string& name) { return source_.get_variable(name); }};
  const auto get_stall_time = [this] {
    return std::ranges::max(executors_.get_handler_loops() | std::views::transform(&event_loop::get_stall_time));
  };
  const supervised_components components{.lifecycle = lifecycle_,
                                         .manager = manager_,
                                         .main_server = main_server_,
                                         .admin_server = admin_server_,
                                         .status = supervisor_status_,
                                         .get_stall_time = get_stall_time};

  // The observer owns the channel, which is therefore destroyed after the scheduler has halted.
  lifecycle_.on_phase([this, channel = connect_to_supervisor(components, source_)](phase entered) {
    if (entered == phase::run && !manager_.get_socket_names().empty()) {
      run_when_healthy([this] {
        accept_on_shared_sockets();
        return true;
      });
    } else if (entered == phase::lame_duck) {
      begin_managed_stop(channel != nullptr);
    }
    if (channel) channel->handle_phase(entered);
  });
  if (!manager_.has_notification_socket()) return;

  // This is the last `on_ready` hook, so that a release whose own hook fails never replaces a working release.
  lifecycle_.on_ready("notify the service manager", [this, get_stall_time](const context&, completion done) {
    manager_.send_heartbeats(lifecycle_.get_scheduler(), get_stall_time);
    run_when_healthy([this] { return manager_.try_notify("READY=1"); });
    done(nullptr);
  });
}

void service_runtime::begin_managed_stop(bool has_supervisor) {
  const bool is_retiring = lifecycle_.get_succession() == succession::successor;
  if (admin_server_ && is_retiring) admin_server_->release_listener();
  // No other process will serve the accept queue, so this one does even if its checks have never passed.
  if (lifecycle_.became_ready() && lifecycle_.get_succession() == succession::none) accept_on_shared_sockets();
  // The service's GRACE_MS may be longer than the manager's stop timeout.
  std::string message =
      "STOPPING=1\n" + os::format_timeout_extension(lifecycle_.get_stop_plan().deadline - clock::now());
  if (has_supervisor && is_retiring) message += std::format("\n{}", os::supervisor_protocol::retiring);
  manager_.notify_with_retry(lifecycle_.get_scheduler(), std::move(message));
}

void service_runtime::run_when_healthy(std::function<bool()> try_action) {
  constexpr std::chrono::milliseconds retry_interval{10};
  if (lifecycle_.get_phase() != phase::run) return;
  if (lifecycle_.health().ready) {
    const bool has_succeeded = try_action();
    if (has_succeeded) return;
  }
  lifecycle_.get_scheduler().call_at(clock::now() + retry_interval, [this, action = std::move(try_action)] mutable {
    run_when_healthy(std::move(action));
  });
}

}  // namespace lastcall::detail
