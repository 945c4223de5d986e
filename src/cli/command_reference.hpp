#pragma once

// Describes every subcommand and option as the parser defines it, for the shell completions and the man page.

#include <string>
#include <string_view>
#include <vector>

#include "cli/subcommand.hpp"

namespace lastcall::cli {

struct option_reference {
  std::string name;        ///< The long name, without its dashes.
  std::string value_name;  ///< For a setting, it is the name of the environment variable.
  std::string description;
  bool requires_value = false;
};

struct command_reference {
  subcommand_info info;
  std::vector<option_reference> options;
};

/// Returns the subcommands in the order of the help, with every option that `--help-all` lists.
std::vector<command_reference> describe_subcommands();

/// Returns `text` with a backslash before each of `special_characters`.
std::string escape_with_backslash(std::string_view text, std::string_view special_characters);

}  // namespace lastcall::cli
