#include "server/request/request_statistics.hpp"

#include <cstdint>
#include <ranges>

namespace lastcall {

request_statistics::request_statistics(const server_context& server)
    : routes{server.routes},
      running_counts(routes.get_routes().size()),
      responses{running_counts.size()},
      access_log{server.access_log_sink} {}

work_summary request_statistics::get_summary() const {
  work_summary result{
      .counts = {.finished = finished_count.get(), .rejected = rejected_count.get(), .failed = failed_count.get()}};
  for (const auto& [entry, counter] : std::views::zip(routes.get_routes(), running_counts)) {
    const std::uint64_t count = counter.get();
    if (count > 0) result.running.push_back({.name = entry->name, .count = count});
  }
  return result;
}

void request_statistics::add_traffic_to(std::vector<route_traffic>& totals) const {
  responses.add_to(totals);
  for (const auto& [total, counter] : std::views::zip(totals, running_counts)) total.running += counter.get();
}

}  // namespace lastcall
