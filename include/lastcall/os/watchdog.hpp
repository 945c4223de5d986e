#pragma once

#include <lastcall/core/lifecycle.hpp>
#include <lastcall/os/log_writer.hpp>

namespace lastcall::os {

/// Enforces the deadline of `target`'s stop on the whole process. If the process is still running at the deadline, the
/// watchdog writes the stuck work to standard error and calls `_exit(1)`. It cannot be disarmed, so it also covers
/// destructors and exit handlers. Call it before `target.start()`.
void arm_watchdog(lifecycle& target, log_format format = log_format::automatic);

}  // namespace lastcall::os
