#pragma once

#include <functional>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <lastcall/core/report.hpp>
#include <lastcall/core/scheduler.hpp>
#include <lastcall/core/step.hpp>
#include <lastcall/core/work.hpp>

namespace lastcall {

struct named_step {
  std::string name;
  step run;
};

struct step_options {
  std::string activity;           ///< The prefix of the step's name in lists of running work.
  time_point cancel_at = never;   ///< The timeout. If it is set, any cancellation gives the outcome `overran`.
  time_point abandon_at = never;  ///< The time at which to stop waiting. The step is tracked until it ends.
  bool work_remains = false;
  bool is_logged = true;  ///< If true, a failure is logged as an error, and the start and the end at level `debug`.
  std::function<void()> on_end;  ///< Is called when the step ends, even if it was abandoned.
};

/// Runs steps as tracked work, and delivers their results on the scheduler. Use it only on the scheduler.
class step_runner {
 public:
  step_runner(std::shared_ptr<scheduler> event_scheduler, std::shared_ptr<work_tracker> work, log_sink log)
      : scheduler_{std::move(event_scheduler)}, work_{std::move(work)}, log_{std::move(log)} {}

  /// Starts `definition`, and returns a source that cancels it. `on_result` is called once, never inside this call.
  std::stop_source run(const named_step& definition, step_options options,
                       std::function<void(step_result)> on_result) const;

  [[nodiscard]] scheduler& get_scheduler() const noexcept { return *scheduler_; }

 private:
  std::shared_ptr<scheduler> scheduler_;
  std::shared_ptr<work_tracker> work_;
  log_sink log_;
};

}  // namespace lastcall
