#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "proxy/upstream/backend.hpp"

namespace lastcall::proxy {

struct backend_route {
  std::shared_ptr<backend> target;
  /// The proxy releases this when `target` has left the table and its last request has ended. `get_cut_count()` is then
  /// final. Pass the same token for as long as `target` stays in the table.
  std::shared_ptr<void> usage_token{};
};

/// The backends that are not retired. Each may occur once.
struct routing_table {
  /// These receive the requests. If two have the same worker index, the later one receives its sticky clients.
  std::vector<backend_route> serving{};
  /// These receive `canary_percent` of the requests, or all of them if no serving backend accepts connections.
  std::vector<backend_route> canary{};
  double canary_percent = 0;
  /// These receive no new request, but their requests and streams continue.
  std::vector<backend_route> standby{};
};

enum class cut_scope : std::uint8_t {
  all,
  except_streams,  ///< The WebSockets and event streams continue.
};

}  // namespace lastcall::proxy
