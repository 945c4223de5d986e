#pragma once

// The responses that the proxy generates when it has none from the app. An `EventSource` never reconnects after an
// error status, so it receives an empty event stream with a `retry` field instead.

#include <string_view>

#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>

#include "http/message/field_lists.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {

inline bool accepts_event_stream(const request& downstream) noexcept {
  return downstream.method() == "GET" && http::list_contains(downstream.headers(), "Accept", "text/event-stream");
}

/// Returns the 503 response for a request that was not sent to the app.
inline response make_unavailable_response(const request& downstream, std::string_view message) {
  if (accepts_event_stream(downstream)) return forwarding::make_reconnect_response();
  return error(503, message).set_header("Retry-After", "1");
}

/// Returns the 502 response for a request that the app may have run. An `EventSource` always sends `no-cache`, and any
/// other client must see the error.
inline response make_bad_gateway_response(const request& downstream, std::string_view message) {
  if (accepts_event_stream(downstream) && http::list_contains(downstream.headers(), "Cache-Control", "no-cache")) {
    return forwarding::make_reconnect_response();
  }
  return error(502, message);
}

/// The status that the access log and the metrics record for a request that its client abandoned.
inline constexpr int client_closed_status = 499;

inline response make_client_closed_response() {
  return error(client_closed_status, "the app closed the connection after the client closed its end");
}

}  // namespace lastcall::proxy
