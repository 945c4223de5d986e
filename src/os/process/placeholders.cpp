#include "os/process/placeholders.hpp"

#include <algorithm>
#include <ranges>
#include <string_view>

namespace lastcall::os {
namespace {

constexpr std::string_view port_placeholder = "{port}";
constexpr std::string_view host_placeholder = "{host}";

std::string replace_placeholder(std::string_view text, std::string_view placeholder, std::string_view value) {
  return text | std::views::split(placeholder) | std::views::join_with(value) | std::ranges::to<std::string>();
}

}  // namespace

bool has_placeholders(std::span<const std::string> arguments) {
  return std::ranges::any_of(arguments, [](const std::string& argument) {
    return argument.contains(port_placeholder) || argument.contains(host_placeholder);
  });
}

std::vector<std::string> expand_placeholders(std::span<const std::string> arguments, const address& endpoint) {
  const std::string port = std::to_string(endpoint.port());
  const std::string host = endpoint.host();
  std::vector<std::string> expanded;
  expanded.reserve(arguments.size());
  for (const std::string& argument : arguments) {
    expanded.push_back(
        replace_placeholder(replace_placeholder(argument, port_placeholder, port), host_placeholder, host));
  }
  return expanded;
}

}  // namespace lastcall::os
