#pragma once

#include <deque>
#include <memory>
#include <optional>

#include <lastcall/core/time.hpp>

#include "client/connection.hpp"
#include "client/descriptor_quota.hpp"
#include "io/event_loop.hpp"
#include "io/timer.hpp"
#include "os/net/address.hpp"

namespace lastcall::http_client {

/// Opens the connections of one event loop to one server, and stores the idle ones for reuse. Use it only on that loop.
///
/// A request that crosses the server's close of an idle connection may or may not have run, so it cannot be sent again.
/// The pool therefore reuses a connection only for a small part of the server's keep-alive timeout.
class connection_pool {
 public:
  /// `quota` limits the open connections, and must outlive them. If `idle_timeout` is set, a connection is reused for
  /// that long, or for half of the timeout in the server's `Keep-Alive` header if that is less.
  connection_pool(event_loop& loop, const os::address& address, descriptor_quota& quota,
                  std::optional<duration> idle_timeout = {})
      : loop_{loop}, quota_{quota}, idle_timeout_{idle_timeout}, address_{address} {}
  connection_pool(const connection_pool&) = delete;
  connection_pool& operator=(const connection_pool&) = delete;
  ~connection_pool() = default;

  /// Removes and returns the most recently used idle connection, or returns null if none is safe to reuse.
  /// `has_pending_requests` is true if the server has not completed an earlier request.
  [[nodiscard]] std::shared_ptr<connection> take_idle_connection(bool has_pending_requests);
  /// Begins a new connection whose queued output is charged to `budget`. Returns null if the quota is exhausted.
  [[nodiscard]] std::shared_ptr<connection> open_connection(memory_budget& budget);
  /// Sets the address of later connections, for a server that has several.
  void set_address(const os::address& address) noexcept { address_ = address; }
  /// Makes `take_idle_connection` ask the kernel whether the server has closed a connection that has been idle for over
  /// 1 ms. A loop that runs user code may not have seen that event yet.
  void enable_close_check() noexcept { checks_for_close_ = true; }
  [[nodiscard]] bool has_idle_connections() const noexcept { return !idle_connections_.empty(); }
  /// Stores `released` if it can carry another request, and otherwise closes it.
  void release_connection(const std::shared_ptr<connection>& released) noexcept;
  void close_idle_connections() noexcept { idle_connections_.clear(); }

 private:
  struct idle_entry {
    std::shared_ptr<http_client::connection> connection;
    time_point idle_since;
    time_point expires_at;
  };

  [[nodiscard]] duration get_reuse_period(const http::response_framing& framing) const noexcept;
  void set_expiry_timer(time_point due);
  void close_expired_connections();

  event_loop& loop_;
  descriptor_quota& quota_;
  std::deque<idle_entry> idle_connections_;  ///< The most recently used connection is last.
  timer expiry_timer_;
  time_point expiry_timer_due_ = never;
  std::optional<duration> idle_timeout_;
  bool checks_for_close_ = false;
  os::address address_;
};

}  // namespace lastcall::http_client
