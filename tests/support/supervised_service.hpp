#pragma once

#include <csignal>
#include <cstddef>
#include <cstdint>
#include <format>
#include <fstream>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

#include <boost/json/parse.hpp>

#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {

/// Returns a shell script that executes `lastcall-demo` with `flags`.
inline std::string make_demo_script(std::string_view flags = "") {
  return std::format("exec '{}' {}", get_program_path("lastcall-demo"), flags);
}

/// Runs `lastcall run` around a shell script. A test can replace the script, as a deploy replaces an executable.
class supervised_service {
  temporary_directory directory_;  // The constructor of `supervisor` uses it.

 public:
  /// Starts the command `wrapper... lastcall run flags... -- sh SCRIPT`.
  explicit supervised_service(const std::vector<std::string>& flags = {},
                              const std::string& script = make_demo_script(), std::vector<std::string> wrapper = {})
      : supervisor{prepare_command(std::move(wrapper), flags, script),
                   {"PORT=0", "THREADS=1", "JOURNAL=" + get_path("journal")}} {}

  /// Replaces the script that the next generation runs.
  void deploy(const std::string& script) const { std::ofstream{get_path("release")} << script << '\n'; }
  /// Starts `lastcall restart` with `flag`, and does not wait for it.
  [[nodiscard]] process restart(const std::string& flag = "--wait=false") const {
    return process{{get_program_path("lastcall"), "restart", std::format("--port={}", port()), flag}};
  }
  /// Sends SIGTERM to the supervisor, and returns the result of `process::wait`.
  int stop(std::source_location caller = std::source_location::current()) {
    supervisor.send_signal(SIGTERM);
    return supervisor.wait(caller);
  }

  /// Waits until the first generation serves, and returns the main port.
  [[nodiscard]] std::uint16_t port(std::source_location caller = std::source_location::current()) const {
    wait_for_line("took over", 1, caller);
    (void)supervisor.wait_until_ready(caller);
    // The first "listening" record can be that of a proxied app, because each process has its own log thread.
    return parse_port(wait_for_line("\"supervising\"", 1, caller), "address");
  }
  /// Waits for the "listening" log record that has an admin URL, and returns its port.
  [[nodiscard]] std::uint16_t admin_port() const { return parse_port(wait_for_line(R"("admin":"http)"), "admin"); }
  /// Waits until `generation` (the first is 1) has been started, and returns its pid.
  [[nodiscard]] pid_t get_generation_pid(std::size_t generation) const {
    return boost::json::parse(wait_for_line("\"started\"", generation)).at("pid").to_number<pid_t>();
  }
  /// Returns the pid of the process that responds to GET /pid.
  [[nodiscard]] pid_t get_serving_pid() const { return std::stoi(client{port()}.send_request(make_get("/pid")).body); }
  /// Returns the contents of the file that the variable JOURNAL names.
  [[nodiscard]] std::string read_journal() const { return read_file(get_path("journal")); }
  /// Returns the path of `name` in the service's temporary directory.
  [[nodiscard]] std::string get_path(const std::string& name) const { return directory_ / name; }
  /// Calls `event_log::wait_for_line` on the output of the supervisor and its children.
  std::string wait_for_line(std::string_view text, std::size_t match_count = 1,
                            std::source_location caller = std::source_location::current()) const {
    return supervisor.get_output().wait_for_line(text, match_count, caller);
  }

  process supervisor;

 private:
  /// Returns the port at the end of the field `key` of the JSON log record `line`.
  static std::uint16_t parse_port(const std::string& line, std::string_view key) {
    const std::string address{boost::json::parse(line).at(key).as_string()};
    return static_cast<std::uint16_t>(std::stoi(address.substr(address.rfind(':') + 1)));
  }

  /// Deploys `script`, and appends the command that supervises it to `command`.
  std::vector<std::string> prepare_command(std::vector<std::string> command, const std::vector<std::string>& flags,
                                           const std::string& script) const {
    deploy(script);
    command.insert(command.end(), {get_program_path("lastcall"), "run"});
    command.insert(command.end(), flags.begin(), flags.end());
    command.insert(command.end(), {"--", "sh", get_path("release")});
    return command;
  }
};

}  // namespace lastcall::testing
