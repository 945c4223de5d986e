#pragma once

#include "drill/options.hpp"

namespace lastcall::drill {

/// Runs the selected checks, prints progress to standard error, and writes the reports. Returns the exit code.
///
/// It blocks signals and forks, so call it before any thread starts. It returns in both processes, and each must then
/// exit with the returned code. Throws `std::system_error` if a report cannot be written.
int run_drill(const drill_options& options);

}  // namespace lastcall::drill
