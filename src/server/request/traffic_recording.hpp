#pragma once

// Reports requests to the lifecycle's `traffic_monitor`. Most requests end at the first comparison of each function.

#include <lastcall/http/request.hpp>

#include "core/traffic_monitor.hpp"
#include "server/request/route_table.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// Returns true if `incoming` is a probe of Kubernetes. Those continue until the exit, whatever their result is.
inline bool is_kubelet_probe(const request& incoming) noexcept {
  return incoming.header("User-Agent").value_or("").starts_with("kube-probe/");
}

/// Records that the head of `incoming` arrived at `now`, unless it is a probe.
inline void record_arrival(const server_context& server, const request& incoming, const route& target,
                           time_point now) noexcept {
  traffic_monitor& traffic = server.lifecycle.get_traffic_monitor();
  if (!traffic.is_arrival_due(now)) [[likely]] {
    return;
  }
  if (server.drains && !target.is_probe() && !is_kubelet_probe(incoming)) traffic.record_arrival(now);
}

/// Records that `incoming` took `elapsed`, unless it is a WebSocket or a subscription, which a drain closes.
inline void record_duration(const server_context& server, const request& incoming, const route& target,
                            duration elapsed) noexcept {
  if (elapsed < traffic_monitor::min_recorded_duration) [[likely]] {
    return;
  }
  // The proxy forwards streams on an ordinary route.
  const bool is_proxied_stream = server.is_proxy && (incoming.header("Sec-WebSocket-Key").has_value() ||
                                                     incoming.header("Accept") == "text/event-stream");
  if (!server.drains || target.is_probe() || target.is_long_lived() || is_proxied_stream) return;
  server.lifecycle.get_traffic_monitor().record_duration(clock::now(), elapsed);
}

}  // namespace lastcall
