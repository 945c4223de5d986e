#include "supervisor/socket_launcher.hpp"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <format>
#include <ranges>
#include <span>
#include <stdexcept>
#include <utility>
#include <vector>

#include "os/net/socket_features.hpp"
#include "os/signals/stop_signal_protocol.hpp"
#include "os/systemd/supervisor_protocol.hpp"

namespace lastcall::cli {
namespace {

namespace supervisor_protocol = os::supervisor_protocol;

bool has_public_socket_open(pid_t process, const listeners& sockets) {
  std::vector<std::filesystem::path> targets;
  for (const os::listener* socket : sockets.list_public())
    targets.emplace_back(std::format("socket:[{}]", socket->get_id()));
  std::error_code error;
  std::error_code ignored;
  for (std::filesystem::directory_iterator next{std::format("/proc/{}/fd", process), error};
       !error && next != end(next); next.increment(error)) {
    if (std::ranges::contains(targets, read_symlink(next->path(), ignored))) return true;
  }
  return false;
}

std::optional<duration> find_extension(std::string_view text) {
  constexpr std::chrono::microseconds max_extension = std::chrono::days{30};
  const auto count =
      supervisor_protocol::find_value(text, "EXTEND_TIMEOUT_USEC=").and_then(from_text<std::int64_t>::parse);
  if (!count) return std::nullopt;
  return std::clamp(std::chrono::microseconds{*count}, {}, max_extension);
}

}  // namespace

socket_launcher::socket_launcher(const launcher_settings& options, listeners sockets, os::children& processes,
                                 scheduler& time, log_sink log)
    : options_{options},
      sockets_{std::move(sockets)},
      processes_{processes},
      time_{time},
      log_{std::move(log)},
      notification_reader_{notifications_.get(), [this] {
                             if (notifications_.read_available()) time_.post([this] { handle_notifications(); });
                           }} {
  // The stop signal tells a child whether to fence its sockets, and that applies to all of them.
  for (const os::listener* socket : sockets_.list_public()) {
    if (socket->is_shared() == sockets_.main->is_shared()) continue;
    const os::listener& unpassed = socket->is_shared() ? *sockets_.main : *socket;
    throw std::runtime_error{
        std::format("LISTEN_FDS has no socket for {}: the service manager must pass every listener "
                    "or none",
                    unpassed.get_address().to_text())};
  }
}

void socket_launcher::launch_instance(const launch_request& request, generation_events& events) {
  const instance_id id = request.id;
  os::command command = build_command(request.program);
  command.sockets.emplace_back(std::string{get_socket_name(listener_scheme::automatic)}, sockets_.main->get());
  if (sockets_.admin) command.sockets.emplace_back(std::string{admin_socket_name}, sockets_.admin->get());
  for (const extra_listener& extra : sockets_.extra) {
    command.sockets.emplace_back(std::string{get_socket_name(extra.scheme)}, extra.socket->get());
  }
  command.variables["NOTIFY_SOCKET"] = notifications_.get_name();
  command.variables["WATCHDOG_USEC"] = std::to_string(options_.policy.hang_timeout / std::chrono::microseconds{1});
  const pid_t pid = processes_.start(command, [this, id](os::exit_status status) { handle_exit(id, status); });
  children_[id] = {
      .pid = pid, .generation_number = request.generation_number, .events = &events, .statistics = {.pid = pid}};
  log_child(children_.at(id), log_level::info, "started");
}

void socket_launcher::log_child(const child& target, log_level level, std::string message) const {
  log_({.level = level,
        .message = std::move(message),
        .fields = {{"generation", target.generation_number}, {"pid", target.pid}}});
}

void socket_launcher::handle_exit(instance_id id, os::exit_status status) {
  handle_notifications();  // The child's last notification may still be queued.
  const child exited = children_.extract(id).mapped();
  fence_listeners_if_unused();
  // The supervisor does not count a starting program's death by SIGTERM as a failure, so map the stop signal to
  // SIGTERM.
  if (exited.state != child_state::running && status.signal == options_.program.stop_signal) status.signal = SIGTERM;
  exited.events->on_exited(id, status, exited.cut_count);
}

void socket_launcher::handle_notifications() {
  for (const os::notification& message : notifications_.take_all()) {
    const auto entry = std::ranges::find(children_, message.session, [](const auto& pair) { return pair.second.pid; });
    if (entry == children_.end()) continue;
    auto& [id, sender] = *entry;
    if (message.sender == sender.pid ||
        supervisor_protocol::has_line(message.text, std::format("MAINPID={}", sender.pid))) {
      handle_notification(id, sender, message);
    } else if (supervisor_protocol::has_line(message.text, "READY=1") && !sender.has_logged_foreign_ready) {
      sender.has_logged_foreign_ready = true;
      log_child(sender, log_level::warning,
                "ignoring READY=1 from a process that the program started: a wrapper must exec the server");
    }
  }
}

void socket_launcher::handle_notification(instance_id id, child& sender, const os::notification& message) {
  const auto has_line = [&message](std::string_view line) { return supervisor_protocol::has_line(message.text, line); };
  generation_events& events = *sender.events;
  if (has_line(supervisor_protocol::hello)) {
    sender.reply_address = message.reply_address;
    if (const auto version = supervisor_protocol::find_value(message.text, supervisor_protocol::handoff_version)) {
      sender.handoff_version = *version;
    }
    send_cut_count(sender);
    if (sender.state == child_state::retiring_promptly) send_message(sender, supervisor_protocol::shorten);
  }
  handle_report(id, sender, message.text);
  if (has_line("WATCHDOG=1")) events.on_heartbeat(id);
  if (has_line("READY=1")) {
    if (state_ == launcher_state::closed && !sender.is_retiring()) hand_over_listeners();
    if (options_.policy.recycling.max_request_count && !sender.handoff_version) {
      log_child(sender, log_level::warning, "--max-requests has no effect: the program reports no request count");
    }
    events.on_ready(id);
  }
  if (has_line("STOPPING=1")) events.on_stopping(id);
  if (const auto time_left = find_extension(message.text)) {
    events.on_extension(id, *time_left,
                        has_line(supervisor_protocol::retiring) ? extension_kind::provisional : extension_kind::fixed);
  }
  if (has_line(supervisor_protocol::accepting_stopped)) {
    sender.listener = accept_state::stopped;
    fence_listeners_if_unused();
    events.on_accepting_stopped(id);
  } else if (has_line("STOPPING=1") && !sender.reply_address && sender.state == child_state::running) {
    poll_until_listener_closed(id, add_saturating(time_.now(), options_.policy.grace));
  }
  if (const auto count = supervisor_protocol::find_count(message.text, supervisor_protocol::cut_count)) {
    sender.cut_count = count;
  }
}

void socket_launcher::request_stop(instance_id id, stop_kind kind, time_point /*deadline*/) {
  child& target = children_.at(id);
  // A Lastcall service reads the succession from SIGTERM, whatever --stop-signal is.
  const int stop_signal = target.reply_address ? SIGTERM : options_.program.stop_signal;
  const bool was_running = target.state == child_state::running;
  switch (kind) {
    case stop_kind::retire:
    case stop_kind::retire_promptly:
      target.state.move_to(kind == stop_kind::retire ? child_state::retiring : child_state::retiring_promptly);
      if (kind == stop_kind::retire_promptly) send_message(target, supervisor_protocol::shorten);
      if (was_running) begin_retirement(id, target, stop_signal);
      return;
    case stop_kind::stop:
      target.state.move_to(child_state::stopping);
      if (was_running) send_signal(target, stop_signal);
      return;
    case stop_kind::interrupt:
      target.state.move_to(child_state::stopping);
      // A retiring program that is not a Lastcall service could interpret a second signal as a request to abort.
      if (target.reply_address || !target.is_retiring()) send_signal(target, SIGINT);
      return;
    case stop_kind::force:
      send_message(target, supervisor_protocol::force);
      send_signal(target, SIGINT);
  }
}

void socket_launcher::begin_retirement(instance_id id, child& target, int stop_signal) {
  connect_to_successor(id, target);
  if (target.handoff_version && send_message(target, supervisor_protocol::retire)) return;
  send_signal(target, stop_signal);
  if (!target.reply_address) poll_until_listener_closed(id, add_saturating(time_.now(), options_.policy.grace));
}

void socket_launcher::send_signal(const child& target, int number) const {
  // A socket from systemd outlives the service, and the next start will serve its queue.
  const succession after_stop = sockets_.main->is_shared() ? succession::unknown : succession::none;
  processes_.signal(target.pid, number,
                    os::encode_succession(target.is_retiring() ? succession::successor : after_stop));
}

bool socket_launcher::send_message(const child& target, std::string_view text, const os::descriptor& attachment) const {
  const int number = attachment.get();
  return target.reply_address &&
         notifications_.send_reply(*target.reply_address, text, std::span{&number, attachment ? 1U : 0U});
}

void socket_launcher::send_cut_count(const child& target) const {
  if (retired_cut_count_ == 0) return;
  send_message(target, std::format("{}{}", supervisor_protocol::cut_count, retired_cut_count_));
}

void socket_launcher::publish_cut_count(std::uint64_t total) {
  retired_cut_count_ = total;
  for (const child& process : children_ | std::views::values) send_cut_count(process);
}

// This polls for a program that does not report when it stops accepting. Such a program may keep the socket open
// without using it, so the polling ends at `deadline`.
void socket_launcher::poll_until_listener_closed(instance_id id, time_point deadline) {
  time_.call_at(time_.now() + std::chrono::milliseconds{10}, [this, id, deadline] {
    if (!children_.contains(id)) return;
    child& target = children_.at(id);
    if (time_.now() < deadline && has_public_socket_open(target.pid, sockets_)) {
      return poll_until_listener_closed(id, deadline);
    }
    target.events->on_accepting_stopped(id);
  });
}

void socket_launcher::kill(instance_id id) {
  processes_.signal_group(children_.at(id).pid, SIGKILL);
}

// A child that is starting may have begun to serve without reporting it yet, and a fence would end its lame duck. So
// the listener stays as it is until that child reports, or exits and leaves its queue to be counted.
void socket_launcher::close(bool is_serving) {
  state_ = launcher_state::closed;
  if (is_serving || sockets_.main->is_shared()) hand_over_listeners();
  fence_listeners_if_unused();
  if (sockets_.admin) sockets_.admin->close_descriptor();
}

// A copy that stays open here would complete handshakes after the child has closed its own, unless the child fences the
// socket. A Lastcall service does, and the copy then serves to count whatever that service leaves in the queue.
void socket_launcher::hand_over_listeners() {
  const bool children_fence = std::ranges::all_of(children_ | std::views::values, [](const child& process) {
    return process.is_retiring() || process.reply_address.has_value();
  });
  for (os::listener* socket : sockets_.list_public()) {
    const bool can_fence = socket->get_address().family() == AF_UNIX || os::get_socket_features().fence;
    if (socket->is_shared() || !children_fence || !can_fence) socket->close_descriptor();
  }
}

void socket_launcher::fence_listeners_if_unused() {
  const auto may_accept = [](const child& process) {
    return process.listener == accept_state::accepting && !process.is_retiring();
  };
  if (state_ == launcher_state::open) return;
  if (std::ranges::any_of(children_ | std::views::values, may_accept)) return;
  for (os::listener* socket : sockets_.list_public()) {
    if (socket->get() < 0) continue;
    socket->fence();
    unaccepted_count_ += socket->reset_queued_connections();
  }
}

std::size_t socket_launcher::drop_waiting_clients() {
  fence_listeners_if_unused();
  return unaccepted_count_;
}

}  // namespace lastcall::cli
