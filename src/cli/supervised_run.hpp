#pragma once

#include "cli/run_settings.hpp"
#include "os/systemd/service_manager.hpp"

namespace lastcall::cli {

/// Runs `options.program` under a supervisor until it has stopped, and returns the exit code. `get_variable` reads the
/// variables of the service manager. Call it before any thread starts, because it blocks the supervisor's signals.
/// Throws `std::runtime_error` if a socket cannot be opened.
int run_supervised(const run_settings& options, const os::service_manager::variable_reader& get_variable);

}  // namespace lastcall::cli
