#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <ranges>
#include <string>
#include <vector>

#include "supervisor/instance_state.hpp"
#include "supervisor/launcher.hpp"
#include "supervisor/policy/error_rate.hpp"
#include "supervisor/restart_policy.hpp"
#include "supervisor/state_machine.hpp"

namespace lastcall::cli {

/// The program as one restart resolved it. A worker's replacement runs the same release.
struct release {
  program_settings program;
  /// A release that was rolled back was started from the same paths, so a new process may run that one's code.
  bool is_overwritten = false;
};

enum class launch_cause : std::uint8_t { restart, crash, hang, recycle };
enum class recycle_cause : std::uint8_t { memory, requests, age };

/// The readiness reports of an instance during a rollback window.
struct watch_record {
  time_point reported_at;
  /// The window's ticks since `reported_at`. Unlike elapsed time, they stop while the supervisor is suspended.
  int silent_tick_count = 0;
  time_point unready_since = never;
  std::string error;
};

/// One running instance of the program.
struct instance_record {
  instance_id id = 0;
  generation generation_number = 0;
  std::size_t worker_index = 0;
  pid_t pid = 0;
  launch_cause cause = launch_cause::restart;
  std::shared_ptr<release> source;
  time_point launched_at;
  recycle_limits limits;  ///< The policy's limits, with this instance's jitter.

  state_machine<instance_transitions> state;
  start_outcome startup = start_outcome::never_ready;
  accept_state listener = accept_state::accepting;
  std::string not_ready_reason;
  time_point ready_at = never;
  /// The watchdog's ticks since the last heartbeat; nullopt until the first.
  std::optional<int> missed_ticks;
  std::optional<watch_record> watch;
  response_counts sampled_counts;  ///< The responses that the supervisor has already accounted for.
  std::optional<recycle_cause> exceeded_limit;

  time_point deadline = never;                   ///< The process is killed `os::kill_margin` after it.
  std::optional<time_point> requested_deadline;  ///< Set by the first fixed extension.
  bool keeps_streams = false;                    ///< It was retired with a stream drain timeout, and blocks no launch.

  [[nodiscard]] bool is_pending() const noexcept {
    return state == instance_state::starting || state == instance_state::ready;
  }
  [[nodiscard]] bool is_active() const noexcept {
    return state == instance_state::serving || state == instance_state::unresponsive;
  }
  [[nodiscard]] bool is_standby() const noexcept { return state == instance_state::standby; }
};

/// The instances that have been launched and have not exited. A pointer to one is valid until it is removed.
class instance_table {
 public:
  using predicate = std::function<bool(const instance_record&)>;

  instance_record& add(instance_record record);
  instance_record remove(instance_id id);

  /// Returns null if instance `id` has exited.
  [[nodiscard]] instance_record* find(instance_id id);
  /// Returns null unless instance `id` is in `state`.
  [[nodiscard]] instance_record* find(instance_id id, instance_state state);
  /// Returns the instance of `worker_index` that is serving or unresponsive, or null.
  [[nodiscard]] instance_record* find_active(std::size_t worker_index);
  /// Returns the instance of `worker_index` that is starting or ready, or null.
  [[nodiscard]] instance_record* find_pending(std::size_t worker_index);
  /// Returns the instances that satisfy `condition`, oldest first.
  [[nodiscard]] std::vector<instance_record*> select(const predicate& condition);
  [[nodiscard]] std::size_t count(const predicate& condition) const;
  [[nodiscard]] bool is_empty() const noexcept { return records_.empty(); }

  /// Returns all instances, oldest first.
  [[nodiscard]] auto get_all() { return records_ | std::views::values; }
  [[nodiscard]] auto get_all() const { return records_ | std::views::values; }

 private:
  std::map<instance_id, instance_record> records_;
};

}  // namespace lastcall::cli
