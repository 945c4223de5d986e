#pragma once

// The health-check request that `lastcall probe` and the proxy's readiness monitor send.

#include <cstdint>
#include <string>
#include <vector>

#include <lastcall/core/time.hpp>

#include "os/net/address.hpp"

namespace lastcall::http_client {

struct probe_target {
  os::address address;
  std::string authority;  ///< The default value of `Host`.
  std::string path;
  /// Each element has the form "Name: value". A `Host` or `User-Agent` field replaces the default one.
  std::vector<std::string> headers;
  bool uses_tls = false;
};

struct probe_response {
  int status = 0;
  std::string content_type;
  std::uint64_t body_size = 0;
  bool is_rate_limited = false;  ///< The status is 429, or a header states a rate limit.

  bool operator==(const probe_response&) const = default;
};

/// Sends one GET to `target` and blocks until the response is complete. Throws `std::runtime_error` if the request
/// fails, if `deadline` passes, or once `cancel_descriptor` is readable.
probe_response send_probe(const probe_target& target, time_point deadline, int cancel_descriptor = -1);

}  // namespace lastcall::http_client
