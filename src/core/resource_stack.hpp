#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/step_runner.hpp"

namespace lastcall {

/// Opens resources in order, and records which are open and must be closed. After `add`, use it on the scheduler.
class resource_stack {
 public:
  explicit resource_stack(const step_runner& runner) : runner_{runner} {}

  void add(std::string name, step open, step close);

  /// Calls `on_end` with an empty string once every resource is open, or with the first error message. After
  /// `stop_opening`, `on_end` is never called.
  void open_all(std::function<void(std::string failure)> on_end);
  /// Cancels the running open step. If that step succeeds anyway, its resource counts as open.
  void stop_opening();

  /// Returns the name of the resource that is being opened, or an empty string if all are open.
  [[nodiscard]] std::string get_opening_name() const;
  /// Returns the close steps of the open resources, in reverse order of opening. It is thread-safe.
  [[nodiscard]] std::vector<named_step> get_close_steps() const;

 private:
  struct resource {
    named_step open;
    named_step close;
  };

  void open_next();

  const step_runner& runner_;
  std::vector<resource> resources_;
  std::atomic<std::size_t> open_count_ = 0;
  std::function<void(std::string)> on_end_;
  std::stop_source cancel_source_{std::nostopstate};
};

}  // namespace lastcall
