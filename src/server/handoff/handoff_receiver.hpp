#pragma once

#include <cstddef>
#include <cstdint>

#include "io/event_loop.hpp"
#include "io/poller.hpp"
#include "os/descriptor.hpp"
#include "os/net/descriptor_message.hpp"
#include "server/server_context.hpp"
#include "server/shard_set.hpp"

namespace lastcall {

/// Takes the connections that one predecessor offers, and passes them to the shards. See handoff_protocol.hpp.
///
/// Use it only on `loop`, which must also run the acceptors. A shard then receives no connection after it has learned
/// that its listener is closed.
class handoff_receiver final : poller::watcher {
 public:
  handoff_receiver(const server_context& server, event_loop& loop, shard_set& shards, os::descriptor channel);
  handoff_receiver(const handoff_receiver&) = delete;
  handoff_receiver& operator=(const handoff_receiver&) = delete;
  /// Closes the channel, which returns any outstanding offer to the predecessor.
  ~handoff_receiver();

  /// Returns true once the channel has closed.
  [[nodiscard]] bool is_closed() const noexcept { return !channel_; }

 private:
  void on_events(std::uint32_t events) override;
  /// Returns false if the channel must be closed.
  bool receive_message();
  bool accept_offer(os::descriptor_message message, std::size_t max_count);
  void close_channel() noexcept;

  const server_context& server_;
  event_loop& loop_;
  shard_set& shards_;
  os::descriptor channel_;
  poller::registration registration_;
};

}  // namespace lastcall
