// `lastcall completion`.

#include <format>
#include <memory>
#include <print>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <CLI/App.hpp>

#include "cli/command_reference.hpp"

namespace lastcall::cli {
namespace {

constexpr subcommand_info completion_info{
    .name = "completion",
    .operands = " bash|zsh|fish",
    .summary = "Print the completion script for a shell",
    .footer = R"(The package installs these scripts.

Example:
  source <(lastcall completion bash)
)",
};

using command_list = std::span<const command_reference>;

/// Returns the values that the operand of `command` can have, separated by spaces, or an empty string.
std::string_view get_operand_choices(const command_reference& command) {
  return command.info.name == completion_info.name ? "bash zsh fish" : "";
}

/// Returns `text` as a single-quoted string, whose syntax is the same in zsh and fish if it has no backslash pair.
std::string quote_for_shell(std::string_view text) {
  std::string quoted = "'";
  for (const char character : text) quoted += character == '\'' ? std::string{"'\\''"} : std::string(1, character);
  return quoted + '\'';
}

std::string format_bash_completion(command_list commands) {
  std::string names;
  std::string cases;
  for (const command_reference& command : commands) {
    std::string candidates{get_operand_choices(command)};
    std::string value_flags;
    for (const option_reference& option : command.options) {
      candidates += " --" + option.name;
      if (option.requires_value) value_flags += " --" + option.name;
    }
    names += std::format("{} ", command.info.name);
    cases += std::format("      {}) candidates='{}' value_flags='{}' ;;\n", command.info.name, candidates, value_flags);
  }
  return std::format(R"sh(_lastcall() {{
  local current=${{COMP_WORDS[COMP_CWORD]}} previous=${{COMP_WORDS[COMP_CWORD - 1]}} candidates='' value_flags=''
  COMPREPLY=()
  if [[ $previous == -- ]]; then
    mapfile -t COMPREPLY < <(compgen -c -- "$current")
    return 0
  elif ((COMP_CWORD == 1)); then
    candidates='{}--help --version'
  else
    case ${{COMP_WORDS[1]}} in
{}    esac
  fi
  # With no candidate, the shell completes file names: for a flag's value, and for the program's arguments.
  [[ $previous == = || "$value_flags " == *" $previous "* || " ${{COMP_WORDS[*]:0:COMP_CWORD}} " == *' -- '* ]] && return 0
  mapfile -t COMPREPLY < <(compgen -W "$candidates" -- "$current")
}}
complete -o default -F _lastcall lastcall
)sh",
                     names, cases);
}

std::string format_zsh_completion(command_list commands) {
  std::string names;
  std::string cases;
  for (const command_reference& command : commands) {
    names += std::format("    {}\n", quote_for_shell(std::format("{}:{}", command.info.name, command.info.summary)));
    cases += std::format("  {})\n    _arguments", command.info.name);
    for (const option_reference& option : command.options) {
      const std::string help = escape_with_backslash(option.description, "[]:");
      cases += " \\\n      " + quote_for_shell(option.requires_value
                                                   ? std::format("*--{}=[{}]:value:_files", option.name, help)
                                                   : std::format("--{}[{}]", option.name, help));
    }
    if (const auto choices = get_operand_choices(command); !choices.empty())
      cases += std::format(" ':value:({})'", choices);
    cases += "\n    ;;\n";
  }
  return std::format(R"sh(#compdef lastcall

local separator=${{words[(i)--]}}
if ((separator < CURRENT)); then
  shift $separator words
  ((CURRENT -= separator))
  _normal
  return
elif ((CURRENT == 2)); then
  local -a subcommands=(
{}  )
  _describe command subcommands
  return
fi
shift words
((CURRENT -= 1))
case $words[1] in
{}esac
)sh",
                     names, cases);
}

std::string format_fish_completion(command_list commands) {
  std::string script;
  for (const command_reference& command : commands) {
    script += std::format("complete -c lastcall -n __fish_use_subcommand -f -a {} -d {}\n", command.info.name,
                          quote_for_shell(command.info.summary));
    const std::string prefix =
        std::format("complete -c lastcall -n 'contains -- {} (commandline -opc)[2]'", command.info.name);
    for (const option_reference& option : command.options) {
      script += std::format("{} -l {}{} -d {}\n", prefix, option.name, option.requires_value ? " -r" : "",
                            quote_for_shell(option.description));
    }
    if (const auto choices = get_operand_choices(command); !choices.empty()) {
      script += std::format("{} -f -a '{}'\n", prefix, choices);
    }
  }
  return script;
}

class completion_command final : public subcommand {
 public:
  completion_command() : subcommand{completion_info} {}

  void add_options(CLI::App& parser, const command_line& /*arguments*/) override { parser.add_option("SHELL", shell_); }

  std::vector<std::string> validate_options() override {
    if (shell_ == "bash" || shell_ == "zsh" || shell_ == "fish") return {};
    return {std::format("the shell must be bash, zsh or fish, not {:?}", shell_)};
  }

  int run() override {
    const auto format_script = shell_ == "bash"  ? format_bash_completion
                               : shell_ == "zsh" ? format_zsh_completion
                                                 : format_fish_completion;
    std::print("{}", format_script(describe_subcommands()));
    return 0;
  }

 private:
  std::string shell_;
};

}  // namespace

std::unique_ptr<subcommand> make_completion_command() {
  return std::make_unique<completion_command>();
}

}  // namespace lastcall::cli
