#pragma once

#include <algorithm>
#include <vector>

#include <lastcall/core/from_text.hpp>

#include "drill/options.hpp"
#include "os/net/address.hpp"

namespace lastcall::drill {

/// Returns `request` with its `Host` header moved to `default_host`, or with `service_address` there if it has none.
/// HTTP/1.1 then sends that value first and spelled `Host`, and HTTP/2 sends it as `:authority`.
inline request_message normalize_host(request_message request, const os::address& service_address) {
  const auto is_host = [](const auto& field) { return equal_ignoring_case(field.first, "Host"); };
  const auto host = std::ranges::find_if(request.headers, is_host);
  request.default_host = host != request.headers.end() ? host->second : service_address.to_text();
  std::erase_if(request.headers, is_host);
  return request;
}

}  // namespace lastcall::drill
