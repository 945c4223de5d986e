#include "supervisor/program.hpp"

#include <cstdlib>
#include <format>
#include <optional>
#include <stdexcept>

#include "supervisor/env_file.hpp"

namespace lastcall::cli {
namespace {

std::optional<std::string> get_inherited_variable(const std::string& name) {
  const char* value = std::getenv(name.c_str());  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr ? std::optional<std::string>{value} : std::nullopt;
}

}  // namespace

std::filesystem::path get_logical_directory() {
  const std::filesystem::path directory = get_inherited_variable("PWD").value_or("");
  std::error_code ignored;
  return directory.is_absolute() && equivalent(directory, ".", ignored) ? directory
                                                                        : std::filesystem::current_path(ignored);
}

program_settings pin_program(program_settings program) {
  std::error_code ignored;
  program.pinned.working_directory = canonical(program.working_directory, ignored);
  for (const std::string& argument : program.arguments) {
    const std::filesystem::path path{argument};
    if (!path.is_absolute() || !exists(path, ignored)) continue;
    // The last component stays, because a program such as a virtual environment's `python` depends on its own symlink.
    const std::filesystem::path directory = canonical(path.parent_path(), ignored);
    if (!directory.empty() && directory != path.parent_path())
      program.pinned.arguments[argument] = directory / path.filename();
  }
  for (const std::filesystem::path& path : program.env_files) {
    auto contents = load_env_file(path);
    if (!contents) throw std::runtime_error{contents.error()};
    program.pinned.env_file_contents[path] = std::move(*contents);
  }
  return program;
}

bool has_same_paths(const program_settings& first, const program_settings& second) {
  return first.pinned.working_directory == second.pinned.working_directory &&
         first.pinned.arguments == second.pinned.arguments;
}

os::command build_command(const program_settings& program) {
  os::command command{.arguments = program.arguments,
                      .variables = program.default_variables,
                      .removed_variables = program.removed_variables};
  const pinned_paths& pinned = program.pinned;
  std::error_code error;
  for (std::string& argument : command.arguments) {
    const auto entry = pinned.arguments.find(argument);
    if (entry != pinned.arguments.end() && std::filesystem::exists(entry->second, error)) argument = entry->second;
  }
  if (is_directory(pinned.working_directory, error)) {
    command.variables["PWD"] = command.working_directory = pinned.working_directory;
  } else if (is_directory(program.working_directory, error)) {
    command.variables["PWD"] = command.working_directory = program.working_directory;
  } else if (program.requires_directory) {
    throw std::runtime_error{std::format("cannot enter the working directory {:?}: {}",
                                         program.working_directory.string(),
                                         error ? error.message() : "Not a directory")};
  }
  const env_lookup lookup = [&](const std::string& name) -> std::optional<std::string> {
    if (program.variables.contains(name)) return program.variables.at(name);
    if (command.variables.contains(name)) return command.variables.at(name);
    return get_inherited_variable(name);
  };
  for (const std::filesystem::path& path : program.env_files) {
    auto variables = pinned.env_file_contents.contains(path)
                         ? parse_env_file(pinned.env_file_contents.at(path), path.native(), lookup)
                         : read_env_file(path, lookup);
    if (!variables) throw std::runtime_error{variables.error()};
    for (auto& [name, value] : *variables) command.variables[name] = std::move(value);
  }
  for (const auto& [name, value] : program.variables) command.variables[name] = value;
  return command;
}

}  // namespace lastcall::cli
