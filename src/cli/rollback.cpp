// `lastcall rollback`.

#include <memory>
#include <print>

#include "cli/control_subcommand.hpp"

namespace lastcall::cli {
namespace {

constexpr subcommand_info rollback_info{
    .name = "rollback",
    .summary = "Undo the restart that is in its rollback window",
    .footer = R"(It needs a --rollback-window on lastcall run, and also cancels a restart that is still starting.
The exit code is 0 once the old generation serves again, and 1 if there is no standby.

Example:
  lastcall rollback --port 8080
)",
};

class rollback_command final : public control_subcommand {
 public:
  rollback_command() : control_subcommand{rollback_info} {}

  int run() override {
    std::println("{}", get_message_or_throw(send_control_command(get_control_address(), control_command::rollback)));
    return 0;
  }
};

}  // namespace

std::unique_ptr<subcommand> make_rollback_command() {
  return std::make_unique<rollback_command>();
}

}  // namespace lastcall::cli
