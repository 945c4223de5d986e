#pragma once

#include <array>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <lastcall/core/lifecycle.hpp>

#include "core/checks.hpp"
#include "core/resource_stack.hpp"
#include "core/step_sequence.hpp"

namespace lastcall {

/// The state machine behind `lifecycle`. The phase changes under `mutex_`, on any thread. The entry actions of each
/// phase then run on the scheduler, in order.
class lifecycle::machine {
 public:
  machine(lifecycle& owner, timing timeouts, log_sink log, std::shared_ptr<lastcall::scheduler> event_scheduler);

 private:
  friend lifecycle;

  // The caller of these functions must hold `mutex_`.
  /// Changes the phase and posts its entry actions. Returns false, with no effect, if the transition is invalid.
  bool advance(lastcall::phase next);
  void stop(stop_request request);
  /// Stores `next`, notifies the deadline observers, and schedules the timers that enforce it.
  void set_stop_plan(stop_plan next);
  [[nodiscard]] stop_plan make_stop_plan() const;
  [[nodiscard]] lastcall::report make_report() const;

  // These functions run on the scheduler.
  void move_to(lastcall::phase next);
  void open_resources();
  void enter(lastcall::phase entered);
  void enter_run();
  void enter_lame_duck();
  void enter_close();
  void run_drain_hooks();
  void close_resources();
  /// Ends the lame duck, whose minimum time has passed, or calls itself again later if requests are still expected.
  void end_lame_duck();
  /// Returns the time at which the lame duck ends, unless more requests arrive.
  [[nodiscard]] time_point get_lame_duck_end() const;
  void log_drain_progress();
  /// Calls `callback` when no tracked work remains, or at `deadline`. It replaces any earlier callback.
  void call_when_idle(time_point deadline, std::function<void()> callback);
  void check_idle();
  [[nodiscard]] step_options make_cleanup_options(std::string activity, std::size_t remaining_steps) const;

  lifecycle& owner_;
  const timing timeouts_;
  const log_sink log_;
  const std::shared_ptr<lastcall::scheduler> scheduler_;
  const std::shared_ptr<work_tracker> work_;
  const step_runner runner_{scheduler_, work_, log_};

  resource_stack resources_{runner_};
  check_set checks_{runner_, log_};
  step_sequence ready_hooks_{runner_};
  step_sequence drain_hooks_{runner_};
  step_sequence shutdown_hooks_{runner_};
  step_sequence close_steps_{runner_};
  std::vector<std::function<void(lastcall::phase)>> phase_observers_;
  std::vector<std::function<void(const stop_plan&)>> deadline_observers_;

  // These members are used only on the scheduler.
  std::function<void()> on_idle_;
  std::uint64_t idle_wait_id_ = 0;  ///< Invalidates the timer of an earlier `call_when_idle`.
  bool ready_hooks_running_ = false;
  bool should_run_drain_hooks_ = false;

  mutable std::mutex mutex_;  ///< Guards the members below.
  std::condition_variable changed_;
  bool is_started_ = false;
  std::optional<stop_request> pending_stop_;  ///< A request that preceded `start`.
  std::array<time_point, std::to_underlying(phase::closed) + 1> phase_start_times_{};
  duration retire_timeout_ = timeouts_.grace;
  stop_plan plan_;
  std::string cause_;
  std::string failure_;
  work_counts counts_at_stop_;
  std::optional<lastcall::report> report_;
};

}  // namespace lastcall
