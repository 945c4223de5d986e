#pragma once

#include <cstddef>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <span>
#include <vector>

#include "server/acceptor.hpp"
#include "server/handoff/handoff_receiver.hpp"
#include "server/handoff/handoff_sender.hpp"
#include "server/shard_set.hpp"

namespace lastcall {

/// A further listening socket of a server.
struct server_listener {
  std::unique_ptr<os::listener> socket;
  const tls_context* tls = nullptr;  ///< Null for cleartext.
};

/// One or more listening sockets, and their connections on a set of event loops. It drains them as its lifecycle
/// advances. Construct it before the loops run, and destroy it after they have stopped. All its methods are
/// thread-safe.
class server {
 public:
  /// `accept_loop` may be one of `loops`. Each of `extra_listeners` gets a copy of `context` with its own `tls`.
  server(server_context context, std::span<event_loop* const> loops, event_loop& accept_loop,
         std::unique_ptr<os::listener> listener, std::vector<server_listener> extra_listeners = {});

  /// Returns the address of the first listener.
  [[nodiscard]] const os::address& get_address() const noexcept { return acceptors_.front().get_address(); }
  [[nodiscard]] const route_table& get_routes() const noexcept { return context_.routes; }
  [[nodiscard]] const std::shared_ptr<memory_budget>& get_buffer_memory() const noexcept {
    return context_.buffer_memory;
  }
  [[nodiscard]] std::size_t get_connection_count() const noexcept { return shards_.count_connections(); }
  /// Returns one element for each route, in the order of `get_routes`.
  [[nodiscard]] std::vector<route_traffic> get_traffic() const;
  [[nodiscard]] request_activity get_activity() const;

  void enter_phase(phase next);
  /// Starts accepting on shared sockets, unless the server is a standby.
  void start_accepting();
  /// Calls `callback`, on any thread, after the drain has stopped accepting connections on every listener.
  void on_accepting_stopped(std::function<void()> callback);
  /// See `acceptor::release_listener`.
  void release_listener();

  // server_handoff.cpp defines these.

  /// Passes each cleartext HTTP/1 connection through `channel` at its next request boundary. It replaces any earlier
  /// channel. Call it before the standby or the stop begins, so that no response closes its connection.
  void send_connections(os::descriptor channel);
  /// Takes the connections that a predecessor passes through `channel`, until a standby or a stop begins.
  void receive_connections(os::descriptor channel);
  /// Stops accepting, and gracefully closes the connections that no successor takes. Requests and streams continue.
  void enter_standby();
  /// Reverts `enter_standby` and `send_connections`.
  void resume();
  /// Makes last call leave WebSockets and subscriptions open until `close_streams`. Call it before the stop begins.
  void keep_streams() { context_.handoff->keeps_streams = true; }
  /// Begins the gradual close of the streams that `keep_streams` has kept.
  void close_streams();

 private:
  void add_listener(server_listener listener, std::span<event_loop* const> loops);
  [[nodiscard]] work_summary get_summary() const;
  void enter_handoff_phase(phase next);

  server_context context_;  ///< The state that all listeners share.
  event_loop& accept_loop_;
  std::deque<server_context> listener_contexts_;
  shard_set shards_;
  std::deque<acceptor> acceptors_;
  handoff_sender sender_;
  std::list<handoff_receiver> receivers_;  ///< Only `accept_loop_` uses it.
  std::shared_ptr<void> summary_registration_;
};

}  // namespace lastcall
