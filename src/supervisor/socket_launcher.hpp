#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/core/log.hpp>
#include <lastcall/core/scheduler.hpp>

#include "os/input_thread.hpp"
#include "os/systemd/notification_socket.hpp"
#include "service/listeners.hpp"
#include "supervisor/instance_state.hpp"
#include "supervisor/launcher.hpp"
#include "supervisor/launcher_settings.hpp"
#include "supervisor/state_machine.hpp"

namespace lastcall::cli {

/// The stop that `socket_launcher` has requested of a child. The child gets its one stop request on leaving `running`.
enum class child_state : std::uint8_t { running, retiring, retiring_promptly, stopping };

inline constexpr auto child_transitions = [] {
  using enum child_state;
  return std::to_array<std::pair<child_state, child_state>>({
      {running, retiring},
      {running, retiring_promptly},
      {running, stopping},
      {retiring, retiring_promptly},
  });
}();

/// Runs a program that implements systemd's protocol: each generation inherits the same listening sockets, and sends
/// `READY=1` when it is ready. Halt the scheduler before destroying the launcher.
class socket_launcher final : public launcher {
 public:
  /// Throws `std::runtime_error` if a service manager has passed only some of the public sockets.
  socket_launcher(const launcher_settings& options, listeners sockets, os::children& processes, scheduler& time,
                  log_sink log);

  void launch_instance(const launch_request& request, generation_events& events) override;
  void request_stop(instance_id id, stop_kind kind, time_point deadline) override;
  void kill(instance_id id) override;
  void publish_cut_count(std::uint64_t total) override;
  void close(bool is_serving) override;
  std::size_t drop_waiting_clients() override;

  // socket_launcher_handoff.cpp defines these.
  void promote(instance_id id) override;
  bool enter_standby(instance_id id) override;
  bool set_watched(instance_id id, bool is_watched) override;
  [[nodiscard]] instance_statistics get_statistics(instance_id id) const override;
  void keep_streams(instance_id id, duration timeout) override;
  void publish_status(const std::string& json) override;

 private:
  /// `close` makes the only transition. From then on, the listener is handed over or fenced as soon as that is safe.
  enum class launcher_state : std::uint8_t { open, closed };

  struct child {
    pid_t pid = 0;
    generation generation_number = 0;
    generation_events* events = nullptr;
    instance_statistics statistics;
    state_machine<child_transitions> state;
    /// Set if the child implements `os::supervisor_protocol`, as a Lastcall service does.
    std::optional<os::address> reply_address;
    /// Set if the child also implements the lines of that protocol for handoffs, standbys and reports.
    std::optional<std::string> handoff_version;
    std::optional<instance_id> successor_id;  ///< The child to which this one passes its connections.
    std::optional<std::uint64_t> cut_count;
    std::uint64_t status_revision = 0;  ///< The `status_revision_` that was last sent.
    accept_state listener = accept_state::accepting;
    bool is_standby = false;
    bool has_unread_status = false;
    bool has_logged_foreign_ready = false;

    [[nodiscard]] bool is_retiring() const noexcept {
      return state == child_state::retiring || state == child_state::retiring_promptly;
    }
  };

  void handle_notifications();
  void handle_notification(instance_id id, child& sender, const os::notification& message);
  void handle_exit(instance_id id, os::exit_status status);
  void send_signal(const child& target, int number) const;
  void begin_retirement(instance_id id, child& target, int stop_signal);
  /// Returns false if `text` was not sent. `attachment` is passed along if it is valid.
  // NOLINTNEXTLINE(modernize-use-nodiscard)
  bool send_message(const child& target, std::string_view text, const os::descriptor& attachment = {}) const;
  void log_child(const child& target, log_level level, std::string message) const;
  void send_cut_count(const child& target) const;
  void poll_until_listener_closed(instance_id id, time_point deadline);
  void hand_over_listeners();
  void fence_listeners_if_unused();

  // socket_launcher_handoff.cpp defines these.
  /// Gives `predecessor` a channel to the serving child, if both implement the same handoff version.
  void connect_to_successor(instance_id id, child& predecessor);
  void send_status();
  void handle_report(instance_id id, child& sender, std::string_view text);

  const launcher_settings& options_;
  listeners sockets_;
  os::children& processes_;
  scheduler& time_;
  log_sink log_;
  std::map<instance_id, child> children_;
  std::optional<instance_id> serving_id_;  ///< The child that was promoted last. It may have exited.
  std::string status_message_;
  std::uint64_t status_revision_ = 0;
  std::uint64_t retired_cut_count_ = 0;
  std::size_t unaccepted_count_ = 0;
  launcher_state state_ = launcher_state::open;
  os::notification_socket notifications_;
  os::input_thread notification_reader_;
};

}  // namespace lastcall::cli
