#include "drill/service_command.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <string_view>

#include "os/process/placeholders.hpp"

namespace lastcall::drill {
namespace {

/// The position of a token relative to `lastcall run ... --proxy ... --`.
enum class command_position : std::uint8_t { outside, after_program, run_options, proxy_options, app_command };

command_position get_next_position(command_position position, std::string_view token) {
  using enum command_position;
  if (position == app_command || token.empty()) return position;
  if (position == proxy_options) return token == "--" ? app_command : proxy_options;
  if (position == run_options) return token == "--proxy" ? proxy_options : token == "--" ? outside : run_options;
  if (position == after_program && token == "run") return run_options;
  return token.substr(token.rfind('/') + 1).contains("lastcall") ? after_program : outside;
}

}  // namespace

std::vector<std::string> expand_service_command(std::span<const std::string> command, const os::address& endpoint) {
  std::vector<std::string> expanded;
  auto position = command_position::outside;
  for (const std::string& argument : command) {
    std::size_t prefix_length = 0;
    while (position != command_position::app_command && prefix_length < argument.size()) {
      const std::size_t token_end = std::min(argument.find_first_of(" \t\n", prefix_length), argument.size());
      position =
          get_next_position(position, std::string_view{argument}.substr(prefix_length, token_end - prefix_length));
      prefix_length = std::min(token_end + 1, argument.size());
    }
    expanded.push_back(os::expand_placeholders(std::array{argument.substr(0, prefix_length)}, endpoint).front() +
                       argument.substr(prefix_length));
  }
  return expanded;
}

}  // namespace lastcall::drill
