#pragma once

#include <string>

#include <lastcall/core/time.hpp>

namespace lastcall::http {

/// Returns a `text/event-stream` block that sets the client's reconnection delay. The delay is random, from 0.5 to 1.5
/// times `mean_delay`, so that clients do not all reconnect at once.
std::string format_retry_field(duration mean_delay);

}  // namespace lastcall::http
