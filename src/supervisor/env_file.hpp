#pragma once

#include <expected>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace lastcall::cli {

using env_variables = std::map<std::string, std::string>;

/// Returns the value of a variable that the file refers to but has not defined.
using env_lookup = std::function<std::optional<std::string>(const std::string& name)>;

/// Parses the contents of a `.env` file; docs/settings.md gives the syntax. An error has the form
/// `file_name:line: cause`, and never includes text from the file, which may be a secret.
std::expected<env_variables, std::string> parse_env_file(std::string_view bytes, std::string_view file_name,
                                                         const env_lookup& lookup);

/// Returns the contents of the regular file at `path`, or an error that names it.
std::expected<std::string, std::string> load_env_file(const std::filesystem::path& path);

/// Reads and parses the regular file at `path`.
std::expected<env_variables, std::string> read_env_file(const std::filesystem::path& path, const env_lookup& lookup);

}  // namespace lastcall::cli
