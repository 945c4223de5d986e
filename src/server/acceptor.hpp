#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>

#include "io/event_loop.hpp"
#include "io/poller.hpp"
#include "io/timer.hpp"
#include "os/net/listener.hpp"
#include "server/shard_set.hpp"

namespace lastcall {

/// Accepts connections from one listening socket, and passes each to the shard that has the fewest. At last call it
/// empties the kernel's accept queue before it closes the socket, unless another process shares that socket.
/// All its public methods are thread-safe.
class acceptor final : poller::watcher {
 public:
  /// Construct it before `loop` runs.
  acceptor(const server_context& server, event_loop& loop, shard_set& shards, std::unique_ptr<os::listener> listener);
  acceptor(const acceptor&) = delete;
  acceptor& operator=(const acceptor&) = delete;
  ~acceptor() = default;

  [[nodiscard]] const os::address& get_address() const noexcept { return address_; }
  /// Returns the number of connections in the accept queue, or 0 if another process shares the socket.
  [[nodiscard]] std::size_t get_queued_count() const;

  /// Stops accepting if the server is a standby, and otherwise starts. Until the first call, the connections of a
  /// shared socket are left to other processes.
  void update_accepting();
  void enter_phase(phase next);
  /// Leaves a shared socket to a successor, for a server that does not drain. While clients remain connected, it delays
  /// the stop by at most the minimum idle grace.
  void release_listener();
  /// Calls `callback` on the event loop after the listener has closed.
  void on_listener_closed(std::function<void()> callback);

 private:
  enum class batch_result : std::uint8_t { queue_empty, more_queued, at_capacity };

  static constexpr std::size_t batch_size = 64;
  static constexpr std::chrono::milliseconds retry_delay{10};

  void on_events(std::uint32_t events) override;
  batch_result accept_batch(std::size_t max_count);
  void set_watching(bool should_watch);
  /// Sheds connections, and pauses accepting until they have had time to close.
  void handle_overload();

  // These are the steps of last call, in order.
  void begin_queue_drain(bool is_fenced);
  void wait_for_handshakes();
  void drain_queue();
  void close_listener();

  /// Calls `action` after `delay`, unless the listener has closed by then.
  void schedule_step(duration delay, void (acceptor::*action)());
  void wait_for_clients(work_tracker::holder work, time_point deadline);

  const server_context& server_;
  event_loop& loop_;
  shard_set& shards_;
  mutable std::mutex listener_mutex_;  ///< Other threads hold it to use `listener_`, and the loop holds it to reset it.
  std::unique_ptr<os::listener> listener_;
  os::address address_;
  poller::registration registration_;
  timer retry_timer_;
  timer close_timer_;
  time_point handshake_deadline_;
  std::function<void()> on_closed_;
  time_point next_warning_time_;
  std::size_t remaining_accept_count_ = 0;  ///< Bounds `drain_queue` if new connections can still arrive.
  bool is_watching_ = false;
};

}  // namespace lastcall
