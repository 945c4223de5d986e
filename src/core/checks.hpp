#pragma once

#include <deque>
#include <functional>
#include <mutex>
#include <stop_token>
#include <string>
#include <string_view>

#include <lastcall/core/health.hpp>
#include <lastcall/core/log.hpp>

#include "core/step_runner.hpp"

namespace lastcall {

/// Runs health checks periodically and stores their latest results. Except where noted, use it on the scheduler.
class check_set {
 public:
  check_set(const step_runner& runner, const log_sink& log) : runner_{runner}, log_{log} {}

  /// Call it before `start`, on any thread. Throws `std::invalid_argument` for a duplicate name or invalid `options`.
  void add(named_step new_step, check_options options);
  /// Like `add`, for a critical check that never runs and fails until `set_manual_result` makes it pass.
  void add_manual(std::string name);
  /// Makes the manual check `name` pass if `error` is empty, and fail otherwise. It is thread-safe.
  void set_manual_result(std::string_view name, const std::string& error);

  /// Starts every check, and calls `on_first_results` once each critical check has a result.
  void start(std::function<void()> on_first_results);
  /// Cancels the running checks and starts no more. The latest results remain.
  void stop();

  /// Returns the health of a service that is in state `current`. It is thread-safe.
  [[nodiscard]] health get_health(state current) const;

 private:
  struct check {
    named_step definition;
    check_options options;
    check_status status = check_status::pending;
    bool is_manual = false;
    bool has_passed = false;  ///< Is maintained only for a manual check.
    std::stop_source cancel_source{std::nostopstate};
  };

  void insert(check new_check);
  void run(check& item);
  void record_result(check& item, const step_result& result);
  void log_status_change(const std::string& name, check_status from, check_status to, const std::string& error) const;
  void notify_if_first_results_complete();

  const step_runner& runner_;
  const log_sink& log_;
  mutable std::mutex mutex_;
  std::deque<check> checks_;
  std::function<void()> on_first_results_;
  bool is_stopped_ = false;
};

}  // namespace lastcall
