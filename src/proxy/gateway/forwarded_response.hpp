#pragma once

#include <string>

#include <lastcall/http/response.hpp>

#include "proxy/proxy_settings.hpp"
#include "proxy/upstream/upstream_lease.hpp"

namespace lastcall::proxy {

/// Returns the response for the client, once `lease` has received the app's response `head` and the body bytes in
/// `body`. If more bytes follow, the response takes over `lease` and relays them as a body, an event stream or a
/// tunnel. `is_upgrade` is true if the request that was sent to the app has an `Upgrade` field.
[[nodiscard]] response make_forwarded_response(upstream_lease&& lease, response&& head, std::string&& body,
                                               bool is_upgrade, const proxy_settings& options,
                                               splice_pipe& kernel_pipe);

}  // namespace lastcall::proxy
