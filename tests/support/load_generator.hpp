#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <source_location>
#include <string>
#include <thread>
#include <vector>

#include "support/events.hpp"

namespace lastcall::testing {

/// Client threads that repeat one request. They never retry, and record every outcome other than 200 as a failure.
class load_generator {
 public:
  /// Starts `client_count` threads. Each connection carries up to 50 requests with `keep_alive`, and otherwise one.
  load_generator(std::uint16_t port, const std::string& request_bytes, int client_count, bool keep_alive);

  /// Waits for 20 more successful responses.
  void wait_for_progress(std::source_location caller = std::source_location::current()) const;
  /// Stops and joins the threads, and returns one message for each failure.
  std::vector<std::string> finish();
  /// Returns the number of responses with status 200.
  [[nodiscard]] std::size_t get_response_count() const { return response_count_; }

 private:
  void run_connection(std::uint16_t port, const std::string& request_bytes, int max_request_count);

  std::atomic<std::size_t> response_count_{0};
  event_log failures_;
  std::vector<std::jthread> threads_;
};

}  // namespace lastcall::testing
