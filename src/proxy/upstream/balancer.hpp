#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include <lastcall/core/time.hpp>

#include "proxy/upstream/backend.hpp"

namespace lastcall::proxy {

class upstream_pool;
using pool_list = std::vector<std::shared_ptr<upstream_pool>>;

/// What `--sticky` knows about a request's client, in order of precedence. It is empty for any other request.
struct client_affinity {
  std::weak_ptr<const backend> session_backend{};  ///< The backend that holds the client's Engine.IO session.
  std::optional<std::size_t> worker_index{};       ///< The worker that the client's cookie names.
  std::optional<std::uint64_t> address_hash{};
};

/// Selects the pool for each request of one event loop.
class balancer {
 public:
  void set_pools(pool_list serving, pool_list canary, double canary_percent);
  [[nodiscard]] bool empty() const noexcept { return serving_.pools.empty() && canary_.pools.empty(); }
  /// Returns true if there is a pool whose backend has not just refused a connection.
  [[nodiscard]] bool has_available_pool(time_point now) const noexcept;

  /// Returns the pool that `affinity` designates, or else the one whose backend has the fewest active requests on all
  /// event loops. It returns an unavailable pool only if none is available. The balancer must not be empty.
  [[nodiscard]] upstream_pool& select_pool(const client_affinity& affinity, time_point now);

 private:
  struct pool_group {
    pool_list pools;
    std::size_t next_index = 0;  ///< The search starts here, so that backends with equal loads are used in rotation.

    /// Returns null if no pool is available at `now`.
    [[nodiscard]] upstream_pool* select_pool(const client_affinity& affinity, time_point now);
    [[nodiscard]] upstream_pool* select_least_active(time_point now);
  };

  [[nodiscard]] upstream_pool* find_session_pool(const client_affinity& affinity, time_point now) const;
  [[nodiscard]] bool is_canary_request(const client_affinity& affinity) noexcept;

  pool_group serving_;
  pool_group canary_;
  double canary_percent_ = 0;
  std::uint64_t canary_sequence_ = 0;
};

}  // namespace lastcall::proxy
