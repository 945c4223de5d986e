#include "server/shard.hpp"

#include "server/request/dispatcher.hpp"

namespace lastcall {

shard::shard(const server_context& server, event_loop& loop)
    : drain_{server, loop, connections_},
      memory_relief_{server, loop, connections_},
      connections_{server,
                   loop,
                   {.on_work_ended = [this] { drain_.release_work_if_drained(); },
                    .on_memory_pressure = [this] { memory_relief_.on_memory_pressure(); },
                    .on_eviction_request = [this] { request_eviction(); }}} {}

work_summary shard::get_summary() const {
  work_summary summary = connections_.get_resources().get_dispatcher().get_summary();
  connections_.add_to_summary(summary);
  return summary;
}

void shard::add_traffic_to(std::vector<route_traffic>& totals) const {
  connections_.get_resources().get_dispatcher().add_traffic_to(totals);
}

void shard::add_activity_to(request_activity& totals) const {
  const request_statistics& statistics = connections_.get_resources().get_dispatcher().get_statistics();
  totals.error_count += statistics.server_error_count.get();
  totals.response_count += statistics.response_count.get();
  for (const auto& entry : statistics.routes.get_routes()) {
    if (!entry->is_probe()) totals.active_count += statistics.running_counts[entry->index].get();
  }
}

}  // namespace lastcall
