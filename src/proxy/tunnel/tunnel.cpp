#include "proxy/tunnel/tunnel.hpp"

#include <utility>

#include "proxy/gateway/relay.hpp"
#include "proxy/tunnel/client_input_forwarder.hpp"
#include "proxy/tunnel/websocket_tunnel.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {

task<> run_opaque_tunnel(upstream_lease& lease, std::shared_ptr<byte_pipe> response_pipe, std::string chunk) {
  const auto pipes =
      forwarding::start_tunnel(lease.get_downstream(), response_pipe, forwarding::tunnel_protocol::opaque);
  const client_input_forwarder forwarder{lease, pipes->from_client, [](std::string bytes) { return bytes; }, [] {}};
  co_await relay_response(lease, *response_pipe, std::move(chunk));
}

task<> run_websocket_tunnel(upstream_lease& lease, std::shared_ptr<byte_pipe> response_pipe, std::string chunk,
                            bool waits_for_reply) {
  websocket_tunnel tunnel{lease, std::move(response_pipe), waits_for_reply};
  co_await tunnel.run(std::move(chunk));
}

}  // namespace lastcall::proxy
