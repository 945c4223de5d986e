#pragma once

#include <functional>

#include "drill/checks/checks.hpp"
#include "os/signals/signal_queue.hpp"

namespace lastcall::drill {

/// Is called before each run of `check`. `run_number` counts from 1 to `run_count`.
using progress_callback = std::function<void(const check_definition& check, int run_number, int run_count)>;

/// Runs the checks that `options` selects. An error that ends the drill early is returned in `drill_report::error`.
/// This process must be a subreaper, and `signals` must include SIGCHLD.
drill_report run_checks(const drill_options& options, const os::signal_queue& signals,
                        const progress_callback& on_progress);

}  // namespace lastcall::drill
