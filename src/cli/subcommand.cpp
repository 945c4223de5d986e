#include "cli/subcommand.hpp"

namespace lastcall::cli {

std::vector<std::unique_ptr<subcommand>> make_subcommands() {
  std::vector<std::unique_ptr<subcommand>> commands;
  for (const auto make_command :
       {make_run_command, make_restart_command, make_rollback_command, make_status_command, make_stop_command,
        make_probe_command, make_drill_command, make_completion_command, make_manual_command}) {
    commands.push_back(make_command());
  }
  return commands;
}

}  // namespace lastcall::cli
