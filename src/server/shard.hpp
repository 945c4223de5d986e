#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "io/event_loop.hpp"
#include "os/net/listener.hpp"
#include "server/connection/connection_set.hpp"
#include "server/drain_controller.hpp"
#include "server/limits/memory_relief.hpp"
#include "server/request/response_metrics.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// The requests of a server, without probes.
struct request_activity {
  std::uint64_t response_count = 0;
  std::uint64_t error_count = 0;   ///< The part of `response_count` with a 5xx status.
  std::uint64_t active_count = 0;  ///< The running handlers, including those of streams.

  bool operator==(const request_activity&) const = default;
};

/// The part of a server that serves one listener on one event loop. It connects that loop's components, and is their
/// interface for the acceptor and the server. All its methods are thread-safe.
class shard {
 public:
  shard(const server_context& server, event_loop& loop);

  void adopt_socket(os::accepted_socket accepted, connection_history history = {}) {
    connections_.adopt_socket(std::move(accepted), std::move(history));
  }
  /// Closes up to `count` idle or stalled connections.
  void shed_connections(std::size_t count) { connections_.shed_connections(count); }
  /// Disconnects stalled clients that hold memory, until the shortage has ended.
  void request_eviction() { memory_relief_.request_eviction(); }
  void enter_phase(phase next) { drain_.enter_phase(next); }
  void apply_handoff_state() { drain_.apply_handoff_state(); }
  void close_streams() { drain_.close_streams(); }
  /// Reports that `adopt_socket` will not be called again.
  void on_listener_closed() { drain_.on_listener_closed(); }

  [[nodiscard]] const server_context& get_server() const noexcept { return connections_.get_resources().get_server(); }
  [[nodiscard]] event_loop& get_loop() const noexcept { return connections_.get_resources().get_loop(); }
  [[nodiscard]] std::size_t get_connection_count() const noexcept { return connections_.size(); }
  [[nodiscard]] work_summary get_summary() const;
  /// Adds this shard's counts to `totals`, which has one element for each route.
  void add_traffic_to(std::vector<route_traffic>& totals) const;
  void add_activity_to(request_activity& totals) const;

 private:
  // `connections_` is last because its destructor can call the other two members.
  drain_controller drain_;
  memory_relief memory_relief_;
  connection_set connections_;
};

}  // namespace lastcall
