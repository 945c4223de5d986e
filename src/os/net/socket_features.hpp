#pragma once

#include <string>

namespace lastcall::os {

/// The socket mechanisms that a drain uses. Linux has them all; a sandbox such as gVisor may reject or ignore each.
struct socket_features {
  bool send_queue_size = false;  ///< `SIOCOUTQ`
  bool fence = false;            ///< `SO_BINDTOIFINDEX`
  bool handshake_count = false;  ///< `NETLINK_SOCK_DIAG`
  bool shadow_fence = false;     ///< `open_shadow_listeners`, which is tested only if `fence` is false

  /// Returns the missing mechanisms, each with its fallback; empty if none is missing.
  [[nodiscard]] std::string describe_missing() const;
};

/// Tests each mechanism on the first call.
const socket_features& get_socket_features() noexcept;

/// Returns true under a sandbox such as gVisor, which implements the system calls itself. It lacks features that every
/// supported release of Linux has, and also differs in ways that no quick test reveals.
inline bool is_kernel_emulated() noexcept {
  const socket_features& features = get_socket_features();
  return !features.send_queue_size || !features.fence;
}

}  // namespace lastcall::os
