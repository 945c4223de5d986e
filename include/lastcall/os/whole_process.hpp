#pragma once

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/os/log_writer.hpp>
#include <lastcall/os/signals.hpp>

namespace lastcall::os {

/// Ties the process to a lifecycle, as `service::run` does: it handles every terminating signal, logs crashes and arms
/// the watchdog.
class whole_process {
 public:
  /// Construct one in `main`, before `target.start()`. `log` must be the writer whose sink `target` uses, and both must
  /// outlive this object.
  whole_process(lifecycle& target, log_writer& log, log_format format = log_format::automatic);

  /// Waits for the stop to end and its report to be logged, and returns the exit code. If work is stuck or a resource
  /// was left open it calls `_exit(1)` instead, because returning would run destructors while that work runs.
  [[nodiscard]] int wait();

 private:
  lifecycle* target_;
  log_writer* log_;
  stop_signals signals_;
};

}  // namespace lastcall::os
