#pragma once

#include <cstdint>
#include <memory>
#include <string>

#include <boost/intrusive/list.hpp>

#include "client/connection_pool.hpp"
#include "io/close_scheduler.hpp"
#include "io/event_loop.hpp"
#include "io/timer.hpp"
#include "proxy/proxy_context.hpp"
#include "proxy/upstream/hold_queue.hpp"
#include "proxy/upstream/routing_table.hpp"
#include "proxy/upstream/upstream_lease.hpp"

namespace lastcall::proxy {

/// The times by which a pool closes its subscriptions and WebSockets.
struct close_schedule {
  duration window{};    ///< The close requests are spread over at most this time.
  time_point deadline;  ///< A WebSocket may continue a reply until this time.
};

/// The state that the pools of one event loop share.
struct pool_resources {
  proxy_context& context;
  event_loop& loop;
  http_client::descriptor_quota socket_quota;
  hold_queue held_requests{};
};

/// Leases the connections of one event loop to one backend, and tracks the leases so that it can drain the backend.
/// Each lease shares ownership of the pool, which therefore releases `usage_token` when its last request has ended.
class upstream_pool : public std::enable_shared_from_this<upstream_pool> {
 public:
  upstream_pool(pool_resources& resources, std::shared_ptr<backend> target, std::shared_ptr<void> usage_token);

  [[nodiscard]] backend& get_backend() const noexcept { return *backend_; }
  [[nodiscard]] const proxy_context& get_context() const noexcept { return resources_.context; }
  [[nodiscard]] time_point get_close_deadline() const noexcept { return close_deadline_; }
  [[nodiscard]] bool is_retired() const noexcept { return state_ == pool_state::retired; }
  [[nodiscard]] bool is_draining() const noexcept {
    return is_retired() || stream_state_ == stream_state::closing || get_context().is_stopping;
  }
  /// Returns false for a short time after a connection to the backend has failed.
  [[nodiscard]] bool is_available(time_point now) const noexcept { return now >= available_at_; }

  /// Leases an idle connection, or else begins a new one. Returns an empty lease if the descriptor quota is exhausted.
  [[nodiscard]] upstream_lease try_lease(request& downstream);

  /// Requests the close of all present and future streams. A later call can only make the deadline earlier.
  void close_streams(const close_schedule& schedule);
  void close_idle_connections() noexcept { connections_.close_idle_connections(); }
  /// Closes the connections on which no request has been sent. A request that was connecting selects a backend again.
  void close_unused_connections();
  /// Calls `close_unused_connections`, and after `stream_drain_timeout` calls `close_streams` with `schedule` delayed
  /// by that time. `try_lease` must not be called again.
  void retire(const close_schedule& schedule);
  /// Cuts every request in `scope` that has been sent to the backend, and logs `reason` for each.
  void cut_requests(const std::string& reason, cut_scope scope);

 private:
  friend upstream_lease;
  using lease_list = boost::intrusive::list<upstream_lease, boost::intrusive::constant_time_size<false>>;

  /// routed -> retired (`retire`).
  enum class pool_state : std::uint8_t { routed, retired };
  /// open -> closing (`close_streams`), in either state of the pool.
  enum class stream_state : std::uint8_t { open, closing };

  void release_connection(const std::shared_ptr<http_client::connection>& upstream) noexcept;
  void add_stream(upstream_lease& lease);
  void request_stream_closes(std::size_t count);

  std::shared_ptr<void> usage_token_;  ///< It is declared first, so it is released after the connections have closed.
  pool_resources& resources_;
  std::shared_ptr<backend> backend_;
  http_client::connection_pool connections_;
  lease_list requests_;         ///< The leases that cannot be closed early.
  lease_list open_streams_;     ///< The leases that can, and whose close has not been requested.
  lease_list closing_streams_;  ///< The leases whose close has been requested.
  close_scheduler close_scheduler_;
  time_point close_deadline_ = never;
  timer stream_drain_timer_;
  time_point available_at_ = time_point::min();
  pool_state state_ = pool_state::routed;
  stream_state stream_state_ = stream_state::open;
};

}  // namespace lastcall::proxy
