#pragma once

// A snapshot of the supervisor, for `lastcall status` and the admin port.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include <lastcall/core/time.hpp>

#include "supervisor/instance_state.hpp"
#include "supervisor/launcher.hpp"

namespace lastcall::cli {

enum class restart_outcome : std::uint8_t { succeeded, failed, rolled_back };

struct status_event {
  std::string message;
  time_point occurred_at;
};

/// What has happened since the supervisor started.
struct supervisor_history {
  std::uint64_t succeeded_count = 0;  ///< It excludes the first start.
  std::uint64_t failed_count = 0;
  std::uint64_t rolled_back_count = 0;
  std::uint64_t crash_count = 0;
  std::uint64_t hang_count = 0;
  std::uint64_t recycle_count = 0;
  std::optional<status_event> last_restart;
  restart_outcome last_outcome = restart_outcome::succeeded;  ///< The outcome of `last_restart`.
  std::optional<status_event> last_failure;
};

struct instance_status {
  generation generation_number = 0;
  std::size_t worker_index = 0;
  instance_state state = instance_state::starting;
  instance_statistics statistics;
  duration uptime{};
  std::uint64_t memory_bytes = 0;
  std::uint64_t restart_count = 0;  ///< How often a new process has taken over `worker_index`, for any cause.
};

struct supervisor_status {
  time_point taken_at;
  duration uptime{};
  bool is_stopping = false;
  std::size_t worker_count = 0;
  std::string restart_progress;  ///< It is empty unless a restart is in progress.
  supervisor_history history;
  std::vector<instance_status> instances;  ///< Oldest first.
};

}  // namespace lastcall::cli
