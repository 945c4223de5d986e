// Parses the command line with CLI11, and runs the selected subcommand.

#include <algorithm>
#include <cstdio>
#include <exception>
#include <format>
#include <memory>
#include <optional>
#include <print>
#include <string>
#include <utility>
#include <vector>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/subcommand.hpp"
#include "service/settings/setting_flags.hpp"

namespace lastcall::cli {
namespace {

constexpr int usage_exit_code = 2;

constexpr std::string_view main_footer = R"(Examples:
  lastcall run --port 8080 -- ./server
  lastcall run --proxy --port 8080 -- node server.js
  lastcall restart --port 8080
  lastcall status --port 8080
  lastcall probe http://127.0.0.1:8080/readyz
  lastcall drill --path /api/items -- node server.js

lastcall COMMAND --help lists a command's options, and lastcall --version gives the version.
)";

/// Describes the operands only in a fixed usage line, because CLI11 cannot describe those after `--`.
class help_formatter final : public CLI::Formatter {
 public:
  explicit help_formatter(std::string usage) : usage_{std::move(usage)} {}

  std::string make_usage(const CLI::App* /*parser*/, std::string /*name*/) const override {
    return std::format("Usage: lastcall {}\n", usage_);
  }
  std::string make_positionals(const CLI::App* /*parser*/) const override { return ""; }
  std::string make_footer(const CLI::App* parser) const override { return parser->get_footer(); }

 private:
  std::string usage_;
};

class command_parser {
 public:
  explicit command_parser(argument_span arguments) {
    const auto separator = std::ranges::find(arguments, std::string_view{"--"});
    has_separator_ = separator != arguments.end();
    arguments_ = {.flags = {arguments.begin(), separator},
                  .program = {has_separator_ ? separator + 1 : separator, arguments.end()}};

    parser_.allow_extras()->require_subcommand(0, 1)->footer(std::string{main_footer});
    parser_.formatter(std::make_shared<help_formatter>("COMMAND [OPTIONS]"));
    parser_.get_formatter()->column_width(14);
    for (const auto& command : subcommands_) add_subcommand(*command);
    // An empty group hides an option, which the footer describes instead. A subcommand cannot inherit a hidden one.
    parser_.get_help_ptr()->group("");
    parser_.add_flag("--version")->group("");
  }

  /// Returns the exit code.
  int run() try {
    const std::vector<std::string> flags{arguments_.flags.begin(), arguments_.flags.end()};
    std::optional<std::string> parse_error = detail::parse_flags(parser_, flags);
    if (selected_ == nullptr) return run_without_subcommand(flags);
    if (std::ranges::any_of(flags, detail::is_help_flag)) {
      std::print("{}", parser_.get_subcommand(flags.front())->help());
      return 0;
    }
    std::vector<std::string> errors = selected_->validate_options();
    if (parse_error) {
      errors.push_back(std::move(*parse_error));
    } else if (has_separator_ && !selected_->get_info().accepts_program) {
      errors.emplace_back(R"("--" is not an option; see --help)");
    }
    for (const std::string& error : errors) print_error(error);
    return errors.empty() ? selected_->run() : usage_exit_code;
  } catch (const std::exception& error) {
    print_error(error.what());
    return selected_ != nullptr ? selected_->get_info().failure_exit_code : 1;
  }

 private:
  void add_subcommand(subcommand& command) {
    const subcommand_info& info = command.get_info();
    CLI::App* parser = parser_.add_subcommand(std::string{info.name}, std::string{info.summary});
    parser->group("Commands")->footer(std::string{info.footer});
    parser->formatter(std::make_shared<help_formatter>(std::format("{} [OPTIONS]{}", info.name, info.operands)));
    // Only the selected subcommand declares its options, because doing so reads the environment and the cgroup limits.
    parser->preparse_callback([this, &command, parser](std::size_t /*remaining_count*/) {
      if (parser->get_name() != arguments_.flags.front()) return;
      selected_ = &command;
      parser->description(parser->get_description() + '.');
      command.add_options(*parser, arguments_);
    });
  }

  [[nodiscard]] int run_without_subcommand(const std::vector<std::string>& flags) const {
    const std::string first = flags.empty() ? "" : flags.front();
    if (first == "--version") {
      std::println("lastcall {}", LASTCALL_VERSION);
      return 0;
    }
    const bool is_help = first == "help" || detail::is_help_flag(first);
    if (!is_help && !flags.empty()) std::println(stderr, "lastcall: {:?} is not a command", first);
    std::print(is_help ? stdout : stderr, "{}",
               parser_.get_formatter()->make_help(&parser_, "", CLI::AppFormatMode::Normal));
    return is_help ? 0 : usage_exit_code;
  }

  void print_error(std::string_view error) const {
    std::println(stderr, "lastcall {}: {}", selected_ != nullptr ? selected_->get_info().name : "", error);
  }

  std::vector<std::unique_ptr<subcommand>> subcommands_ = make_subcommands();
  command_line arguments_;
  bool has_separator_ = false;
  CLI::App parser_{"", "lastcall"};
  subcommand* selected_ = nullptr;
};

}  // namespace
}  // namespace lastcall::cli

int main(int argc, char** argv) try {
  return lastcall::cli::command_parser{{argv + 1, argv + argc}}.run();
} catch (const std::exception& error) {
  std::println(stderr, "lastcall: {}", error.what());
  return 1;
}
