#include "support/load_generator.hpp"

#include <chrono>
#include <stdexcept>

#include "support/client.hpp"

namespace lastcall::testing {

load_generator::load_generator(std::uint16_t port, const std::string& request_bytes, int client_count,
                               bool keep_alive) {
  for (int index = 0; index < client_count; ++index) {
    threads_.emplace_back([=, this](const std::stop_token& stop) {
      while (!stop.stop_requested()) run_connection(port, request_bytes, keep_alive ? 50 : 1);
    });
  }
}

void load_generator::wait_for_progress(std::source_location caller) const {
  const std::size_t expected_count = response_count_ + 20;
  if (!poll_until([&] { return response_count_ >= expected_count; })) {
    fail_with_timeout("20 successful responses; the failures so far:" + failures_.format_tail(), caller);
  }
}

std::vector<std::string> load_generator::finish() {
  for (std::jthread& thread : threads_) thread.request_stop();
  threads_.clear();
  return failures_.get_lines();
}

void load_generator::run_connection(std::uint16_t port, const std::string& request_bytes, int max_request_count) {
  // The two sleeps limit the request rate.
  try {
    client connection{port};
    for (int request_count = 0; request_count < max_request_count; ++request_count) {
      const http_response received = connection.send_request(request_bytes);
      if (received.status != 200) throw std::runtime_error{"status " + std::to_string(received.status)};
      ++response_count_;
      std::this_thread::sleep_for(std::chrono::milliseconds{1});
      if (received.has_connection_close()) return;
    }
  } catch (const std::exception& error) {
    failures_.add(error.what());
    std::this_thread::sleep_for(std::chrono::milliseconds{10});
  }
}

}  // namespace lastcall::testing
