#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/log.hpp>
#include <lastcall/core/work.hpp>

namespace lastcall {

/// Describes how a step ended.
enum class outcome : std::uint8_t {
  done,     ///< The step succeeded.
  failed,   ///< The step threw, or completed with an error.
  overran,  ///< The step exceeded its timeout and was cancelled.
  skipped,  ///< The step never ran. For a resource, this means that it was left open.
};

/// Returns the enumerator's name.
std::string_view to_string(outcome value) noexcept;

struct step_result {
  std::string name{};
  lastcall::outcome outcome = outcome::skipped;
  std::string error{};
  duration elapsed{};
  log_fields error_fields{};  ///< The result of `describe_exception`, if the step failed.
};

/// Describes a stop, from the stop request to its end.
struct report {
  std::string cause{};    ///< The cause of the first stop request.
  std::string failure{};  ///< The error that prevented startup or forced the stop, or empty.

  duration lame_duck_time{};
  duration last_call_time{};
  duration cut_time{};
  duration close_time{};
  duration traffic_time{};  ///< The time from the stop request to the last request that was not a probe, or zero.

  work_counts during_stop{};
  work_counts in_total{};
  std::vector<work_item> cut{};    ///< Work that was cancelled, or whose response was incomplete.
  std::vector<work_item> stuck{};  ///< Work that was still running when the report was created.

  std::vector<step_result> hooks{};      ///< The `on_drain` hooks, then the `on_shutdown` hooks.
  std::vector<step_result> resources{};  ///< The close steps, in the order of closing.

  /// Returns 0 if nothing failed, was cut, is stuck or was skipped, and 1 otherwise.
  [[nodiscard]] int exit_code() const noexcept;
  /// Returns the report as the essential "stopped" log record.
  [[nodiscard]] log_record to_log() const;
};

}  // namespace lastcall
