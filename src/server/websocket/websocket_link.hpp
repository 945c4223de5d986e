#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <lastcall/server/websocket.hpp>

#include "io/memory_budget.hpp"
#include "io/poller.hpp"
#include "io/wakeup.hpp"

namespace lastcall {

/// The two message queues between the users of a `websocket` and its `websocket_session`. It outlives the session if a
/// user keeps the socket.
///
/// Only `send_message`, `request_close`, `get_closing_token` and `get_subprotocol` are thread-safe. The other functions
/// run on the connection's event loop, as does the constructor.
class websocket_link {
 public:
  struct close_request {
    std::uint16_t code = 0;
    std::string reason;
  };

  websocket_link(poller::waker session_waker, std::size_t max_queued_bytes, std::string subprotocol)
      : session_waker_{session_waker}, max_queued_bytes_{max_queued_bytes}, subprotocol_{std::move(subprotocol)} {}

  // The implementation of `websocket`, which states the contracts.
  bool send_message(message outgoing);
  /// Only the first request takes effect.
  void request_close(close_request requested);
  task<std::optional<message>> receive_message();
  task<bool> wait_until_writable();
  [[nodiscard]] std::stop_token get_closing_token() const noexcept { return closing_source_.get_token(); }
  [[nodiscard]] const std::string& get_subprotocol() const noexcept { return subprotocol_; }

  // The interface for the session.

  /// Charges the send queue to `budget` until `disconnect`.
  void set_memory_budget(memory_budget& budget);
  /// Defers any wake-up of the session until `end_processing`. This saves it if the session empties the queue first.
  void begin_processing();
  void end_processing();
  /// Swaps the send queue with the empty vector `messages`. Returns the close request that follows them, if any.
  std::optional<close_request> take_send_queue(std::vector<message>& messages);
  [[nodiscard]] std::size_t get_send_queue_bytes() const noexcept { return send_queue_bytes_.load(); }

  [[nodiscard]] bool has_receive_capacity() const noexcept { return receive_queue_bytes_ < backpressure_bytes; }
  void push_received_message(message incoming);
  [[nodiscard]] std::size_t get_receive_queue_bytes() const noexcept { return receive_queue_bytes_; }
  /// Resumes a pending `receive_message` inside this call if it has a result, and schedules a pending
  /// `wait_until_writable` to check its condition.
  void resume_handler();
  /// Returns true if the handler has called `receive_message`, and that has not yet returned `std::nullopt`.
  [[nodiscard]] bool is_handler_receiving() const noexcept { return receiver_state_ == receiver_state::receiving; }

  /// Starts the drain at last call, and fires the closing token.
  void begin_drain();
  [[nodiscard]] bool is_draining() const noexcept {
    return input_state_ == input_state::draining || input_state_ == input_state::drained;
  }
  /// Records that all messages which arrived before last call are in the receive queue.
  void end_input() noexcept { advance_input_state(input_state::drained); }
  /// Ends the input, rejects further sends, and fires the closing token. The handler still gets the receive queue.
  void disconnect();

 private:
  /// Moves only forwards: open -> draining (`begin_drain`) -> drained (`end_input`), and any -> disconnected.
  enum class input_state : std::uint8_t { open, draining, drained, disconnected };
  /// unused -> receiving (first `receive_message`) -> finished (it has returned `std::nullopt`).
  enum class receiver_state : std::uint8_t { unused, receiving, finished };
  /// Whether the session must be woken to see a change. `update_session_state` has the transitions.
  enum class session_state : std::uint8_t { idle, woken, processing, processing_with_changes, disconnected };
  enum class session_event : std::uint8_t { changed, processing_began, queue_taken, processing_ended, disconnected };

  /// Added to the size of each queued message, so that the number of empty messages is bounded too.
  static constexpr std::size_t message_overhead_bytes = 64;
  /// A receive queue of this size pauses reading, and a send queue of this size pauses the handler.
  static constexpr std::size_t backpressure_bytes = std::size_t{64} << 10U;

  /// Requires `mutex_`. Wakes the session on entering `session_state::woken`.
  void update_session_state(session_event event);
  /// Requires `mutex_`.
  void set_send_queue_bytes(std::size_t byte_count) noexcept;
  void advance_input_state(input_state next) noexcept;
  [[nodiscard]] bool has_input_ended() const noexcept { return input_state_ >= input_state::drained; }
  [[nodiscard]] bool has_send_backpressure() const;
  [[nodiscard]] bool is_on_loop_thread() const noexcept { return std::this_thread::get_id() == loop_thread_; }

  const poller::waker session_waker_;
  const std::size_t max_queued_bytes_;
  const std::string subprotocol_;
  const std::thread::id loop_thread_ = std::this_thread::get_id();
  std::stop_source closing_source_;

  mutable std::mutex mutex_;  ///< Guards the members of this group.
  std::vector<message> send_queue_;
  std::atomic<std::size_t> send_queue_bytes_{0};  ///< It can be read without the lock.
  memory_charge send_queue_charge_;
  const memory_budget* budget_ = nullptr;
  std::optional<close_request> close_request_;
  session_state session_state_ = session_state::idle;

  std::deque<message> receive_queue_;
  std::size_t receive_queue_bytes_ = 0;
  wakeup receiver_;
  wakeup sender_;
  input_state input_state_ = input_state::open;
  receiver_state receiver_state_ = receiver_state::unused;
};

}  // namespace lastcall
