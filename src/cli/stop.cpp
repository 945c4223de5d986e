// `lastcall stop`.

#include <algorithm>
#include <cstdio>
#include <memory>
#include <print>
#include <stdexcept>
#include <string>

#include <lastcall/core/from_text.hpp>

#include "cli/control_subcommand.hpp"

namespace lastcall::cli {
namespace {

constexpr subcommand_info stop_info{
    .name = "stop",
    .summary = "Drain and stop lastcall run, and return its exit code",
    .footer = R"(It has the effect of SIGTERM, and returns when every process of the program has exited.
The exit code is the supervisor's, or 1 if no supervisor responded.

Example:
  lastcall stop --port 8080
)",
};

class stop_command final : public control_subcommand {
 public:
  stop_command() : control_subcommand{stop_info} {}

  int run() override {
    const std::string response =
        get_message_or_throw(send_control_command(get_control_address(), control_command::stop));
    const std::size_t separator = std::min(response.find(' '), response.size());
    const auto exit_code = from_text<int>::parse(response.substr(0, separator));
    if (!exit_code) throw std::runtime_error{"the supervisor's response has no exit code"};
    const std::string failure = response.substr(std::min(separator + 1, response.size()));
    std::println(*exit_code == 0 ? stdout : stderr, "stopped with exit code {}{}", *exit_code,
                 failure.empty() ? "" : ": " + failure);
    return *exit_code;
  }
};

}  // namespace

std::unique_ptr<subcommand> make_stop_command() {
  return std::make_unique<stop_command>();
}

}  // namespace lastcall::cli
