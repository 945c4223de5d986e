#pragma once

// Messages on a Unix datagram or sequenced-packet socket that carry file descriptors. No function here blocks.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/descriptor.hpp"
#include "os/net/address.hpp"

namespace lastcall::os {

/// The kernel's SCM_MAX_FD.
inline constexpr std::size_t max_descriptors_per_message = 253;

struct descriptor_message {
  std::string bytes;
  std::vector<descriptor> descriptors;
};

/// Sends `bytes` with duplicates of `descriptors` to `destination`, or to the peer if that is null. Returns false, and
/// sends nothing, on failure.
[[nodiscard]] bool send_descriptor_message(int socket, std::string_view bytes, std::span<const int> descriptors,
                                           const address* destination = nullptr) noexcept;

/// Returns the next message, or nullopt if none is queued. `bytes` is empty after an error, at the end of the input,
/// and for a message of over `max_byte_count` bytes. The kernel closes the descriptors that exceed
/// `max_descriptor_count` by more than a few, and those for which this process has no free number.
[[nodiscard]] std::optional<descriptor_message> receive_descriptor_message(int socket, std::size_t max_byte_count,
                                                                           std::size_t max_descriptor_count);

}  // namespace lastcall::os
