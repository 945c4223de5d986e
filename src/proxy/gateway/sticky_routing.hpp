#pragma once

#include <string_view>

#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>

#include "proxy/gateway/session_table.hpp"
#include "proxy/upstream/balancer.hpp"
#include "proxy/upstream/upstream_lease.hpp"

namespace lastcall::proxy {

struct sticky_client {
  client_affinity affinity{};
  /// The request is the handshake of Engine.IO, the transport of Socket.IO, whose response body names a new session.
  bool opens_session = false;
};

/// Identifies the clients of `--sticky`: by Engine.IO session, else by cookie, else by address. It is thread-safe.
class sticky_routing {
 public:
  explicit sticky_routing(bool has_trusted_proxies) : has_trusted_proxies_{has_trusted_proxies} {}

  [[nodiscard]] sticky_client identify_client(const request& downstream);
  /// Makes the later requests of `client` go to the backend of `lease`. It may add a cookie to `head`. `body` is the
  /// start of the response body.
  void bind_client(const sticky_client& client, const upstream_lease& lease, response& head, std::string_view body);

 private:
  session_table sessions_;
  bool has_trusted_proxies_;
};

}  // namespace lastcall::proxy
