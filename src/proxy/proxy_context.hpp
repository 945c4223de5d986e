#pragma once

#include <atomic>
#include <cstddef>
#include <functional>

#include <lastcall/core/log.hpp>
#include <lastcall/core/work.hpp>

#include "os/net/address_set.hpp"
#include "proxy/proxy_settings.hpp"

namespace lastcall::proxy {

/// The state that all event loops of the proxy share.
struct proxy_context {
  const proxy_settings settings;
  const log_sink log;
  /// Counts lost work that is not a request. It is thread-safe.
  const std::function<void(const work_item&)> record_cut;
  const os::address_set trusted_proxies;
  const bool has_access_log = false;
  std::atomic<bool> is_stopping{false};
  /// The number of requests that wait for a connection to the app. It has its own cache line, because every request
  /// reads the members above.
  alignas(64) std::atomic<std::size_t> held_count{0};
};

}  // namespace lastcall::proxy
