#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/service/setting_source.hpp>

#include "os/input_thread.hpp"
#include "os/net/descriptor_message.hpp"
#include "os/systemd/service_manager.hpp"
#include "server/server.hpp"
#include "service/activity_reporter.hpp"
#include "service/admin/supervisor_status.hpp"

namespace lastcall {

/// The parts of a service on which the supervisor's messages act.
struct supervised_components {
  lastcall::lifecycle& lifecycle;
  os::service_manager& manager;
  std::optional<server>& main_server;  ///< From phase `start` on, it is empty only if the service could not listen.
  std::optional<server>& admin_server;
  supervisor_status& status;
  std::function<duration()> get_stall_time;  ///< Returns the longest stall among the event loops.
};

/// Implements the service's side of `os::supervisor_protocol`. Every member function runs on the lifecycle's scheduler.
class supervisor_channel {
 public:
  /// Reads the supervisor's messages from `socket`, which is the reply channel of `service.manager`.
  supervisor_channel(supervised_components service, int socket, duration retire_timeout);

  /// Sends the message that belongs to the phase `entered`.
  void handle_phase(phase entered);

 private:
  void send_message(std::string_view message);
  void handle_message(os::descriptor_message message);
  /// Handles the messages that a service gets only if it has announced `supervisor_protocol::handoff_version`.
  void handle_handoff_message(os::descriptor_message message, server& main_server);
  void shorten_retirement();
  void keep_streams(duration timeout, server& main_server);

  supervised_components service_;
  duration retire_timeout_;
  std::uint64_t inherited_cut_count_ = 0;  ///< The work that earlier generations cut, as last reported.
  std::optional<activity_reporter> reporter_;
  os::input_thread reader_;
};

/// Returns the channel to `lastcall run`, or null if that command did not start this process.
std::shared_ptr<supervisor_channel> connect_to_supervisor(supervised_components service,
                                                          const detail::setting_source& source);

}  // namespace lastcall
