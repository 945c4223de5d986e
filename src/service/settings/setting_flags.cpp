#include "service/settings/setting_flags.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <utility>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

namespace lastcall::detail {
namespace {

CLI::Option* add_setting_flag(CLI::App& parser, const setting_source::declaration& setting) {
  using enum setting_source::flag_kind;
  std::string description = setting.help;
  if (setting.kind == repeatable) description += " (repeatable)";
  if (!setting.default_text.empty()) description += std::format(" (default: {})", setting.default_text);
  return parser
      .add_option(to_flag_name(setting.name), CLI::callback_t{[](const CLI::results_t&) { return true; }}, description)
      ->type_name(setting.options.prefixed_only ? to_prefixed_name(setting.name) : setting.name)
      ->expected(setting.kind == boolean ? 0 : 1, 1)
      ->take_last();
}

/// Returns `arguments` in the reverse order that `CLI::App::parse` requires.
std::vector<std::string> to_parser_arguments(std::span<const std::string> arguments) {
  std::vector<std::string> reversed;
  for (std::string argument : arguments | std::views::reverse) {
    // CLI11 would use the next argument as the value of `--name=`, so the empty value becomes a separate argument.
    if (argument.starts_with("--") && argument.find('=') == argument.size() - 1) {
      argument.pop_back();
      reversed.emplace_back();
    }
    reversed.push_back(std::move(argument));
  }
  return reversed;
}

}  // namespace

std::string to_flag_name(std::string_view name) {
  std::string flag = "--";
  for (const char character : name) {
    const bool is_uppercase = character >= 'A' && character <= 'Z';
    flag += is_uppercase ? static_cast<char>(character - 'A' + 'a') : character;
  }
  std::ranges::replace(flag, '_', '-');
  return flag;
}

std::string to_prefixed_name(std::string_view name) {
  return std::string{setting_source::variable_prefix}.append(name);
}

bool is_help_flag(std::string_view argument) noexcept {
  return argument == "--help" || argument == "-h" || argument == "--help-all";
}

void add_setting_flags(CLI::App& parser, const setting_source& source) {
  parser.description(
      parser.get_description() + (parser.get_description().empty() ? "" : "\n") +
      "Each option can also be set by the environment variable beside it. LASTCALL_NAME overrides NAME.\n"
      "NAME_FILE names a file that holds the value.");
  parser.get_formatter()->column_width(44);
  const bool is_short_help = source.is_short_help_requested();
  if (is_short_help) parser.add_flag("--help-all")->description("Print every option, including the rarely used ones");
  for (const setting_source::declaration& setting : source.get_declarations()) {
    if (!is_short_help || source.is_in_short_help(setting)) add_setting_flag(parser, setting)->group(setting.group);
  }
}

std::optional<std::string> parse_flags(CLI::App& parser, std::span<const std::string> arguments) try {
  parser.parse(to_parser_arguments(arguments));
  const std::vector<std::string> unknown = parser.remaining(true);
  if (unknown.empty()) return std::nullopt;
  // The error names only the first unknown argument and omits its value, because a mistyped flag may precede a secret.
  return std::format("{:?} is not an option; see --help", unknown.front().substr(0, unknown.front().find('=')));
} catch (const CLI::ParseError& error) {
  return error.what();
}

std::vector<std::string> get_flag_values(const setting_source::declaration& setting,
                                         std::span<const std::string> arguments) try {
  // Most settings have no flag, and constructing a parser is expensive.
  const auto has_prefix = [name = to_flag_name(setting.name)](const std::string& argument) {
    return argument.starts_with(name);
  };
  if (std::ranges::none_of(arguments, has_prefix)) return {};
  CLI::App parser;
  parser.allow_extras()->set_help_flag();
  const CLI::Option* flag = add_setting_flag(parser, setting);
  parser.parse(to_parser_arguments(arguments));
  return flag->results();
} catch (const CLI::ParseError&) {
  return {};
}

std::optional<std::string> find_flag_error(const setting_source& source, std::span<const std::string> arguments) {
  CLI::App parser;
  parser.allow_extras()->set_help_flag();
  for (const setting_source::declaration& setting : source.get_declarations()) add_setting_flag(parser, setting);
  return parse_flags(parser, arguments);
}

std::string format_settings_help(const setting_source& source, const std::string& program) {
  CLI::App parser{"", program};
  add_setting_flags(parser, source);
  return parser.help();
}

}  // namespace lastcall::detail
