#pragma once

#include <cstdint>
#include <optional>

#include "os/net/address.hpp"

namespace lastcall::os {

/// Returns the inode of the other end of the TCP connection `socket`, which is connected to the local IPv4 address
/// `peer`. Returns 0 while no process holds that end, as in an accept queue, and nullopt if the query fails.
[[nodiscard]] std::optional<std::uint64_t> find_peer_inode(int socket, const address& peer) noexcept;

}  // namespace lastcall::os
