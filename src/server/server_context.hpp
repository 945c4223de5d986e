#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/server/options.hpp>

#include "http/message/protocol_error.hpp"
#include "io/memory_budget.hpp"
#include "io/tls/tls_context.hpp"
#include "os/limits/capacity.hpp"
#include "os/net/address_set.hpp"
#include "server/connection/reuse_intervals.hpp"
#include "server/handoff_state.hpp"
#include "server/request/route_table.hpp"

namespace lastcall {

class connection_set;
struct transferred_connection;

/// The state that all event loops of one listener share. It is read-only, except for the objects behind its pointers.
struct server_context {
  lastcall::lifecycle& lifecycle;
  const route_table& routes;
  lastcall::limits limits;
  const tls_context* tls = nullptr;  ///< Null for a cleartext server.
  bool has_metrics = false;
  bool access_log = false;
  log_sink access_log_sink = [&owner = lifecycle](log_record record) { owner.log(std::move(record)); };
  os::address_set trusted_proxies{};  ///< The peers whose forwarding headers are believed.
  /// A proxy accepts any request target, logs requests that exceed a size limit, and never sends 503 to `EventSource`.
  bool is_proxy = false;
  /// False for the admin server, which stays open until the process exits and whose requests are not tracked.
  bool drains = true;
  bool over_tcp = true;           ///< False for a Unix socket.
  std::uint64_t listener_id = 0;  ///< See `os::listener::get_id`.
  std::size_t loop_count = 1;
  std::size_t listener_count = 1;
  /// The budget for the buffers of requests, responses and messages.
  std::shared_ptr<memory_budget> buffer_memory =
      std::make_shared<memory_budget>(limits.max_buffered_bytes.value_or(SIZE_MAX));
  /// The budget for the TLS, HTTP/2 and WebSocket state that lasts as long as its connection.
  std::shared_ptr<memory_budget> connection_memory = std::make_shared<memory_budget>(os::get_usable_memory() / 4);
  std::shared_ptr<lastcall::reuse_intervals> reuse_intervals = std::make_shared<lastcall::reuse_intervals>();
  std::shared_ptr<handoff_state> handoff = std::make_shared<handoff_state>();
  /// Makes every event loop evict stalled clients that hold memory. Thread-safe.
  std::function<void()> report_memory_shortage = [] {};
  /// Passes a connection of the given set to the server's `handoff_sender`. Thread-safe.
  std::function<void(connection_set&, transferred_connection&&)> hand_off{};

  /// Returns the idle grace that applies outside a drain, and in a drain that does not wait for connection reuse.
  [[nodiscard]] duration get_min_idle_grace() const noexcept {
    return limits.idle_grace.value_or(lastcall::reuse_intervals::default_idle_grace);
  }

  /// Returns the interval at which an HTTP/2 session checks its streams for timeouts.
  [[nodiscard]] duration get_stream_check_interval() const noexcept {
    return std::min(limits.body_timeout, limits.write_timeout) / 4;
  }

  /// Returns true if each request must be recorded in the metrics or the access log.
  [[nodiscard]] bool records_requests() const noexcept { return has_metrics || access_log; }

  [[nodiscard]] http::head_limits get_head_limits() const noexcept {
    return {.max_head_bytes = limits.max_header_bytes,
            .max_target_bytes = limits.max_target_bytes,
            .accepts_any_target = is_proxy};
  }

  /// Returns the lifecycle's current phase. Decisions about a request use this instead of the announcement that reaches
  /// an event loop later, so that a request which is sent after `request_stop` has returned is always late.
  [[nodiscard]] lastcall::phase get_phase() const noexcept { return drains ? lifecycle.get_phase() : phase::run; }

  /// Returns true while HTTP/1 connections move to a successor instead of closing. TLS state cannot move.
  [[nodiscard]] bool is_handing_off() const noexcept { return handoff->has_successor && tls == nullptr; }
  [[nodiscard]] bool is_standby() const noexcept { return handoff->is_standby; }
  /// Returns true if keep-alive connections must leave this process, which is in a stop or a standby.
  [[nodiscard]] bool is_closing_connections() const noexcept { return get_phase() >= phase::lame_duck || is_standby(); }
  /// Returns true if WebSockets and subscriptions stay open after last call has begun.
  [[nodiscard]] bool keeps_streams() const noexcept { return handoff->keeps_streams; }
};

}  // namespace lastcall
