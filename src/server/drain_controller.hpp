#pragma once

#include <optional>

#include <lastcall/core/work.hpp>

#include "io/event_loop.hpp"
#include "io/timer.hpp"
#include "server/connection/connection_set.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// Applies a standby and the phases of a stop to the connections and requests of one event loop. It holds one unit of
/// tracked work, which delays the stop until the last of them has ended.
class drain_controller {
 public:
  /// The constructor does not access `connections`, which may be constructed later.
  drain_controller(const server_context& server, event_loop& loop, connection_set& connections);

  /// Posts the actions of `next` to the event loop. Thread-safe.
  void enter_phase(phase next);
  /// Posts the actions that follow a change of the server's `handoff_state`. Thread-safe.
  void apply_handoff_state();
  /// Begins to close the streams that `server_context::keeps_streams` has kept, at last call or now. Thread-safe.
  void close_streams();
  /// Reports that the acceptor will pass no more sockets to this loop. Thread-safe.
  void on_listener_closed();
  /// Releases the tracked work if last call has begun, the listener is closed, and no connection or request remains.
  void release_work_if_drained() noexcept;

 private:
  void enter_last_call();
  void start_idle_grace();
  void update_idle_grace();
  void close_streams_if_due();
  [[nodiscard]] duration compute_idle_grace(time_point now) const;
  void enter_cut();
  void finish_cut();
  void update_counting_deadline();

  const server_context& server_;
  event_loop& loop_;
  connection_set& connections_;
  std::optional<work_tracker::holder> work_;
  timer idle_grace_timer_;
  timer cut_timer_;
  bool is_listener_closed_ = false;
  bool has_stream_timeout_expired_ = false;
};

}  // namespace lastcall
