#pragma once

#include <cstddef>
#include <functional>
#include <mutex>
#include <optional>
#include <stop_token>
#include <vector>

#include "core/step_runner.hpp"

namespace lastcall {

/// Runs steps one after another, such as the hooks of one kind. A failed step does not stop the sequence.
class step_sequence {
 public:
  struct callbacks {
    /// Returns the options of the next step, or nullopt to end the sequence. `remaining_steps` includes that step.
    std::function<std::optional<step_options>(std::size_t remaining_steps)> get_step_options;
    std::function<void(const step_result&)> on_result;
    std::function<void()> on_end;
  };

  explicit step_sequence(const step_runner& runner) : runner_{runner} {}

  void add(named_step new_step);
  /// Starts the first step. Call it on the scheduler.
  void run(callbacks sequence_callbacks);
  /// Cancels the running step.
  void cancel() { cancel_source_.request_stop(); }

  /// Returns one result for each step: `overran` if it is running, and `skipped` if it has not started. It is
  /// thread-safe.
  [[nodiscard]] std::vector<step_result> get_results() const;

 private:
  void run_from(std::size_t index);
  void store_result(std::size_t index, step_result result);

  const step_runner& runner_;
  callbacks callbacks_;
  std::vector<named_step> steps_;
  std::stop_source cancel_source_{std::nostopstate};
  mutable std::mutex mutex_;
  std::vector<step_result> results_;
};

}  // namespace lastcall
