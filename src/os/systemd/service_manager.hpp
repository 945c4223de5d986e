#pragma once

#include <deque>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/scheduler.hpp>

#include "os/descriptor.hpp"
#include "os/net/address.hpp"

namespace lastcall::os {

/// The first descriptor of `LISTEN_FDS`.
inline constexpr int first_passed_socket = 3;

/// The delay between a process's own deadline and the manager's SIGKILL, which lets its watchdog log first.
inline constexpr std::chrono::milliseconds kill_margin{250};

/// Returns the notification that extends the manager's timeout to `remaining` plus `kill_margin` from now.
[[nodiscard]] std::string format_timeout_extension(duration remaining);

/// The client side of systemd's socket activation and notification protocols. The manager is systemd or `lastcall run`.
class service_manager {
 public:
  using variable_reader = std::function<std::optional<std::string>(const std::string&)>;

  /// Represents the absence of a manager: no socket is passed, and notifications are discarded.
  service_manager() = default;
  /// Reads `LISTEN_FDS`, `NOTIFY_SOCKET`, `WATCHDOG_USEC` and their related variables through `read_variable`.
  explicit service_manager(const variable_reader& read_variable);

  /// Returns the names of the passed sockets, starting at descriptor `first_passed_socket`. A name may be empty.
  [[nodiscard]] const std::vector<std::string>& get_socket_names() const noexcept { return socket_names_; }
  [[nodiscard]] bool has_notification_socket() const noexcept { return address_.has_value(); }

  /// Sends `message` without blocking. Returns false only if the manager's queue is full, so that a retry may succeed.
  [[nodiscard]] bool try_notify(std::string_view message) const noexcept;
  /// Sends `message`, or drops it if the manager's queue is full.
  void notify(std::string_view message) const noexcept { (void)try_notify(message); }
  /// Sends `message`. While the manager's queue is full, messages are queued in order and retried every 10 ms. Call it
  /// on `event_scheduler`, whose actions this object must outlive.
  void notify_with_retry(scheduler& event_scheduler, std::string message);

  /// Lets the manager, and no other process, send datagrams back. Returns the socket to watch, or nullopt on failure.
  [[nodiscard]] std::optional<int> open_reply_channel() const noexcept;

  /// If the manager has a watchdog, sends `WATCHDOG=1` now and periodically, but only while `get_stall_time()` is less
  /// than one period. This object must outlive the actions of `event_scheduler`.
  void send_heartbeats(scheduler& event_scheduler, std::function<duration()> get_stall_time) const;

 private:
  void send_pending_messages(scheduler& event_scheduler);

  std::vector<std::string> socket_names_;
  std::optional<address> address_;
  descriptor socket_;
  duration watchdog_timeout_{};
  std::deque<std::string> pending_messages_;
};

}  // namespace lastcall::os
