#pragma once

#include <vector>

#include <lastcall/core/work.hpp>

#include "io/cache_line.hpp"
#include "io/loop_counter.hpp"
#include "os/log/log_channel.hpp"
#include "server/request/response_metrics.hpp"
#include "server/request/route_table.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// The request counters and the access log of one event loop. Only that loop writes them. Any thread can read the
/// counters, even while the loop is blocked.
struct request_statistics {
  explicit request_statistics(const server_context& server);

  /// Returns the outcome counts and the running handlers, for the stop report and the status page.
  [[nodiscard]] work_summary get_summary() const;
  /// Adds the counts of this loop to `totals`, which is indexed by `route::index`.
  void add_traffic_to(std::vector<route_traffic>& totals) const;

  const route_table& routes;
  loop_counter finished_count;  ///< Includes `failed_count`.
  loop_counter rejected_count;
  loop_counter failed_count;
  loop_counter response_count;                        ///< Excludes probes.
  loop_counter server_error_count;                    ///< The part of `response_count` with a 5xx status.
  cache_aligned_vector<loop_counter> running_counts;  ///< Indexed by `route::index`.
  response_metrics responses;
  os::log_channel access_log;
};

}  // namespace lastcall
