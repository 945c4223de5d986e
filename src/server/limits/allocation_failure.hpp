#pragma once

#include "server/server_context.hpp"

namespace lastcall {

/// Records that a failed allocation has aborted a connection or a request. During a stop, that is reported as a loss.
inline void record_allocation_failure(const server_context& server) noexcept {
  if (server.get_phase() >= phase::lame_duck) server.lifecycle.get_work_tracker()->record_allocation_failure();
}

}  // namespace lastcall
