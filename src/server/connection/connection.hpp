#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/memory_budget.hpp"
#include "io/poller.hpp"
#include "os/net/listener.hpp"
#include "server/connection/close_state.hpp"
#include "server/connection/delivery_tracker.hpp"
#include "server/connection/input_state.hpp"
#include "server/connection/session.hpp"
#include "server/connection/session_host.hpp"
#include "server/handoff/transferred_connection.hpp"

namespace lastcall {

class connection_set;

/// One accepted socket and its session. It holds no buffer while it is idle. Its rules apply to every protocol:
///
///   connection.cpp          moves bytes between the socket and the session
///   connection_timeout.cpp  selects the wait state and handles its expiry
///   connection_close.cpp    confirms delivery, applies the drain and closes the socket
///   connection_stall.cpp    detects and evicts stalled clients
///   connection_handoff.cpp  passes the socket to a successor
///
/// Except for those of `session_host`, call its methods only within a `connection_set::processing_scope`.
class connection final : public session_host {
 public:
  connection(connection_set& owner, os::accepted_socket accepted, connection_history history);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection();

  /// Starts the first timeout at `idle_since` or now, whichever is earlier, and processes any input that has arrived.
  void start(time_point idle_since);
  /// Handles the expiry of the timeout of the current wait state.
  void on_timeout();

  /// Reacts to a change of the server's `handoff_state`.
  void apply_handoff_state();
  /// Begins the protocol's graceful close.
  void enter_last_call();
  /// Responds to the requests that have arrived, aborts the responses that cannot be completed, and begins to close.
  void enter_cut();
  /// Reports the undelivered responses and the unread requests as cut, and closes.
  void finish_cut();

  /// Returns the size of the connection's buffers if its client has made no progress for `stall_time`, otherwise 0.
  [[nodiscard]] std::size_t measure_stalled_bytes(duration stall_time);
  /// Disconnects a stalled client. An incomplete request first gets a timeout response.
  void evict();
  /// Calls `evict`, unless one more check shows that the client has made progress.
  void evict_if_stalled();
  /// Returns true if the last response was delivered at least `session::close_timeout` ago.
  [[nodiscard]] bool is_lingering() const noexcept;

  /// Closes the socket immediately, if it is still open. `reason` determines which losses are reported.
  void close(close_reason reason);

  void schedule_processing() override;
  void defer_processing() override;
  [[nodiscard]] poller::waker get_waker() const noexcept override;
  [[nodiscard]] std::size_t get_unread_bytes() const noexcept override { return transport_.get_unread_bytes(); }
  [[nodiscard]] bool has_input_ended() const noexcept override { return input_state_.has_ended(); }
  [[nodiscard]] bool has_peer_closed() const noexcept override;
  void queue_output(std::string chunk) override;
  [[nodiscard]] std::size_t get_undelivered_bytes() const noexcept override;
  void request_eviction() override;
  void abort_out_of_memory() noexcept override;

 protected:
  void on_events(std::uint32_t events) override;
  [[nodiscard]] bool can_hand_off(std::size_t input_size) const noexcept override;

 private:
  /// Input that has been read from the socket. The session has consumed the bytes before `offset`.
  struct pending_input {
    std::string bytes;
    std::size_t offset = 0;
    memory_charge charge;
  };

  /// The events for which the socket is in the epoll set. It only moves forward.
  enum class epoll_interest : std::uint8_t { none, input, input_and_output };

  [[nodiscard]] connection_set& get_owner() const noexcept;
  [[nodiscard]] bool is_closed() const noexcept { return close_state_.is_closed(); }

  // connection.cpp
  void process();
  void transfer_until_blocked();
  [[nodiscard]] bool must_yield(int step_count, time_point start_time) const noexcept;
  void read_socket();
  void run_session(std::string_view new_input);
  void store_pending_input(std::string_view new_input, std::size_t consumed_bytes);
  [[nodiscard]] bool must_report_input_end() const noexcept;
  void report_input_end();
  void abort_input(session::input_failure reason);
  void flush_output();
  void update_epoll_interest();

  // connection_timeout.cpp
  [[nodiscard]] wait_state select_wait_state() const noexcept;
  void update_timeout();
  /// Processes the socket once more. Returns true, and restarts the timeout, if the connection made no progress.
  [[nodiscard]] bool confirm_still_waiting();
  void on_idle_timeout();
  [[nodiscard]] bool may_have_request_in_transit() const;

  // connection_close.cpp
  void sample_delivery() noexcept;
  [[nodiscard]] bool has_write_timed_out() const noexcept;
  void check_delivery();
  [[nodiscard]] bool can_close_after_delivery() const;
  [[nodiscard]] bool has_read_crossing_requests() const;
  void discard_input(std::string_view input);
  [[nodiscard]] bool has_exceeded_counting_deadline() const noexcept;
  void report_undelivered_responses();
  /// `error` is the `errno` value of a failed read or write.
  void close_after_error(int error);
  void close_socket();

  // connection_handoff.cpp
  void hand_off_if_ready();

  poller::registration registration_;
  std::unique_ptr<session> session_;
  std::unique_ptr<pending_input> pending_input_;
  [[no_unique_address]] delivery_tracker delivery_;  // The remaining members fit in its tail padding.
  input_state input_state_;
  epoll_interest epoll_interest_ = epoll_interest::none;
  bool must_run_session_ = false;  ///< `session::receive` must be called, even if there is no new input.
};

static_assert(sizeof(connection) <= 128, "sizeof(connection) determines the memory of each idle connection");

}  // namespace lastcall
