#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "proxy/upstream/routing_table.hpp"
#include "supervisor/launcher.hpp"

namespace lastcall::proxy {

enum class route_role : std::uint8_t { serving, standby };

/// The workers that the frontend must know, from which it derives the routing table. It performs no I/O.
class route_set {
 public:
  struct entry {
    std::shared_ptr<backend> target;
    std::weak_ptr<void> usage_token;
    /// It keeps `usage_token` alive until the frontend has it, and is null from then on.
    std::shared_ptr<void> unpublished_token;
    route_role role = route_role::serving;
    bool is_responsive = true;
    std::string readiness_error;

    [[nodiscard]] bool is_healthy() const noexcept { return is_responsive && readiness_error.empty(); }
  };

  void add(cli::instance_id id, const backend_route& route);
  /// Returns false if `id` is not in the set.
  bool remove(cli::instance_id id) { return entries_.erase(id) > 0; }
  void clear() noexcept { entries_.clear(); }
  /// Returns null if `id` is not in the set.
  [[nodiscard]] entry* find(cli::instance_id id);
  [[nodiscard]] bool is_empty() const noexcept { return entries_.empty(); }
  [[nodiscard]] bool has_serving_worker() const;
  /// Sends `percent` of the requests to the serving workers, and the rest to the standbys.
  void set_canary_percent(double percent) noexcept { canary_percent_ = percent; }

  /// Returns the table for the frontend. A worker that is unhealthy gets no request while another is healthy.
  routing_table publish_table();
  /// Returns an empty string if any worker is ready, and otherwise the error of one. A standby counts, because the
  /// requests are about to return to it, and a load balancer must not remove the host meanwhile.
  [[nodiscard]] std::string get_readiness_error() const;

 private:
  [[nodiscard]] bool is_eligible(const entry& worker) const noexcept {
    return worker.role == route_role::serving || canary_percent_ < 100;
  }

  std::map<cli::instance_id, entry> entries_;
  double canary_percent_ = 100;
};

}  // namespace lastcall::proxy
