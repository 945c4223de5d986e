#pragma once

// The messages with which a process passes connections to its successor, on a sequenced-packet socket pair:
//
//   sender                        receiver
//   greeting         ---------->                      the reuse intervals, and the number of connections
//   offer            ---------->                      up to 253 sockets, which the sender no longer reads
//                    <----------  acknowledgement     the receiver owns this many of them, from the first
//
// One offer is outstanding at a time. The receiver reads from a socket only after it has sent the acknowledgement, and
// the sender closes its descriptor only after it has received it. To withdraw an offer, the sender shuts its end down
// for reading. The kernel then either has queued the acknowledgement or makes it fail, so each socket has one owner.

#include <cstddef>
#include <cstdint>
#include <expected>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "os/net/descriptor_message.hpp"
#include "server/connection/reuse_intervals.hpp"
#include "server/handoff/transferred_connection.hpp"

namespace lastcall::handoff_protocol {

/// Increase it with every change to a message. Processes with different versions pass no connections.
inline constexpr std::uint32_t version = 1;

/// The limit for the unparsed input of all connections in one offer.
inline constexpr std::size_t max_offer_input_size = connection_history::max_input_size;
inline constexpr std::size_t max_message_size = max_offer_input_size + (std::size_t{16} << 10U);

struct greeting {
  std::uint64_t connection_count = 0;
  reuse_intervals::snapshot intervals{};
};

// Each of these returns false if it has sent nothing.
[[nodiscard]] bool send_greeting(int channel, const greeting& message) noexcept;
[[nodiscard]] bool send_offer(int channel, std::span<const transferred_connection* const> connections) noexcept;
[[nodiscard]] bool send_acknowledgement(int channel, std::size_t accepted_count) noexcept;

/// Returns nullopt unless `bytes` is a greeting of this version.
[[nodiscard]] std::optional<greeting> parse_greeting(std::string_view bytes) noexcept;
/// Returns the connections whose descriptors have arrived, or nullopt unless `message` is an offer of this version.
[[nodiscard]] std::optional<std::vector<transferred_connection>> parse_offer(os::descriptor_message message);

enum class receive_error : std::uint8_t { would_block, closed };

/// Returns the number of connections that the receiver has accepted. An invalid message counts as `closed`.
[[nodiscard]] std::expected<std::size_t, receive_error> receive_acknowledgement(int channel) noexcept;

}  // namespace lastcall::handoff_protocol
