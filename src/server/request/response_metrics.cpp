#include "server/request/response_metrics.hpp"

namespace lastcall {

response_metrics::series& response_metrics::get_series(std::size_t route_index, int status) {
  for (series* candidate : series_by_route_[route_index]) {
    if (candidate->status == status) return *candidate;
  }
  const std::scoped_lock lock{mutex_};
  return *series_by_route_[route_index].emplace_back(&all_series_.emplace_back(route_index, status));
}

void response_metrics::record_response(std::size_t route_index, int status, duration latency) {
  series& entry = get_series(route_index, status);
  std::size_t bucket = 0;
  while (bucket < latency_bounds.size() && latency > latency_bounds[bucket]) ++bucket;
  entry.by_latency[bucket].add(1);
  entry.total_microseconds.add(std::chrono::duration_cast<std::chrono::microseconds>(latency).count());
}

void response_metrics::add_to(std::vector<route_traffic>& totals) const {
  const std::scoped_lock lock{mutex_};
  for (const series& entry : all_series_) {
    route_traffic& total = totals[entry.route_index];
    for (std::size_t bucket = 0; bucket < entry.by_latency.size(); ++bucket) {
      const std::uint64_t count = entry.by_latency[bucket].get();
      total.by_latency[bucket] += count;
      total.by_status[entry.status] += count;
    }
    total.total_latency += std::chrono::microseconds{entry.total_microseconds.get()};
  }
}

}  // namespace lastcall
