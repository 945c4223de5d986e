#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/service/service.hpp>

#include "service/listeners.hpp"

namespace lastcall {

class event_loop;

/// The options that a host selects for a service, and that are not settings.
struct hosting_options {
  /// The sockets to adopt. If `sockets.main` is null, the service binds the ports of its settings.
  listeners sockets;
  /// Sets `server_context::is_proxy`.
  bool is_proxy = false;
  /// If false, the service omits its "ready" log record, because the host logs its own.
  bool logs_ready = true;
};

/// A service inside another component of Lastcall, its host, which supplies the sockets and drives the lifecycle. The
/// proxy is such a host. The destructor is not virtual, so do not delete an instance through a `service*`.
class hosted_service : public service {
 public:
  hosted_service(std::string name, lastcall::settings fields, hosting_options options);

  /// Calls `start`, and then begins to accept on the adopted sockets, even if another process also holds them.
  void start_accepting();
  /// Stores the output of `lastcall status --json` for the admin pages. Thread-safe.
  void set_supervisor_status(std::string_view document);

  [[nodiscard]] lifecycle& get_lifecycle() const noexcept;
  /// Returns the event loops that run handlers. The vector is empty until the service starts.
  [[nodiscard]] const std::vector<event_loop*>& get_event_loops() const noexcept;
};

}  // namespace lastcall
