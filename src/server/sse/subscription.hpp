#pragma once

#include <lastcall/http/response.hpp>

namespace lastcall {

/// Returns the response for a subscription that cannot be served now: an event stream that has only a `retry` field.
/// A browser's `EventSource` reconnects after it, whereas it treats a 503 as permanent.
response make_reconnect_response();

}  // namespace lastcall
