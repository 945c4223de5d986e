#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>

#include "io/event_loop.hpp"
#include "server/server_context.hpp"
#include "server/shard.hpp"

namespace lastcall {

/// The shards of a server: one for each pair of a listener and an event loop. All of them share one connection limit.
/// A listener is identified by its `server_context`.
class shard_set {
 public:
  /// Call it before the loops run.
  void add_shard(const server_context& listener, event_loop& loop) { shards_.emplace_back(listener, loop); }

  // These are thread-safe.

  [[nodiscard]] auto begin() noexcept { return shards_.begin(); }
  [[nodiscard]] auto end() noexcept { return shards_.end(); }
  [[nodiscard]] auto begin() const noexcept { return shards_.begin(); }
  [[nodiscard]] auto end() const noexcept { return shards_.end(); }
  [[nodiscard]] std::size_t count_connections() const noexcept;
  /// Returns null unless a cleartext listener has `listener_id`.
  [[nodiscard]] const server_context* find_cleartext_listener(std::uint64_t listener_id) const noexcept;
  /// Notifies every shard of a change to the server's `handoff_state`.
  void apply_handoff_state();

  // Call these only on the loop that accepts connections.

  /// Returns the shard of `listener` that gets the next connection.
  [[nodiscard]] shard& select_shard(const server_context& listener) noexcept;
  /// Returns the least of MAX_CONNECTIONS and the numbers that the descriptors and the memory allow.
  [[nodiscard]] std::size_t get_max_connections() noexcept;
  /// Returns the number of further connections that the limits allow.
  [[nodiscard]] std::size_t count_free_connections() noexcept;

 private:
  std::deque<shard> shards_;
  std::size_t max_connections_ = 0;  ///< Computed at the first use, when every event loop has its descriptors.
  std::size_t next_shard_index_ = 0;
};

}  // namespace lastcall
