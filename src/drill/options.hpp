#pragma once

#include <csignal>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/time.hpp>

#include "client/request_writer.hpp"

namespace lastcall::drill {

using namespace std::chrono_literals;
using http_client::request_message;

/// The recipient of the stop and restart signals (`--signal-to`).
enum class signal_target : std::uint8_t {
  service,  ///< The command, or the process that it runs if it is a shell or a launcher.
  command,  ///< Only the command, as under Docker and Kubernetes.
  group,    ///< The command's process group.
};

/// A range from `min` to `max`, inclusive.
struct duration_range {
  duration min{};
  duration max{};
};

/// The pause between a busy client's requests. It is random, so that a signal finds clients at every stage.
inline constexpr duration_range busy_think_time{.max = 20ms};

/// The value of `json_path` that selects standard output.
inline constexpr std::string_view standard_output_path = "-";

/// The validated options of `lastcall drill`. docs/drill.md describes each one.
struct drill_options {
  std::vector<std::string> command;
  request_message request{.keep_alive = true};
  std::optional<request_message> slow_request;
  std::optional<request_message> readiness_request;
  std::optional<request_message> event_stream_request;
  std::optional<request_message> websocket_request;

  int stop_signal = SIGTERM;
  std::optional<int> restart_signal;
  signal_target signal_to = signal_target::service;
  duration deadline = 10s;  ///< The time from the stop signal to SIGKILL.
  /// The exit code of a clean stop. If it is unset, the drill accepts 0, or 128 plus `stop_signal` after a drain.
  std::optional<int> expected_exit_code;

  std::uint16_t port = 0;  ///< 0 selects a free port for each run.
  duration start_timeout = 30s;
  int connection_count = 32;
  int repeat_count = 3;
  duration one_way_delay = 2ms;
  duration_range think_time = busy_think_time;  ///< The pause between requests on an HTTP/1.1 keep-alive connection.

  std::vector<std::string> only_checks;  ///< An empty list selects every check.
  std::vector<std::string> skipped_checks;
  std::optional<std::string> json_path;
  std::optional<std::string> html_path;
};

}  // namespace lastcall::drill
