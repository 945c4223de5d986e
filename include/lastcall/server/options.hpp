#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>

#include <lastcall/core/time.hpp>
#include <lastcall/io/tls_settings.hpp>

namespace lastcall {

/// The policy of a route from last call on. A request is late if it arrives, or reaches the front of its pipeline,
/// after last call has begun.
enum class drain : std::uint8_t {
  finish,  ///< Running and late requests are served.
  reject,  ///< Running requests finish, and late requests get 503.
  cancel,  ///< Running handlers are cancelled, which does not count as a loss. Other requests get 503.
};

/// The size of a thread pool for blocking code.
struct pool_size {
  std::size_t threads = 0;
  /// The maximum number of queued jobs, or `automatic_queue`. A request that exceeds it gets 503.
  std::size_t queue = 0;
};

/// An unset option is inherited from the enclosing group, and then from the service's settings.
struct route_options {
  std::optional<lastcall::drain> drain{};
  /// The time after last call for which requests may run. A request that exceeds it is cut, and counts as a loss.
  std::optional<duration> drain_budget{};
  /// The maximum time from the start of the middleware to the response, or to the head of a stream. A request that
  /// exceeds it is cancelled and gets 504.
  std::optional<duration> timeout{};
  /// If true, the handler is cancelled when the client closes its end. A half-close is indistinguishable from a close.
  std::optional<bool> cancel_on_leave{};
  /// Overrides `limits::max_body_bytes`.
  std::optional<std::size_t> max_body_bytes{};
  /// If `threads` is above zero, the route's blocking handlers run on a dedicated pool of this size.
  pool_size blocking{};
};

/// The size limits and timeouts of a server.
struct limits {
  std::size_t max_header_bytes = std::size_t{32} << 10U;
  std::size_t max_target_bytes = std::size_t{8} << 10U;
  std::size_t max_body_bytes = std::size_t{16} << 20U;
  /// The budget for partly read requests, bodies that handlers own, and unsent responses. The default is a quarter of
  /// the memory that the process may use.
  std::optional<std::size_t> max_buffered_bytes{};
  std::size_t max_json_depth = 32;
  std::size_t max_connections = 100'000;
  /// The maximum number of concurrent requests on one HTTP/2 connection.
  std::size_t max_streams = 128;
  /// The timeout for the whole TLS handshake.
  duration handshake_timeout = std::chrono::seconds{10};
  /// The timeout for the whole request head, from its first byte.
  duration header_timeout = std::chrono::seconds{10};
  /// The timeout for each KiB of a request body.
  duration body_timeout = std::chrono::seconds{30};
  /// The maximum time for which a client may accept no bytes of a pending response.
  duration write_timeout = std::chrono::seconds{30};
  /// The timeout of an idle connection. The default exceeds the idle timeouts of common load balancers (600 s).
  duration keep_alive = std::chrono::seconds{620};
  /// The keep-alive timeout from last call on. If unset, it is derived from the observed connection reuse intervals.
  std::optional<duration> idle_grace{};
  /// At last call, the closes of WebSockets and subscriptions are spread over at most this time, so that their clients
  /// do not all reconnect at once.
  duration close_window = std::chrono::seconds{2};
};

}  // namespace lastcall
