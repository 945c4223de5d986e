#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "proxy/upstream/balancer.hpp"
#include "proxy/upstream/routing_table.hpp"
#include "proxy/upstream/upstream_pool.hpp"

namespace lastcall::proxy {

/// Leases a connection to a backend for each request of one event loop, and holds requests while no backend or
/// descriptor is available. Use it only on that loop.
class upstream_router {
 public:
  upstream_router(proxy_context& context, event_loop& loop, std::size_t max_sockets)
      : resources_{.context = context, .loop = loop, .socket_quota = http_client::descriptor_quota{max_sockets}} {}

  /// Returns without waiting. The lease may be empty, or not yet connected.
  [[nodiscard]] upstream_lease try_lease(request& downstream, const client_affinity& affinity);
  /// Retries until a lease is connected, starting with the result `attempt` of `try_lease`. Each attempt selects a
  /// backend again. Returns an empty lease after `HOLD_MS`.
  [[nodiscard]] task<upstream_lease> await_lease(request& downstream, const client_affinity& affinity,
                                                 upstream_lease attempt);

  /// Routes by `table` from now on, and retires with `schedule` each backend that has left the table.
  void set_routes(const routing_table& table, const close_schedule& schedule);
  /// Closes the streams of every present and future backend. The frontend calls this at last call.
  void close_streams(const close_schedule& schedule);
  /// Closes the streams that `target` had when it was retired.
  void close_retired_streams(const backend& target, const close_schedule& schedule);
  void cut_requests(const backend& target, const std::string& reason, cut_scope scope);
  /// Rejects requests immediately while there is no backend. Call it when no further app will start.
  void stop_holding();

 private:
  [[nodiscard]] upstream_lease lease_from_selected_pool(request& downstream, const client_affinity& affinity);
  task<upstream_lease> wait_in_hold_queue(request& downstream, const client_affinity& affinity, time_point deadline);
  /// Returns a pool for each of `routes`, and adds it to `routed_pools_`. A pool that exists is moved from `previous`.
  pool_list add_pools(const std::vector<backend_route>& routes, pool_list& previous);
  [[nodiscard]] pool_list get_pools() const;

  pool_resources resources_;
  balancer balancer_;
  pool_list routed_pools_;                           ///< The pools of the backends in the routing table.
  std::vector<std::weak_ptr<upstream_pool>> pools_;  ///< It includes the retired pools that still have requests.
  std::optional<close_schedule> last_call_schedule_;
  bool holds_requests_ = true;
};

}  // namespace lastcall::proxy
