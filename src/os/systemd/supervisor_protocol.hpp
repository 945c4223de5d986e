#pragma once

// The lines that `lastcall run` and a Lastcall service exchange in addition to systemd's notifications. The service
// connects its socket to NOTIFY_SOCKET, so that the supervisor, and no other process, can send datagrams back.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <ranges>
#include <string_view>

#include <lastcall/core/from_text.hpp>

namespace lastcall::os::supervisor_protocol {

/// The variable holds a duration or `auto`. The supervisor always sets it, which shows that it supports this protocol.
inline constexpr std::string_view retire_timeout_variable = "LASTCALL_RETIRE_TIMEOUT";

// The service sends these lines.
inline constexpr std::string_view hello = "X_LASTCALL_HELLO=1";
/// Accompanies an EXTEND_TIMEOUT_USEC that `shorten` withdraws.
inline constexpr std::string_view retiring = "X_LASTCALL_RETIRING=1";
inline constexpr std::string_view accepting_stopped = "X_LASTCALL_ACCEPTING=0";
/// Accompanies `hello`, and precedes the version of the messages that pass connections between two services. It shows
/// that the service implements every line that is marked "with a handoff version".
inline constexpr std::string_view handoff_version = "X_LASTCALL_HANDOFF=";

// A service with a handoff version also sends these lines. The counts exclude probes, and are sent when they change.
inline constexpr std::string_view response_count = "X_LASTCALL_RESPONSES=";
inline constexpr std::string_view error_count = "X_LASTCALL_ERRORS=";
inline constexpr std::string_view active_count = "X_LASTCALL_ACTIVE=";
/// Precedes the reason why the service is not ready, or nothing. A watched service repeats it unless a loop is stuck.
inline constexpr std::string_view readiness_error = "X_LASTCALL_READINESS_ERROR=";
/// Allows the next `status`.
inline constexpr std::string_view status_received = "X_LASTCALL_STATUS_RECEIVED=1";

// The supervisor sends these lines, each in a datagram of its own.
inline constexpr std::size_t max_message_size = std::size_t{64} << 10U;
/// Limits a retirement, whether or not it has begun, to GRACE_MS from now. The reply is an EXTEND_TIMEOUT_USEC.
inline constexpr std::string_view shorten = "X_LASTCALL_SHORTEN=1";
/// Forces the stop, as a second SIGINT does.
inline constexpr std::string_view force = "X_LASTCALL_FORCE=1";

// A service with a handoff version also gets these lines.
/// These two carry the ends of a socket pair, through which connections pass from one service to the other.
inline constexpr std::string_view send_connections = "X_LASTCALL_SEND_CONNECTIONS=1";
inline constexpr std::string_view receive_connections = "X_LASTCALL_RECEIVE_CONNECTIONS=1";
/// Begins a retirement. It replaces the stop signal, which could overtake the earlier lines.
inline constexpr std::string_view retire = "X_LASTCALL_RETIRE=1";
inline constexpr std::string_view enter_standby = "X_LASTCALL_STANDBY=1";
inline constexpr std::string_view resume = "X_LASTCALL_STANDBY=0";
/// Precedes 1 at the start of a rollback window, and 0 at its end.
inline constexpr std::string_view watch = "X_LASTCALL_WATCH=";
/// Precedes the milliseconds for which streams stay open in the retirement that follows, unless `shorten` arrives.
inline constexpr std::string_view stream_timeout = "X_LASTCALL_STREAM_TIMEOUT_MS=";
/// Precedes the output of `lastcall status --json`.
inline constexpr std::string_view status = "X_LASTCALL_STATUS=";

/// Precedes a count of cut work. The service sends that of its stop, and the supervisor that of all retired processes.
inline constexpr std::string_view cut_count = "X_LASTCALL_CUT=";

/// Returns the rest of the first line of `message` that starts with `prefix`.
constexpr std::optional<std::string_view> find_value(std::string_view message, std::string_view prefix) {
  for (const auto part : std::views::split(message, '\n')) {
    if (const std::string_view line{part}; line.starts_with(prefix)) return line.substr(prefix.size());
  }
  return std::nullopt;
}

/// Like `find_value`, but returns nullopt unless the value is a non-negative integer.
inline std::optional<std::uint64_t> find_count(std::string_view message, std::string_view prefix) {
  return find_value(message, prefix).and_then(from_text<std::uint64_t>::parse);
}

constexpr bool has_line(std::string_view message, std::string_view line) {
  return find_value(message, line) == "";
}

}  // namespace lastcall::os::supervisor_protocol
