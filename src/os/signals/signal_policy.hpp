#pragma once

// The signal handling that the supervisor shares with a service under `run()`.

#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/log.hpp>
#include <lastcall/core/time.hpp>

namespace lastcall::os {

/// Returns "SIGTERM", or "signal 40" for one that has no name.
std::string get_signal_name(int number);

/// Parses "TERM", "sigterm" or "15".
std::optional<int> parse_signal(std::string_view text);

/// Returns true if `number` has the default disposition and is not blocked on this thread.
bool is_signal_unclaimed(int number) noexcept;

/// Returns the unclaimed signals that would terminate the process, other than stop signals and those of a crash.
std::vector<int> list_ignorable_signals();

/// Logs ignored signals, each number at most once in 10 s. Use it on one thread.
class ignored_signal_log {
 public:
  explicit ignored_signal_log(log_sink log) : log_{std::move(log)} {}
  void record(int number);

 private:
  log_sink log_;
  std::map<int, time_point> next_log_time_;
};

/// Writes the crash line and terminates the process with signal `number`. Async-signal-safe.
[[noreturn]] void crash_with_signal(int number) noexcept;

}  // namespace lastcall::os
