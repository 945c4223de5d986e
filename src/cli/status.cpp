// `lastcall status`.

#include <chrono>
#include <memory>
#include <print>
#include <string>

#include "cli/control_subcommand.hpp"
#include "supervisor/control/status_text.hpp"

namespace lastcall::cli {
namespace {

constexpr subcommand_info status_info{
    .name = "status",
    .summary = "Show each generation and worker of lastcall run",
    .footer = R"(The exit code is 0 if the supervisor responded, and otherwise 1.

Examples:
  lastcall status --port 8080
  lastcall status --port 8080 --json
)",
};

constexpr duration status_timeout = std::chrono::seconds{10};

class status_command final : public control_subcommand {
 public:
  status_command() : control_subcommand{status_info} {}

  int run() override {
    const std::string json = get_message_or_throw(
        send_control_command(get_control_address(), control_command::status, clock::now() + status_timeout));
    std::print("{}", prints_json_ ? json + '\n' : format_status_text(json));
    return 0;
  }

 private:
  void read_own_settings(detail::setting_source& source) override {
    prints_json_ = source.read<bool>("JSON", "Print one JSON object", "false", {.prefixed_only = true}) == true;
  }

  bool prints_json_ = false;
};

}  // namespace

std::unique_ptr<subcommand> make_status_command() {
  return std::make_unique<status_command>();
}

}  // namespace lastcall::cli
