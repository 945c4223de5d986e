#pragma once

#include "supervisor/program.hpp"
#include "supervisor/restart_policy.hpp"

namespace lastcall::cli {

/// The settings that every `launcher` needs: the program to start, and the timeouts that apply to it.
struct launcher_settings {
  restart_policy policy;
  program_settings program;
};

}  // namespace lastcall::cli
