#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <string_view>

#include "io/event_loop.hpp"
#include "io/poller.hpp"
#include "io/timer.hpp"
#include "os/descriptor.hpp"
#include "server/handoff/transferred_connection.hpp"
#include "server/server_context.hpp"
#include "server/shard_set.hpp"

namespace lastcall {

/// Offers connections to a successor, and returns each one that the successor does not take to its event loop. See
/// handoff_protocol.hpp. Unless a method is marked thread-safe, call it only on `loop`.
class handoff_sender final : poller::watcher {
 public:
  /// Construct it before `loop` runs.
  handoff_sender(const server_context& server, event_loop& loop, shard_set& shards);
  handoff_sender(const handoff_sender&) = delete;
  handoff_sender& operator=(const handoff_sender&) = delete;
  ~handoff_sender() = default;

  /// Makes the process at the other end of `channel` the successor, in place of any earlier one.
  void connect(os::descriptor channel);
  /// Ends the handoff, and returns every connection that has not been acknowledged.
  void disconnect();
  /// Queues `leaving` for the successor, and later calls `origin.finish_handoff` once.
  void submit(connection_set& origin, transferred_connection leaving);
  /// Returns the number of connections that successors have taken. Thread-safe.
  [[nodiscard]] std::uint64_t get_sent_count() const noexcept { return sent_count_; }

 private:
  /// `connect` leads from any state to `connected`, and `disconnect` to `disconnected`. The other transitions are:
  ///
  ///   connected <--> awaiting_acknowledgement
  ///       |                    |
  ///       +--------------------+--> awaiting_successor
  enum class sender_state : std::uint8_t {
    disconnected,
    connected,
    awaiting_acknowledgement,
    awaiting_successor,  ///< The channel has closed. If the successor was replaced, a new channel is about to arrive.
  };

  struct queued_connection {
    connection_set* origin = nullptr;
    transferred_connection connection;
  };

  void on_events(std::uint32_t events) override;
  void send_offer();
  void read_acknowledgement();
  void check_acknowledgement_timeout();
  /// Releases the first `accepted_count` connections of the outstanding offer. The others stay queued.
  void complete_offer(std::size_t accepted_count);
  /// Withdraws the outstanding offer, and closes the channel if it is open.
  void close_channel();
  void await_successor();
  /// Logs `reason` if any connection is left, and calls `disconnect`.
  void fall_back(std::string_view reason);

  const server_context& server_;
  event_loop& loop_;
  shard_set& shards_;
  poller::registration registration_;
  os::descriptor channel_;
  sender_state state_ = sender_state::disconnected;
  std::deque<queued_connection> queue_;
  std::size_t offered_count_ =
      0;  ///< The outstanding offer consists of this many connections at the front of `queue_`.
  time_point offer_time_;
  timer timer_;
  std::atomic<std::uint64_t> sent_count_{0};
};

}  // namespace lastcall
