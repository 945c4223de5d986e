#pragma once

// Forwarding of bytes in both directions after a 101 response. `chunk` is what the app has already sent after its head.

#include <memory>
#include <string>

#include "io/byte_pipe.hpp"
#include "proxy/upstream/upstream_lease.hpp"

namespace lastcall::proxy {

/// Forwards a protocol that the proxy does not parse, and therefore cannot close early.
task<> run_opaque_tunnel(upstream_lease& lease, std::shared_ptr<byte_pipe> response_pipe, std::string chunk);

/// Forwards a WebSocket. When its close is requested, both ends receive close code 1001 between two messages, and each
/// message that crosses a close frame is counted as cut. If `waits_for_reply` is set, it first waits for the end of the
/// app's current reply, at most until the lease's close deadline.
task<> run_websocket_tunnel(upstream_lease& lease, std::shared_ptr<byte_pipe> response_pipe, std::string chunk,
                            bool waits_for_reply);

}  // namespace lastcall::proxy
