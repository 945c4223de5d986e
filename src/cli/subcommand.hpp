#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace CLI {  // NOLINT(readability-identifier-naming)
class App;       // NOLINT(readability-identifier-naming)
}  // namespace CLI

namespace lastcall::cli {

using argument_span = std::span<const char* const>;

/// The arguments of the command, split at the first `--`.
struct command_line {
  argument_span flags;    ///< From the subcommand's name up to the `--`.
  argument_span program;  ///< The arguments after the `--`, which CLI11 does not parse.
};

struct subcommand_info {
  std::string_view name;
  std::string_view operands;     ///< Follows `[OPTIONS]` in the usage line, and starts with a space.
  std::string_view summary;      ///< One line with no final period.
  std::string_view footer;       ///< Ends the help.
  bool accepts_program = false;  ///< If false, `--` is a usage error.
  int failure_exit_code = 1;     ///< The exit code if a member function throws.
};

/// One subcommand of `lastcall`. If it is selected, `main` calls `add_options`, `validate_options` and `run` in this
/// order. `main` also prints the help, the usage errors and the message of an exception.
class subcommand {
 public:
  explicit subcommand(subcommand_info info) : info_{info} {}
  subcommand(const subcommand&) = delete;
  subcommand& operator=(const subcommand&) = delete;
  virtual ~subcommand() = default;

  [[nodiscard]] const subcommand_info& get_info() const noexcept { return info_; }

  /// Declares the options on `parser`, which is about to parse `arguments.flags`.
  virtual void add_options(CLI::App& parser, const command_line& arguments) = 0;
  /// Returns every usage error, except those of the parser. If there is any error, the exit code is 2.
  [[nodiscard]] virtual std::vector<std::string> validate_options() = 0;
  /// Returns the exit code.
  virtual int run() = 0;

 private:
  subcommand_info info_;
};

std::unique_ptr<subcommand> make_run_command();
std::unique_ptr<subcommand> make_restart_command();
std::unique_ptr<subcommand> make_rollback_command();
std::unique_ptr<subcommand> make_status_command();
std::unique_ptr<subcommand> make_stop_command();
std::unique_ptr<subcommand> make_probe_command();
std::unique_ptr<subcommand> make_drill_command();
std::unique_ptr<subcommand> make_completion_command();
std::unique_ptr<subcommand> make_manual_command();

/// Returns every subcommand, in the order of the help.
std::vector<std::unique_ptr<subcommand>> make_subcommands();

}  // namespace lastcall::cli
