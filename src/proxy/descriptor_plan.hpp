#pragma once

#include <algorithm>
#include <cstddef>

namespace lastcall::proxy {

/// The division of the descriptors that the process may still open.
struct descriptor_plan {
  std::size_t max_connections = 0;
  std::size_t upstream_sockets_per_loop = 0;
  std::size_t temporary_files_per_loop = 0;
};

/// Divides `spare_count` descriptors so that every client connection can have one socket to the app, and one temporary
/// file if `buffers_requests` is set. The acceptor assigns each connection to the event loop that has the fewest, so no
/// loop needs more than its share, rounded up.
constexpr descriptor_plan plan_descriptors(std::size_t spare_count, std::size_t max_connections, std::size_t loop_count,
                                           bool buffers_requests) noexcept {
  // The supervisor needs descriptors for probes, the control socket, the pipes and files of a starting app, and the
  // handles of the app's processes.
  const std::size_t supervisor_count = std::min(std::max<std::size_t>(64, spare_count / 16), spare_count / 4);
  const std::size_t available_count = spare_count - supervisor_count;
  const std::size_t quota_count = buffers_requests ? 2 : 1;
  const std::size_t min_per_loop = std::max<std::size_t>(available_count / (quota_count + 1) / loop_count, 1);
  const std::size_t connection_count = std::min(max_connections, min_per_loop * loop_count);
  const std::size_t remaining_count = available_count - std::min(available_count, connection_count);
  const std::size_t limit_per_loop = std::max(remaining_count / quota_count / loop_count, min_per_loop);
  return {.max_connections = connection_count,
          .upstream_sockets_per_loop = limit_per_loop,
          .temporary_files_per_loop = buffers_requests ? limit_per_loop : 0};
}

}  // namespace lastcall::proxy
