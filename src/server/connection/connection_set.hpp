#pragma once

#include <atomic>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <functional>

#include <lastcall/core/phase.hpp>
#include <lastcall/core/work.hpp>

#include "io/loop_counter.hpp"
#include "os/net/listener.hpp"
#include "server/connection/timeout_queues.hpp"
#include "server/handoff/transferred_connection.hpp"
#include "server/loop_resources.hpp"

namespace lastcall {

class connection;

/// Owns the connections of one event loop, and their timeouts. Unless a method is marked thread-safe, call it only on
/// that loop.
///
/// `loop_resources` is a private base instead of a member, so that a connection reaches both objects through one
/// reference. A second reference would enlarge every idle connection.
class connection_set : private loop_resources {
 public:
  /// Defers the deletion of closed connections until the outermost scope ends, so that no caller holds a dangling
  /// pointer.
  class processing_scope {
   public:
    explicit processing_scope(connection_set& connections) noexcept : set_{connections} {
      assert(set_.get_loop().is_current_or_stopped());
      ++set_.scope_depth_;
    }
    processing_scope(const processing_scope&) = delete;
    processing_scope& operator=(const processing_scope&) = delete;
    ~processing_scope() {
      const bool is_outermost = set_.scope_depth_ == 1;
      if (is_outermost && set_.get_server().buffer_memory->is_constrained()) set_.callbacks_.on_memory_pressure();
      --set_.scope_depth_;
      if (is_outermost && set_.timeouts_.get_oldest(wait_state::deletion) != nullptr) set_.delete_closed_connections();
    }

   private:
    connection_set& set_;
  };

  /// The callbacks run on the event loop, and must not throw.
  struct callbacks {
    /// Runs after connections have been deleted, and after the last request of a drain has ended.
    std::function<void()> on_work_ended;
    /// Runs at the end of each outermost `processing_scope` while `buffer_memory` is constrained.
    std::function<void()> on_memory_pressure;
    /// Runs when a session requests the eviction of stalled clients.
    std::function<void()> on_eviction_request;
  };

  connection_set(const server_context& server, event_loop& loop, callbacks handlers);
  connection_set(const connection_set&) = delete;
  connection_set& operator=(const connection_set&) = delete;
  ~connection_set();

  [[nodiscard]] loop_resources& get_resources() noexcept { return *this; }
  [[nodiscard]] const loop_resources& get_resources() const noexcept { return *this; }
  /// Returns the set whose `get_resources` returned `resources`.
  [[nodiscard]] static connection_set& from_resources(loop_resources& resources) noexcept {
    return static_cast<connection_set&>(resources);
  }

  /// Starts a connection for `accepted` on the event loop. Thread-safe.
  void adopt_socket(os::accepted_socket accepted, connection_history history);
  /// Closes up to `count` connections: first those that have been idle for the minimum idle grace, then those that
  /// linger after their last response, and then those whose client has stalled. Thread-safe.
  void shed_connections(std::size_t count);
  /// Includes the sockets that have been adopted and not yet started, and those in a handoff. Thread-safe.
  [[nodiscard]] std::size_t size() const noexcept { return connection_count_.load(std::memory_order_relaxed); }
  /// Adds the lost responses, and the connections that delay a stop, to `summary`. Thread-safe.
  void add_to_summary(work_summary& summary) const;

  // For a handoff

  /// Passes `leaving` to `server_context::hand_off`. It counts in `size`, and so delays a stop, until `finish_handoff`.
  void begin_handoff(transferred_connection leaving);
  /// Reports that a successor has taken one connection, or that `adopt_socket` has been called for it. Thread-safe.
  void finish_handoff();

  // For the drain

  /// Returns the last phase that has been announced on this loop. It can lag behind `server_context::get_phase`.
  [[nodiscard]] phase get_announced_phase() const noexcept { return announced_phase_; }
  /// `next` is `last_call` or `cut`. Shortens the timeouts for the drain; later connections are cut if `next` is `cut`.
  void announce_phase(phase next);
  /// Returns the time for which a connection must have been idle before a drain closes it.
  [[nodiscard]] duration get_idle_grace() const noexcept { return idle_grace_; }
  /// Replaces the keep-alive timeout with `idle_grace`, if that is shorter.
  void set_idle_grace(duration idle_grace);
  /// Reverts `set_idle_grace`.
  void restore_keep_alive();
  /// Returns the time until which `connection::finish_cut` parses unread requests in order to count them.
  [[nodiscard]] time_point get_counting_deadline() const noexcept { return counting_deadline_; }
  void set_counting_deadline(time_point deadline) noexcept { counting_deadline_ = deadline; }
  /// Calls `action` on every connection. A failed allocation aborts only the connection on which it occurs.
  void for_each_connection(void (connection::*action)());

  // For connections

  [[nodiscard]] timeout_queues& get_timeouts() noexcept { return timeouts_; }
  [[nodiscard]] bool is_in_scope() const noexcept { return scope_depth_ > 0; }
  /// Returns the connection that is using the loop's transport buffers, or null.
  [[nodiscard]] const connection* get_active_connection() const noexcept { return active_connection_; }
  void set_active_connection(const connection* active) noexcept { active_connection_ = active; }
  void request_eviction() const { callbacks_.on_eviction_request(); }
  /// Moves `target` to `wait_state::delivery`, whose timeout is the polling interval.
  void schedule_delivery_check(connection& target);
  /// Reports `responses` that were counted as finished and will not arrive. They are the last responses of a
  /// connection on which `finished_during_stop_count` requests have finished since the stop began.
  void report_lost_responses(const work_item& responses, std::uint64_t finished_during_stop_count);

 private:
  void start_connection(os::accepted_socket accepted, connection_history history);
  void on_timeout(timeout_entry& entry);
  /// Calls `action` on up to `count` connections that have been in `state` for `min_wait_time` at `current_time`,
  /// oldest first. Returns the number of calls.
  std::size_t shed_oldest(wait_state state, duration min_wait_time, time_point current_time, std::size_t count,
                          void (connection::*action)());
  /// Closes up to `count` lingering connections, and returns their number.
  std::size_t shed_lingering(std::size_t count);
  void delete_closed_connections() noexcept;

  callbacks callbacks_;
  timeout_queues timeouts_;
  const connection* active_connection_ = nullptr;
  int scope_depth_ = 0;
  phase announced_phase_ = phase::run;
  duration idle_grace_;
  time_point counting_deadline_;
  loop_counter undelivered_count_;
  loop_counter undelivered_from_stop_count_;
  alignas(64) std::atomic<std::size_t> connection_count_{0};  // The acceptor's thread writes to this cache line.
};

}  // namespace lastcall
