#pragma once

// Streaming of response bodies from the app to the client. Reading from the app pauses while the response pipe is full.

#include <string>

#include "io/byte_pipe.hpp"
#include "proxy/upstream/upstream_lease.hpp"

namespace lastcall::proxy {

/// Writes `chunk`, and then the rest of the app's response body, to `response_pipe`. A large body passes through
/// `kernel_pipe`, unless that is null or the server must read the bytes to encrypt, compress or frame them as HTTP/2.
task<> relay_response(upstream_lease& lease, byte_pipe& response_pipe, std::string chunk,
                      splice_pipe* kernel_pipe = nullptr);

/// Works as `relay_response` does, but ends a subscription between two events when its close is requested.
task<> relay_event_stream(upstream_lease& lease, byte_pipe& response_pipe, std::string chunk,
                          bool has_subscription_path);

}  // namespace lastcall::proxy
