#pragma once

#include <fcntl.h>
#include <sys/socket.h>

#include <array>
#include <memory>
#include <string>
#include <utility>

#include "os/net/listener.hpp"
#include "service/runtime.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {

/// The two ends of a channel for `handoff_protocol`.
struct handoff_channel {
  handoff_channel() {
    std::array<int, 2> numbers{};
    os::check_syscall(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, numbers.data()),
                      "socketpair");
    sending_end = os::descriptor{numbers[0]};
    receiving_end = os::descriptor{numbers[1]};
  }

  os::descriptor sending_end;
  os::descriptor receiving_end;
};

/// A service on a shared listener, which a test controls as `lastcall run` would. GET /name responds with its name.
class handoff_service : public test_service {
 public:
  /// Unless `overrides` has an idle grace, a drain waits for the next request of each idle connection.
  handoff_service(const os::listener& shared_listener, const std::string& name, lastcall::settings overrides = {})
      : test_service{with_default_idle_grace(std::move(overrides))} {
    os::descriptor duplicate{::fcntl(shared_listener.get(), F_DUPFD_CLOEXEC, 0)};
    get_runtime().set_hosting_options({.sockets = {.main = std::make_unique<os::listener>(std::move(duplicate))}});
    get("/name", [name](request&) { return text(name); });
    add_basic_routes();
  }

  /// Starts the service, and accepts connections.
  void start_serving() {
    start();
    get_server().start_accepting();
  }
  [[nodiscard]] server& get_server() { return get_runtime().get_main_server(); }
  [[nodiscard]] lifecycle& get_lifecycle() { return get_runtime().get_lifecycle(); }

  void connect_to(handoff_service& successor) {
    handoff_channel channel;
    successor.get_server().receive_connections(std::move(channel.receiving_end));
    get_server().send_connections(std::move(channel.sending_end));
  }
  /// Returns the receiving end of a new channel, so that the test acts as the successor.
  os::descriptor connect_to_test() {
    handoff_channel channel;
    get_server().send_connections(std::move(channel.sending_end));
    return std::move(channel.receiving_end);
  }
  void retire() { get_lifecycle().request_stop({.cause = "restart", .succession = succession::successor}); }
  /// Starts `successor`, passes the connections to it, and begins to retire.
  void retire_to(handoff_service& successor) {
    successor.start_serving();
    connect_to(successor);
    retire();
  }

 private:
  static lastcall::settings with_default_idle_grace(lastcall::settings overrides) {
    overrides.limits.idle_grace = overrides.limits.idle_grace.value_or(1h);
    return overrides;
  }
};

/// Returns the name of the service that serves `connection`, followed by " close" if that is its last response.
inline std::string request_service_name(client& connection) {
  const http_response result = connection.send_request(make_get("/name"));
  return result.body + (result.has_connection_close() ? " close" : "");
}

class handoff_fixture : public ::testing::Test {
 protected:
  /// Returns a connection on which `old_service` has sent one response.
  client connect_to_old_service() {
    client connection = old_service.connect();
    EXPECT_EQ(request_service_name(connection), "old");
    return connection;
  }

  gate handler_gate;
  os::listener shared_listener{os::address::parse("127.0.0.1", 0).value()};
  handoff_service new_service{shared_listener, "new", {.threads = 2}};
  handoff_service old_service{shared_listener, "old"};
};

}  // namespace lastcall::testing
