#pragma once

#include <vector>

#include "os/descriptor.hpp"

namespace lastcall::os {

/// Makes gVisor, which ignores `SO_BINDTOIFINDEX` and socket filters, refuse new connections to the TCP socket
/// `listener`.
///
/// gVisor lets a second socket listen on the same address if it is bound to an interface, and prefers that socket for
/// a SYN. A socket that has been shut down replies with a reset. Handshakes in progress still reach `listener`.
///
/// Returns one such socket for each interface. Close them after `listener`. The result is empty on failure, as on
/// Linux.
[[nodiscard]] std::vector<descriptor> open_shadow_listeners(int listener) noexcept;

}  // namespace lastcall::os
