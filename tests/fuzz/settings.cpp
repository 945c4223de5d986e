// Each line of the input is a command-line argument if it begins with a space, and otherwise a variable (NAME=value).

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "fuzz.hpp"
#include "http/message/syntax.hpp"
#include "service/settings/resolve_settings.hpp"
#include "supervisor/control.hpp"

namespace lastcall::fuzz {
namespace {

struct parsed_settings {
  std::vector<detail::setting_source::declaration> declarations;
  std::vector<std::string> errors;
};

void check_settings_are_usable(const settings& resolved) {
  require(*resolved.lame_duck >= duration::zero() && *resolved.cleanup > duration::zero() &&
              *resolved.grace > *resolved.lame_duck + *resolved.cleanup,
          "grace exceeds lame_duck plus cleanup");
  require(*resolved.threads > 0 && resolved.blocking.threads > 0 && resolved.limits.max_connections > 0 &&
              resolved.limits.max_streams > 0 && resolved.limits.keep_alive > duration::zero(),
          "thread counts and limits are positive");
  require(resolved.port == 0 || resolved.admin_port != resolved.port, "the ports differ");
  require(resolved.tls.certificate.empty() == resolved.tls.key.empty(), "a certificate has its key");
  const auto listen_address = os::address::parse(*resolved.host, resolved.port);
  require(listen_address.has_value(), "the host is an address", *resolved.host);
  const auto reparsed = os::address::parse(
      listen_address->family() == AF_UNIX ? listen_address->to_text() : listen_address->host(), resolved.port);
  require(reparsed && reparsed->to_text() == listen_address->to_text(),
          "a formatted address parses to the same address", *resolved.host);
  require(cli::get_default_control_address(*listen_address).family() == AF_UNIX,
          "the address has a default control socket");
}

parsed_settings read_settings(const std::vector<std::string>& arguments, std::vector<std::string> variables) {
  std::vector<const char*> argument_pointers{"program"};
  for (const std::string& argument : arguments) argument_pointers.push_back(argument.c_str());
  std::vector<char*> environment;
  for (std::string& variable : variables) environment.push_back(variable.data());
  environment.push_back(nullptr);

  // The whole environment is replaced, because `setenv` never frees a value.
  char** const real_environment = std::exchange(environ, environment.data());
  detail::setting_source source{static_cast<int>(argument_pointers.size()), argument_pointers.data()};
  const settings resolved = resolve_settings({.threads = 1}, source);
  (void)cli::read_control_setting(source);
  parsed_settings result{.declarations = source.get_declarations(), .errors = source.get_errors()};
  environ = real_environment;

  if (result.errors.empty()) check_settings_are_usable(resolved);
  for (const std::string& message : result.errors) {
    require(!message.empty() && http::is_single_line(message), "an error message is one line of text", message);
  }
  return result;
}

std::string summarize(const parsed_settings& result) {
  std::string summary = std::to_string(result.errors.size()) + " errors";
  for (const auto& setting : result.declarations) {
    if (setting.value_text && !setting.value_text->empty()) summary += ' ' + setting.name + '=' + *setting.value_text;
  }
  return summary;
}

/// Checks that flags which are equivalent to `variables` give the same `result`. A flag with an empty value comes
/// first, and must not consume the next argument.
void check_equivalent_flags(const parsed_settings& result, const std::vector<std::string>& variables) {
  std::vector<std::string> flags;
  std::vector<std::string> other_variables;
  for (const std::string& variable : variables) {
    std::string_view value = variable;
    std::string name{consume_until(value, '=')};
    const auto setting = std::ranges::find(result.declarations, name, &detail::setting_source::declaration::name);
    if (setting == result.declarations.end() || !setting->value_text) {
      other_variables.push_back(variable);
    } else if (variable.size() > name.size()) {
      for (char& character : name) character = character == '_' ? '-' : static_cast<char>(character | 0x20);
      // The order is reversed, because the first of two variables wins, but the last of two flags.
      flags.insert(flags.begin(), "--" + name + '=' + std::string{value});
      if (value.empty()) return;
    }
  }
  if (flags.empty()) return;
  if (!summarize(result).contains(" TERMINATION_LOG=")) flags.insert(flags.begin(), "--termination-log=");
  require_equal(summarize(result), summarize(read_settings(flags, other_variables)),
                "a flag is equivalent to its variable");
}

}  // namespace

void fuzz_settings(std::string_view input) {
  if (input.contains("_FILE")) return;  // The variable NAME_FILE reads a file, and has no equivalent flag.
  std::vector<std::string> arguments;
  std::vector<std::string> variables;
  for (const std::string_view line : split_fields(input.substr(0, input.find('\0')), '\n')) {
    if (line.starts_with(' ')) {
      arguments.emplace_back(line.substr(1));
    } else {
      variables.emplace_back(line);
    }
  }
  const parsed_settings result = read_settings(arguments, variables);
  if (arguments.empty()) check_equivalent_flags(result, variables);
}

}  // namespace lastcall::fuzz
