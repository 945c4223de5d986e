#pragma once

#include <cstdint>
#include <optional>

namespace lastcall::os {

/// Returns true if a TCP handshake to local `port` awaits the client's final ACK, or nullopt if the kernel does not
/// report it.
std::optional<bool> has_pending_handshakes(std::uint16_t port) noexcept;

}  // namespace lastcall::os
