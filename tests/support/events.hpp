#pragma once

// Synchronization primitives with which a test waits for an event instead of sleeping.

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <source_location>
#include <stop_token>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/io/task.hpp>

#include "support/timeout.hpp"

namespace lastcall::testing {

/// A thread-safe, append-only list of lines.
class event_log {
 public:
  void add(std::string line);
  [[nodiscard]] std::vector<std::string> get_lines() const;
  /// Returns the number of lines that contain `text`.
  [[nodiscard]] std::size_t count(std::string_view text) const;
  /// Waits until `match_count` lines contain `text`, and returns the last of those lines. Fails the test, and prints
  /// the log, if no line is added for `test_timeout`.
  std::string wait_for_line(std::string_view text, std::size_t match_count = 1,
                            std::source_location caller = std::source_location::current()) const;
  /// Returns the most recent lines, indented for a failure message.
  [[nodiscard]] std::string format_tail() const;

 private:
  mutable std::mutex mutex_;
  mutable std::condition_variable line_added_;
  std::vector<std::string> lines_;
};

/// A latch at which handlers and tasks wait until the test opens it. It then stays open.
class gate {
 public:
  /// Suspends the coroutine until the gate opens. Throws if the coroutine is cancelled first.
  task<> wait_until_open();
  /// Blocks the thread until the gate opens or a stop is requested on `stop`. Returns false in the latter case.
  bool block_until_open(const std::stop_token& stop = {});
  /// Waits until the two functions above have been called `arrival_count` times in total.
  void wait_for_arrivals(std::size_t arrival_count = 1,
                         std::source_location caller = std::source_location::current()) const;
  void open() { opened_.request_stop(); }

 private:
  event_log arrivals_;
  std::stop_source opened_;
};

/// Calls `condition` every millisecond until it returns true. Returns false if `test_timeout` expires first.
[[nodiscard]] bool poll_until(const std::function<bool()>& condition);

/// Like `poll_until`, but a timeout fails the test at `caller`. It is meant for state that signals no event, such as
/// that of the kernel or of another process.
void wait_until(const std::function<bool()>& condition, std::source_location caller = std::source_location::current());

}  // namespace lastcall::testing
