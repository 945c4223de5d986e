#pragma once

#include <csignal>
#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "os/process/children.hpp"

namespace lastcall::cli {

/// What the paths of a program referred to at one restart.
struct pinned_paths {
  std::filesystem::path working_directory;       ///< It has no symlink, and is empty if the directory did not exist.
  std::map<std::string, std::string> arguments;  ///< Each absolute path, with the symlinks of its directory resolved.
  std::map<std::filesystem::path, std::string> env_file_contents;
};

/// The program that `lastcall run` supervises.
struct program_settings {
  std::vector<std::string> arguments;
  /// An absolute path whose symlinks are not resolved.
  std::filesystem::path working_directory;
  /// If false and `working_directory` no longer exists, the supervisor's is inherited. Otherwise the start fails.
  bool requires_directory = true;
  std::vector<std::filesystem::path> env_files;  ///< A later file overrides an earlier one.
  int stop_signal = SIGTERM;

  std::map<std::string, std::string> variables;          ///< These override the env files and the inherited ones.
  std::map<std::string, std::string> default_variables;  ///< The env files override these.
  std::vector<std::string> removed_variables;            ///< The program does not inherit these.

  pinned_paths pinned;  ///< It is empty unless `pin_program` returned these settings.
};

/// Returns `$PWD` if it names the current directory, and otherwise the result of `getcwd`. `$PWD` is preferred because
/// `getcwd` resolves a deploy's `current` symlink.
std::filesystem::path get_logical_directory();

/// Returns settings that keep starting today's release after a deploy has repointed a symlink or changed an env file. A
/// path that no longer exists by then is resolved again. Throws `std::runtime_error` if an env file cannot be read.
program_settings pin_program(program_settings program);
/// Returns true if both programs were pinned to the same paths, so that one's files may have replaced the other's.
bool has_same_paths(const program_settings& first, const program_settings& second);

/// Returns the command for one start, for which it reads the env files again unless they are pinned. Throws
/// `std::runtime_error` if one is invalid or the working directory is missing.
os::command build_command(const program_settings& program);

}  // namespace lastcall::cli
