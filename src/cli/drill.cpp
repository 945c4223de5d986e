// The options of `lastcall drill`. Unlike those of the other subcommands they come only from the command line, because
// PATH, PORT and the rest of the environment belong to the service.

#include "drill/drill.hpp"

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <filesystem>
#include <format>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/drill_values.hpp"
#include "cli/subcommand.hpp"
#include "drill/checks/checks.hpp"

namespace lastcall::cli {
namespace {

constexpr subcommand_info drill_info{
    .name = "drill",
    .operands = " -- COMMAND [ARGUMENT...]",
    .summary = "Test whether any HTTP service loses requests when it stops or restarts",
    .footer = R"(Each run starts the command again, with HOST=127.0.0.1 and PORT in its environment. Those
values also replace {host} and {port} in its arguments, except after the -- of lastcall run --proxy.
It sends the request thousands of times, to loopback only.
The exit code is 0 if no check failed, 1 if one did, and 2 if the drill could not run.

Examples:
  lastcall drill -- node server.js
  lastcall drill --path /items --slow-path /report --ready-path /readyz --html drill.html -- npm start
  lastcall drill --only keep-alive --repeats 20 -- ./server --listen 127.0.0.1:{port}
  lastcall drill --only keep-alive --think-time 400ms-3s --delay 50ms --connections 100 -- ./server
  lastcall drill --port 8080 --stop-signal QUIT --restart-signal HUP -- nginx -g 'daemon off;'
)",
    .accepts_program = true,
    .failure_exit_code = drill::error_exit_code,
};

class drill_subcommand final : public subcommand {
 public:
  drill_subcommand() : subcommand{drill_info} {}

  void add_options(CLI::App& parser, const command_line& arguments) override {
    options_.command.assign(arguments.program.begin(), arguments.program.end());
    for (const option_definition& option : define_options()) add_option(parser, option, arguments.flags);
    parser.footer(std::format("Checks:\n{}\n{}", format_check_list(), drill_info.footer));
    parser.get_formatter()->column_width(28);
  }

  std::vector<std::string> validate_options() override {
    std::vector<std::string> errors = value_errors_;
    if (options_.command.empty())
      errors.emplace_back("name the service after --, as in: lastcall drill -- node server.js");
    if (slow_method_ && !options_.slow_request) errors.emplace_back("--slow-method needs --slow-path");
    const auto is_selected = [this](const auto* check) { return drill::is_selected(*check, options_); };
    if (std::ranges::none_of(drill::get_all_checks(), is_selected))
      errors.emplace_back("--skip leaves no check to run");
    return errors;
  }

  int run() override {
    apply_dependent_defaults();
    return drill::run_drill(options_);
  }

 private:
  struct option_definition {
    std::string name;
    std::string value_name;  ///< Brackets mark an optional value, which is empty if it is omitted.
    std::string help;
    std::function<void(std::string_view)> store_value;  ///< Throws `drill_values::invalid_value`.
  };

  std::vector<option_definition> define_options() {
    using namespace std::chrono_literals;
    using namespace drill_values;
    using text = std::string_view;
    const auto make_path_setter = [](std::optional<drill::request_message>& request) {
      return
          [&request](text value) { request = drill::request_message{.target = parse_path(value), .keep_alive = true}; };
    };
    return {
        {"--path", "PATH", "The request to send (default: /)",
         [this](text value) { options_.request.target = parse_path(value); }},
        {"--method", "METHOD", "The request method (default: GET, or POST with a body)",
         [this](text value) { method_ = parse_method(value); }},
        {"--header", "'NAME: VALUE'", "A header for every request (repeatable)",
         [this](text value) { options_.request.headers.push_back(parse_header(value)); }},
        {"--body", "TEXT", "The request body", [this](text value) { options_.request.body = value; }},
        {"--body-file", "FILE", "A file that contains the request body",
         [this](text value) { options_.request.body = read_body_file(value); }},
        {"--slow-path", "PATH", "A request that takes about a second", make_path_setter(options_.slow_request)},
        {"--slow-method", "METHOD", "The method of --slow-path (default: the method of --path)",
         [this](text value) { slow_method_ = parse_method(value); }},
        {"--ready-path", "PATH", "The readiness probe", make_path_setter(options_.readiness_request)},
        {"--events-path", "PATH", "A long-lived event stream", make_path_setter(options_.event_stream_request)},
        {"--websocket-path", "PATH", "A WebSocket", make_path_setter(options_.websocket_request)},
        {"--stop-signal", "SIGNAL", "The signal for a graceful stop (default: TERM; nginx needs QUIT, HAProxy USR1)",
         [this](text value) { options_.stop_signal = parse_signal_number(value); }},
        {"--restart-signal", "SIGNAL", "The signal for a restart (default: HUP for lastcall run, otherwise none)",
         [this](text value) { options_.restart_signal = parse_signal_number(value); }},
        {"--signal-to", "TARGET", "service (the default, which skips wrappers such as sh and npm), command or group",
         [this](text value) { options_.signal_to = parse_signal_target(value); }},
        {"--deadline", "TIME", "The time from the stop signal to SIGKILL (default: 10s)",
         [this](text value) {
           options_.deadline = parse_duration(value, {.min = 1s, .max = 1h}, "a time from 1s to 1h, such as 30s");
         }},
        {"--exit-code", "CODE", "The exit code of a clean stop (default: 0, or 143 after a drain on SIGTERM)",
         [this](text value) { options_.expected_exit_code = parse_integer(value, 0, 255); }},
        {"--port", "PORT", "The port that the service listens on (default: a free port)",
         [this](text value) { options_.port = static_cast<std::uint16_t>(parse_integer(value, 0, 65535)); }},
        {"--start-timeout", "TIME", "The timeout for the first response after each start (default: 30s)",
         [this](text value) {
           options_.start_timeout =
               parse_duration(value, {.min = 500ms, .max = 1h}, "a time from 500ms to 1h, such as 2m");
         }},
        {"--connections", "COUNT", "The number of clients in a check under load (default: 32)",
         [this](text value) { options_.connection_count = parse_integer(value, 1, 500); }},
        {"--repeats", "COUNT", "The number of runs of each check that depends on a race (default: 3)",
         [this](text value) { options_.repeat_count = parse_integer(value, 1, 1000); }},
        {"--delay", "TIME", "The simulated one-way network delay (default: 2ms)",
         [this](text value) {
           options_.one_way_delay = parse_duration(value, {.max = 100ms}, "a time from 0 to 100ms");
         }},
        {"--think-time", "TIME[-TIME]", "A keep-alive client's pause between requests (default: 0-20ms)",
         [this](text value) { options_.think_time = parse_think_time(value); }},
        {"--only", "CHECK,...", "Run only these checks; each must be exercised",
         [this](text value) { options_.only_checks.append_range(parse_check_names(value)); }},
        {"--skip", "CHECK,...", "Skip these checks",
         [this](text value) { options_.skipped_checks.append_range(parse_check_names(value)); }},
        {"--json", "[FILE]", "Write the results as JSON; with no FILE, print them instead of the table",
         [this](text value) { options_.json_path = value.empty() ? drill::standard_output_path : value; }},
        {"--html", "FILE", "Write an HTML page with a timeline of each check",
         [this](text value) { options_.html_path = value; }},
    };
  }

