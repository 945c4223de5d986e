#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <new>
#include <string>
#include <utility>

#include "io/poller.hpp"
#include "io/transport.hpp"
#include "os/net/listener.hpp"
#include "server/connection/close_state.hpp"
#include "server/connection/session.hpp"
#include "server/connection/timeout_queues.hpp"
#include "server/loop_resources.hpp"

namespace lastcall {

/// The interface of a connection for its session and its exchanges. Use it only on the connection's event loop.
///
/// `connection` implements it in the server. A test can implement it without a socket, and read the session's output
/// from `get_output`. The methods that every request calls are not virtual, and the class derives from
/// `poller::watcher` so that a connection has only one vtable pointer.
class session_host : public timeout_entry, protected poller::watcher {
 public:
  session_host(const session_host&) = delete;
  session_host& operator=(const session_host&) = delete;

  [[nodiscard]] loop_resources& get_resources() const noexcept { return resources_; }
  [[nodiscard]] const server_context& get_server() const noexcept { return resources_.get_server(); }
  [[nodiscard]] event_loop& get_loop() const noexcept { return resources_.get_loop(); }
  /// Returns the event loop's cached time, without reading the clock.
  [[nodiscard]] time_point now() const noexcept { return resources_.now(); }
  [[nodiscard]] const os::ip_address& get_peer_address() const noexcept { return peer_address_; }
  /// Returns null for a cleartext connection.
  [[nodiscard]] const tls_channel* get_tls() const noexcept { return transport_.get_tls(); }

  // Scheduling

  /// Calls `session::receive`: before it returns if the loop's buffers are free, and otherwise very soon.
  virtual void schedule_processing() = 0;
  /// Calls `session::receive` after the loop's other pending work. Repeated calls are coalesced.
  virtual void defer_processing() = 0;
  /// Returns a handle with which any thread can request a later call of `session::receive`.
  [[nodiscard]] virtual poller::waker get_waker() const noexcept = 0;
  /// Restarts the timeout of the current wait state.
  void record_progress() noexcept { has_progress_ = true; }

  // Input

  /// Returns an upper bound for the bytes that have arrived and have not been passed to the session.
  [[nodiscard]] virtual std::size_t get_unread_bytes() const noexcept = 0;
  /// Returns true if the client has closed its end and all its input has been read.
  [[nodiscard]] virtual bool has_input_ended() const noexcept = 0;
  /// Returns true if the client has closed its end. It may make a system call.
  [[nodiscard]] virtual bool has_peer_closed() const noexcept = 0;
  /// Returns true if the session must start no further request, because the connection is about to move to a successor
  /// with `input_size` unparsed bytes.
  [[nodiscard]] bool is_paused_for_handoff(std::size_t input_size) const noexcept {
    return get_server().is_handing_off() && can_hand_off(input_size);
  }

  // Output

  /// Sends `slice` after the contents of `get_output()`. See `transport::queue_snapshot`.
  void queue_snapshot(file_slice slice) { transport_.queue_snapshot(resources_.get_buffers(), std::move(slice)); }
  /// Appends `payload` to `get_output()` if it is small, and otherwise passes it to `queue_output`.
  void write_payload(std::string&& payload) {
    constexpr std::size_t max_copied_size = std::size_t{16} << 10U;
    if (payload.size() > max_copied_size) return queue_output(std::move(payload));
    get_output() += payload;
  }
  /// Returns the buffer to which `session::receive` appends. Its contents are sent with one system call.
  [[nodiscard]] std::string& get_output() const noexcept { return resources_.get_buffers().output; }
  /// Sends `chunk` after the contents of `get_output()`, without copying it.
  virtual void queue_output(std::string chunk) = 0;
  /// Sends the content of `pipe` after the contents of `get_output()`. It requires a cleartext connection whose output
  /// is not full, and `queue_output` must not follow it within the same `receive`.
  void splice_output(splice_pipe& pipe) const noexcept {
    resources_.get_buffers().spliced_output = {.pipe = &pipe, .offset = get_output().size()};
  }
  /// Returns true if the session should produce no more output until its next `receive`. A `batch_size` above
  /// `max_output_batch_size` replaces that limit.
  [[nodiscard]] bool is_output_full(std::size_t batch_size = 0) const noexcept {
    return transport_.is_blocked() || get_output().size() >= std::max(batch_size, max_output_batch_size);
  }
  /// Records that the output so far includes a response or a message, which must be delivered before the close.
  void mark_response_output() noexcept { transport_.mark_response_output(); }
  /// Returns the number of bytes of responses and messages that the client has not acknowledged.
  [[nodiscard]] virtual std::size_t get_undelivered_bytes() const noexcept = 0;
  /// Records that a request of this connection was counted as finished during the stop.
  void record_finished_during_stop() noexcept { ++finished_during_stop_count_; }

  // Closing

  /// Reports that the last output has been produced. Later input is discarded, and the socket closes after delivery.
  /// If `may_receive_input` is true, the socket lingers so that such input does not cause a reset.
  void begin_close(bool may_receive_input) noexcept { close_state_.begin_close(may_receive_input); }
  /// Returns true if `begin_close` has been called or the socket is closed.
  [[nodiscard]] bool is_closing() const noexcept { return !close_state_.is_open(); }
  /// Makes the close send a reset instead of a FIN.
  void enable_reset_on_close() noexcept { close_state_.enable_reset(); }
  /// Makes this event loop disconnect its stalled clients that hold memory, at its next check.
  virtual void request_eviction() = 0;
  /// Resets the connection after a failed allocation. During a stop, that is reported as a loss. The host may be
  /// deleted before this returns, unless it is being processed.
  virtual void abort_out_of_memory() noexcept = 0;

  /// Calls `action`. If that throws `std::bad_alloc`, it aborts this connection and no other.
  void run_guarded(auto action) {
    try {
      action();
    } catch (const std::bad_alloc&) {
      abort_out_of_memory();
    }
  }

 protected:
  /// A test may omit `accepted`.
  explicit session_host(loop_resources& resources, os::accepted_socket accepted = {}) noexcept
      : resources_{resources}, transport_{std::move(accepted.socket)}, peer_address_{accepted.peer} {}
  ~session_host() = default;

  [[nodiscard]] virtual bool can_hand_off(std::size_t /*input_size*/) const noexcept { return false; }

 private:
  friend class connection;

  static constexpr std::size_t max_output_batch_size = std::size_t{64} << 10U;

  // The first three members fit in the tail padding of `timeout_entry`.
  close_state close_state_;
  bool has_progress_ = false;
  std::uint32_t finished_during_stop_count_ = 0;
  loop_resources& resources_;
  transport transport_;
  os::ip_address peer_address_;
};

}  // namespace lastcall
