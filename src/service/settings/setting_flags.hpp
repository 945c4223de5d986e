#pragma once

// Maps settings to CLI11 options, for a service and for the `lastcall` command.

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/service/setting_source.hpp>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;       // NOLINT(readability-identifier-naming)
}  // namespace CLI

namespace lastcall::detail {

/// Returns `--grace-ms` for the setting `GRACE_MS`.
std::string to_flag_name(std::string_view name);
/// Returns `LASTCALL_GRACE_MS` for the setting `GRACE_MS`.
std::string to_prefixed_name(std::string_view name);
/// Returns true for `-h`, `--help` and `--help-all`.
bool is_help_flag(std::string_view argument) noexcept;

/// Adds an option to `parser` for each setting that `source` has declared, or only for those of the short help if that
/// was requested. Also extends the parser's description with the rule for environment variables.
void add_setting_flags(CLI::App& parser, const setting_source& source);

/// Parses `arguments`, which exclude the program name. Returns the error for a malformed flag or for the first unknown
/// argument, or nullopt. `parser` and its subcommands must allow extra arguments.
std::optional<std::string> parse_flags(CLI::App& parser, std::span<const std::string> arguments);

/// Returns the value of each occurrence of the flag of `setting` in `arguments`, or no value if the flag is malformed.
std::vector<std::string> get_flag_values(const setting_source::declaration& setting,
                                         std::span<const std::string> arguments);
/// Returns the result of `parse_flags` for a parser that has only the settings of `source`.
std::optional<std::string> find_flag_error(const setting_source& source, std::span<const std::string> arguments);
/// Returns the help text for a `program` whose only options are the settings of `source`.
std::string format_settings_help(const setting_source& source, const std::string& program);

}  // namespace lastcall::detail
