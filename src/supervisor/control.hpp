#pragma once

// The server and the client of the control socket, through which the other commands send requests to `lastcall run`.

#include <cstdint>
#include <functional>
#include <optional>
#include <string>

#include <lastcall/core/time.hpp>
#include <lastcall/service/setting_source.hpp>

#include "os/input_thread.hpp"
#include "os/net/listener.hpp"
#include "supervisor/restart_request.hpp"

namespace lastcall::cli {

/// Declares `CONTROL_SOCKET` and returns its address, or nullopt if it is unset or invalid.
std::optional<os::address> read_control_setting(detail::setting_source& source);
/// Returns an abstract socket address derived from the port or path of `service`. An abstract socket needs no writable
/// directory and leaves no stale file.
os::address get_default_control_address(const os::address& service);

/// A request other than a restart. The message of a successful result is given with each.
enum class control_command : std::uint8_t {
  rollback,  ///< A sentence for the user.
  status,    ///< The status as JSON.
  stop,      ///< The supervisor's exit code, a space and its failure, if any.
};

using command_handler = std::function<void(control_command, result_handler)>;

/// Accepts requests only from this process's effective user and from root.
class control_server {
 public:
  /// Listens on `address`, or throws `std::runtime_error`. The handlers are called on the server's own thread. The
  /// client's connection stays open until the result handler of its request is destroyed.
  control_server(const os::address& address, std::function<void(restart_request)> on_restart,
                 command_handler on_command = nullptr);

 private:
  void serve_connection();

  os::listener listener_;
  std::function<void(restart_request)> on_restart_;
  command_handler on_command_;
  os::input_thread thread_;
};

/// Requests a restart and blocks until `completion`. Throws `std::runtime_error` if no supervisor listens on `address`,
/// or if it belongs to another user and the caller is not root.
restart_result request_restart(const os::address& address,
                               restart_completion completion = restart_completion::old_stopped_accepting);
/// Sends `command` and blocks until its result. It throws as `request_restart` does, and also at `deadline`.
restart_result send_control_command(const os::address& address, control_command command, time_point deadline = never);

}  // namespace lastcall::cli