  /// Returns true if the flag `name` is the last of `flags`, or is followed by another flag.
  static bool is_value_omitted(argument_span flags, std::string_view name) {
    const auto lacks_value = [name](std::string_view flag, std::string_view next) {
      return flag == name && next.starts_with("--");
    };
    return flags.back() == name || std::ranges::adjacent_find(flags, lacks_value) != flags.end();
  }

  /// Declares `option` on `parser`. Errors go to `value_errors_`, so that one invocation reports all of them.
  void add_option(CLI::App& parser, const option_definition& option, argument_span flags) {
    // CLI11 would consume the next flag as a required value, so that `--body --json` would send "--json" as the body.
    const bool is_omitted = is_value_omitted(flags, option.name);
    const bool is_missing = is_omitted && !option.value_name.starts_with('[');
    if (is_missing) value_errors_.push_back(std::format("{0} needs a value: {0} {1}", option.name, option.value_name));
    const auto handle_values = [this, option, is_missing](const CLI::results_t& values) {
      try {
        if (!is_missing) option.store_value(values.back());
      } catch (const drill_values::invalid_value& error) {
        value_errors_.push_back(std::format("{} must be {}", option.name, error.what()));
      }
      return true;
    };
    parser.add_option(option.name, CLI::callback_t{handle_values}, option.help)
        ->option_text(option.value_name)
        ->expected(is_omitted ? 0 : 1, 1)
        ->trigger_on_parse();
  }

  static std::string format_check_list() {
    std::string list;
    for (const drill::check_definition* check : drill::get_all_checks()) {
      list += std::format("  {:<18}{}{}\n", check->name, check->description,
                          check->required_option.empty() ? "" : std::format(" (needs {})", check->required_option));
    }
    return list;
  }

  /// Sets the defaults that depend on other options.
  void apply_dependent_defaults() {
    drill::request_message& request = options_.request;
    request.method = method_.value_or(request.body.empty() ? "GET" : "POST");
    for (auto* const other_request : {&options_.slow_request, &options_.readiness_request,
                                      &options_.event_stream_request, &options_.websocket_request}) {
      if (*other_request) (*other_request)->headers = request.headers;
    }
    if (auto& slow_request = options_.slow_request) {
      slow_request->method = slow_method_.value_or(request.method);
      const bool is_only_slow_request_get = slow_request->method == "GET" && request.method != "GET";
      if (!is_only_slow_request_get) slow_request->body = request.body;
    }
    const auto& command = options_.command;
    const bool is_supervisor =
        command.size() > 1 && std::filesystem::path{command[0]}.filename() == "lastcall" && command[1] == "run";
    if (is_supervisor && !options_.restart_signal) options_.restart_signal = SIGHUP;
  }

  drill::drill_options options_;
  std::optional<std::string> method_;
  std::optional<std::string> slow_method_;
  std::vector<std::string> value_errors_;
};

}  // namespace

std::unique_ptr<subcommand> make_drill_command() {
  return std::make_unique<drill_subcommand>();
}

}  // namespace lastcall::cli
