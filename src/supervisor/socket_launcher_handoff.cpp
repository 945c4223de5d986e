// The part of `socket_launcher` that moves traffic between Lastcall services, and exchanges statistics with them.

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <format>
#include <ranges>
#include <utility>

#include "os/systemd/supervisor_protocol.hpp"
#include "supervisor/socket_launcher.hpp"

namespace lastcall::cli {
namespace {

namespace supervisor_protocol = os::supervisor_protocol;

}  // namespace

void socket_launcher::promote(instance_id id) {
  child& target = children_.at(id);
  serving_id_ = id;
  if (std::exchange(target.is_standby, false)) {
    target.successor_id = std::nullopt;
    send_message(target, supervisor_protocol::resume);
  }
  // These processes can still have busy connections, which their previous successor is about to stop taking.
  for (auto& [other_id, other] : children_) {
    if (other.is_standby || other.is_retiring() || other.listener == accept_state::stopped) {
      connect_to_successor(other_id, other);
    }
  }
  send_status();
}

void socket_launcher::connect_to_successor(instance_id id, child& predecessor) {
  const auto entry = serving_id_ ? children_.find(*serving_id_) : children_.end();
  if (entry == children_.end() || serving_id_ == id || serving_id_ == predecessor.successor_id) return;
  const child& successor = entry->second;
  const bool is_available = state_ == launcher_state::open && successor.state == child_state::running &&
                            !successor.is_standby && successor.listener == accept_state::accepting;
  if (!is_available || !predecessor.handoff_version) return;
  predecessor.successor_id = serving_id_;
  if (successor.handoff_version != predecessor.handoff_version) {
    return log_child(predecessor, log_level::info,
                     "the successor does not implement the same handoff protocol: connections drain instead");
  }
  std::array<int, 2> numbers{-1, -1};
  const bool has_channel = ::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, numbers.data()) == 0;
  const os::descriptor receiving_end{numbers[0]};
  const os::descriptor sending_end{numbers[1]};
  const bool is_connected = has_channel &&
                            send_message(successor, supervisor_protocol::receive_connections, receiving_end) &&
                            send_message(predecessor, supervisor_protocol::send_connections, sending_end);
  if (!is_connected) {
    log_child(predecessor, log_level::warning, "cannot pass a handoff channel: connections drain instead");
  }
}

bool socket_launcher::enter_standby(instance_id id) {
  child& target = children_.at(id);
  if (!target.handoff_version) return false;
  connect_to_successor(id, target);
  target.is_standby = send_message(target, supervisor_protocol::enter_standby);
  return target.is_standby;
}

bool socket_launcher::set_watched(instance_id id, bool is_watched) {
  const child& target = children_.at(id);
  return target.handoff_version && send_message(target, std::format("{}{:d}", supervisor_protocol::watch, is_watched));
}

instance_statistics socket_launcher::get_statistics(instance_id id) const {
  const auto entry = children_.find(id);
  return entry == children_.end() ? instance_statistics{} : entry->second.statistics;
}

void socket_launcher::keep_streams(instance_id id, duration timeout) {
  const child& target = children_.at(id);
  if (!target.handoff_version) {
    return log_child(target, log_level::warning,
                     "--stream-drain-timeout has no effect on this program: it needs --proxy or a current Lastcall "
                     "service");
  }
  send_message(target,
               std::format("{}{}", supervisor_protocol::stream_timeout, timeout / std::chrono::milliseconds{1}));
}

void socket_launcher::publish_status(const std::string& json) {
  status_message_ = std::format("{}{}", supervisor_protocol::status, json);
  ++status_revision_;
  send_status();
}

// All children share the send buffer of the notification socket, so a frozen child must not get a growing queue.
void socket_launcher::send_status() {
  const auto entry = serving_id_ ? children_.find(*serving_id_) : children_.end();
  if (entry == children_.end() || status_message_.size() > supervisor_protocol::max_message_size) return;
  child& target = entry->second;
  if (!target.handoff_version || target.has_unread_status || target.status_revision == status_revision_) return;
  target.has_unread_status = send_message(target, status_message_);
  if (target.has_unread_status) target.status_revision = status_revision_;
}

void socket_launcher::handle_report(instance_id id, child& sender, std::string_view text) {
  instance_statistics& statistics = sender.statistics;
  const auto get_count = [text](std::string_view prefix, std::uint64_t previous) {
    return supervisor_protocol::find_count(text, prefix).value_or(previous);
  };
  statistics.response_count =
      std::max(statistics.response_count, get_count(supervisor_protocol::response_count, statistics.response_count));
  statistics.error_count =
      std::max(statistics.error_count, get_count(supervisor_protocol::error_count, statistics.error_count));
  statistics.active_count = get_count(supervisor_protocol::active_count, statistics.active_count);
  if (supervisor_protocol::has_line(text, supervisor_protocol::status_received)) {
    sender.has_unread_status = false;
    send_status();
  }
  if (const auto error = supervisor_protocol::find_value(text, supervisor_protocol::readiness_error)) {
    sender.events->on_readiness(id, std::string{*error});
  }
}

}  // namespace lastcall::cli
