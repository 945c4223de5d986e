#pragma once

#include <algorithm>

#include <lastcall/core/time.hpp>

namespace lastcall {

/// The total timeout of a process that `lastcall run` has replaced, unless `timing::grace` is longer.
inline constexpr duration default_retire_timeout = std::chrono::minutes{5};

/// The timeouts of a lifecycle. `lame_duck` and `cleanup` are both parts of `grace`.
struct timing {
  duration start_timeout = std::chrono::minutes{5};  ///< The time allowed for becoming ready.
  duration grace = std::chrono::seconds{10};         ///< The total time from the stop request until exit.
  duration lame_duck{};                              ///< The initial time in which requests are still served.
  duration cleanup = grace / 5;                      ///< The final time, for the cut, hooks and resources.
  /// If true, `lame_duck` is a minimum. The lame duck goes on while a service's requests still arrive, for as long as
  /// it leaves them time to finish.
  bool adaptive_lame_duck = false;
};

/// The deadlines within one stop.
struct stop_plan {
  time_point cut_at = never;    ///< The time at which running work is cancelled.
  time_point deadline = never;  ///< The time by which the process has exited.

  /// Returns the time by which the report is created. It leaves up to 100 ms to log the report and exit.
  [[nodiscard]] constexpr time_point get_report_deadline() const noexcept {
    return deadline - std::min<duration>((deadline - cut_at) / 4, std::chrono::milliseconds{100});
  }

  /// Returns the time by which the log must have written the report.
  [[nodiscard]] constexpr time_point get_log_deadline() const noexcept {
    return get_report_deadline() + (deadline - get_report_deadline()) / 4;
  }

  /// Returns the time until which cancelled work is awaited: halfway from `cut_at` to the report deadline.
  [[nodiscard]] constexpr time_point get_cut_deadline() const noexcept {
    return cut_at + (get_report_deadline() - cut_at) / 2;
  }
};

}  // namespace lastcall
