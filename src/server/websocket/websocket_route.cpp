// The route of a WebSocket: it validates the upgrade request, and runs the handler.

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/server/routes.hpp>

#include "http/message/field_lists.hpp"
#include "http/message/origin.hpp"
#include "http/websocket/frame.hpp"
#include "http/websocket/handshake.hpp"
#include "io/event_loop.hpp"
#include "server/connection/session_host.hpp"
#include "server/request/producer.hpp"
#include "server/websocket/websocket_session.hpp"

namespace lastcall {
namespace {

using websocket_handler = std::function<task<>(request&, websocket&)>;

// A browser sends cookies with an upgrade from any page, and only `Origin` identifies the page. Other clients omit it.
bool is_origin_allowed(const request& incoming, const std::vector<std::string>& allowed_origins) {
  const auto origin = incoming.header("Origin");
  if (!origin || http::origin_matches_host(*origin, incoming.header("Host").value_or(""), incoming.secure()))
    return true;
  return std::ranges::any_of(allowed_origins, [&](std::string_view allowed) {
    return allowed == "*" || http::is_same_origin(allowed.substr(0, allowed.find_last_not_of('/') + 1), *origin);
  });
}

/// Returns the error response for an invalid upgrade request, or `std::nullopt` if `incoming` is valid.
std::optional<response> validate_upgrade(exchange& incoming, const websocket_options& options) {
  if (!http::is_websocket_upgrade(incoming.get_parts()) || incoming.header("Sec-WebSocket-Version") != "13") {
    return error(426, "this route requires a WebSocket upgrade: version 13, over HTTP/1.1")
        .set_header("Upgrade", "websocket")
        .set_header("Sec-WebSocket-Version", "13");
  }
  if (!http::is_websocket_key(incoming.header("Sec-WebSocket-Key").value_or(""))) {
    return error(400, "Sec-WebSocket-Key must be 16 bytes in base64");
  }
  if (!is_origin_allowed(incoming, options.origins)) return error(403, "the Origin is not allowed for this WebSocket");
  return std::nullopt;
}

/// Returns the 101 response, with the first of `subprotocols` that the client offers.
response make_upgrade_response(const request& incoming, const std::vector<std::string>& subprotocols) {
  response head{detail::unchecked_status{101}};
  head.set_header("Upgrade", "websocket");
  const auto selected = std::ranges::find_if(subprotocols, [&](const std::string& supported) {
    return http::has_matching_item(incoming.headers(), "Sec-WebSocket-Protocol",
                                   [&](std::string_view offered) { return offered == supported; });
  });
  if (selected != subprotocols.end()) head.set_header("Sec-WebSocket-Protocol", *selected);
  return head;
}

/// The producer of the 101 response. It starts after all middleware has returned.
task<> run_websocket_handler(const websocket_handler& user_handler, const websocket_options& options, exchange& upgrade,
                             byte_pipe& response_pipe) {
  response& head = upgrade.get_response();
  head.set_header("Sec-WebSocket-Accept", http::compute_websocket_accept(upgrade.header("Sec-WebSocket-Key").value()));
  const auto link = std::make_shared<websocket_link>(upgrade.get_host().get_waker(), options.max_queued_bytes,
                                                     std::string{head.header("Sec-WebSocket-Protocol").value_or("")});
  upgrade.switch_protocol(
      [&upgrade, &options, link](session_host& host) {
        return std::make_unique<websocket_session>(host, upgrade, link, options);
      },
      [link] { link->disconnect(); });
  upgrade.on_graceful_close([link] { link->begin_drain(); });
  response_pipe.mark_started();

  websocket socket{link};
  try {
    co_await user_handler(upgrade, socket);
  } catch (...) {
    link->request_close(
        {.code = upgrade.cancelled() ? http::close_code::going_away : http::close_code::internal_error});
    if (!upgrade.was_committed()) link->disconnect();
    throw;
  }
  link->request_close({.code = link->is_draining() ? http::close_code::going_away : http::close_code::normal});
}

}  // namespace

void routes::websocket(std::string_view pattern, websocket_handler handler, websocket_options options) {
  if (options.heartbeat <= duration::zero()) {
    return report_error("websocket_options::heartbeat must be greater than zero");
  }
  // The route owns the captures, and it outlives every request that refers to them.
  const auto handle_upgrade = [user_handler = std::move(handler),
                               route_options = std::move(options)](request& incoming) -> response {
    if (auto rejection = validate_upgrade(exchange::from_request(incoming), route_options))
      return std::move(*rejection);
    auto run_handler = [&](exchange& upgrade, const std::shared_ptr<byte_pipe>& pipe) {
      return run_websocket_handler(user_handler, route_options, upgrade, *pipe);
    };
    return attach_producer(make_upgrade_response(incoming, route_options.subprotocols), {.run = run_handler});
  };
  add_route("GET", pattern, {.plain = handle_upgrade, .kind = detail::route_kind::websocket}, {});
}

}  // namespace lastcall
