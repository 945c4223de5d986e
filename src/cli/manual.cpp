// `lastcall manual`.

#include <format>
#include <memory>
#include <print>
#include <ranges>
#include <string>
#include <string_view>
#include <vector>

#include "cli/command_reference.hpp"

namespace lastcall::cli {
namespace {

constexpr subcommand_info manual_info{
    .name = "manual",
    .summary = "Print the man page, in roff format",
    .footer = R"(The package installs it as lastcall(1).

Example:
  lastcall manual | man -l -
)",
};

constexpr std::string_view manual_header = R"(.TH LASTCALL 1 "" lastcall "User Commands"
.nh
.ad l
.SH NAME
lastcall \- run an HTTP service, and restart or stop it without losing requests
.SH SYNOPSIS
.B lastcall
.I COMMAND
.RI [ OPTIONS ]
.SH DESCRIPTION
Except for those of
.BR drill ,
each option can also be set by the environment variable beside it.
LASTCALL_NAME overrides NAME, and a flag overrides both.
A usage error gives exit code 2.
.SH COMMANDS
)";

/// Returns `text` as roff input. The leading `\&` keeps a period or an apostrophe from starting a request.
std::string escape_for_roff(std::string_view text) {
  return "\\&" + escape_with_backslash(text, "\\-");
}

/// An empty line of `footer` starts a paragraph, and an indented line is an example, which keeps its own line.
std::string format_manual_footer(std::string_view footer) {
  std::string text = ".PP\n";
  for (const auto range : std::views::split(footer.substr(0, footer.find_last_not_of('\n') + 1), '\n')) {
    const std::string_view line{range};
    if (line.starts_with(' ')) text += ".br\n";
    text += line.empty() ? ".PP\n" : escape_for_roff(line) + '\n';
  }
  return text;
}

class manual_command final : public subcommand {
 public:
  manual_command() : subcommand{manual_info} {}

  void add_options(CLI::App& /*parser*/, const command_line& /*arguments*/) override {}
  std::vector<std::string> validate_options() override { return {}; }

  int run() override {
    std::print("{}", manual_header);
    for (const auto& [info, options] : describe_subcommands()) {
      std::print(".SS \"lastcall {} [OPTIONS]{}\"\n{}.\n{}", info.name, escape_for_roff(info.operands),
                 escape_for_roff(info.summary), format_manual_footer(info.footer));
      for (const option_reference& option : options) {
        if (option.name == "help") continue;
        std::print(".TP\n\\fB{}\\fR \\fI{}\\fR\n{}\n", escape_for_roff("--" + option.name),
                   escape_for_roff(option.value_name), escape_for_roff(option.description));
      }
    }
    return 0;
  }
};

}  // namespace

std::unique_ptr<subcommand> make_manual_command() {
  return std::make_unique<manual_command>();
}

}  // namespace lastcall::cli
