#include "proxy/app/route_set.hpp"

#include <algorithm>
#include <ranges>
#include <utility>

namespace lastcall::proxy {

void route_set::add(cli::instance_id id, const backend_route& route) {
  entries_[id] = {.target = route.target, .usage_token = route.usage_token, .unpublished_token = route.usage_token};
}

route_set::entry* route_set::find(cli::instance_id id) {
  const auto iterator = entries_.find(id);
  return iterator == entries_.end() ? nullptr : &iterator->second;
}

bool route_set::has_serving_worker() const {
  return std::ranges::contains(entries_ | std::views::values, route_role::serving, &entry::role);
}

routing_table route_set::publish_table() {
  const bool has_healthy_worker = std::ranges::any_of(entries_ | std::views::values, [this](const entry& worker) {
    return is_eligible(worker) && worker.is_healthy();
  });
  routing_table table;
  for (entry& worker : entries_ | std::views::values) {
    backend_route route{.target = worker.target, .usage_token = worker.usage_token.lock()};
    worker.unpublished_token.reset();
    if (!route.usage_token) continue;  // The frontend has drained, and has released the worker.
    if (!is_eligible(worker) || (has_healthy_worker && !worker.is_healthy())) {
      table.standby.push_back(std::move(route));
    } else if (worker.role == route_role::serving && canary_percent_ < 100) {
      table.canary.push_back(std::move(route));
    } else {
      table.serving.push_back(std::move(route));
    }
  }
  if (!table.canary.empty()) table.canary_percent = canary_percent_;
  return table;
}

std::string route_set::get_readiness_error() const {
  std::string error;
  for (const entry& worker : entries_ | std::views::values) {
    error = worker.readiness_error;
    if (error.empty()) break;
  }
  return error;
}

}  // namespace lastcall::proxy
