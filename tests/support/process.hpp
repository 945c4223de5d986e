#pragma once

#include <sys/types.h>

#include <cstdint>
#include <filesystem>
#include <optional>
#include <source_location>
#include <string>
#include <thread>
#include <vector>

#include "support/events.hpp"

namespace lastcall::testing {

/// Returns the path of the project's executable `name`, which is built beside the test executable.
std::string get_program_path(const std::string& name);

/// A child process that leads a process group of its own. If it is still running, the destructor kills that group.
/// A function that waits for `test_timeout` fails the test, and prints the child's output.
class process {
 public:
  /// Starts `command`. Its environment consists of `variables` ("NAME=value"), PATH and the sanitizers' options.
  /// Its stdout and stderr go to `output_descriptor`, or to `get_output()` if that is negative.
  explicit process(std::vector<std::string> command, std::vector<std::string> variables = {},
                   int output_descriptor = -1);
  process(const process&) = delete;
  process& operator=(const process&) = delete;
  ~process();

  [[nodiscard]] pid_t get_pid() const { return pid_; }
  /// Sends the signal to the process only, not to its group.
  void send_signal(int signal_number) const;
  /// Waits for the exit. Returns the exit code, or the negated number of the signal that terminated the process.
  int wait(std::source_location caller = std::source_location::current());
  [[nodiscard]] bool has_exited();

  /// Returns the lines that have been read from the process so far.
  [[nodiscard]] const event_log& get_output() const { return output_; }
  /// Waits for the exit and for the end of the output. Returns the whole output, without its final newline.
  std::string read_all_output(std::source_location caller = std::source_location::current());
  /// Waits for the JSON log record "ready", and returns the port of the "listening" record.
  [[nodiscard]] std::uint16_t wait_until_ready(std::source_location caller = std::source_location::current()) const;

 private:
  std::string command_line_;
  pid_t pid_ = 0;
  std::optional<int> exit_status_;
  event_log output_;
  std::jthread output_reader_;
};

/// A snapshot of /proc/PID/stat.
struct process_status {
  explicit process_status(pid_t pid);

  /// Returns true if the process does not exist or is a zombie.
  [[nodiscard]] bool is_dead() const { return state == 0 || state == 'Z'; }

  char state = 0;  ///< The state code of proc(5), or 0 if the process does not exist.
  pid_t parent_pid = 0;
};

/// A new, empty directory. The destructor removes it recursively.
class temporary_directory {
 public:
  temporary_directory();
  temporary_directory(const temporary_directory&) = delete;
  temporary_directory& operator=(const temporary_directory&) = delete;
  ~temporary_directory();

  /// Returns the path of `name` inside the directory.
  [[nodiscard]] std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

/// Returns the contents of the file at `path`, or "" if it cannot be read.
std::string read_file(const std::string& path);
/// Returns an unused loopback port. It stays reserved against concurrent tests until this process exits.
std::uint16_t reserve_port();

}  // namespace lastcall::testing
