#pragma once

#include <memory>
#include <ostream>
#include <string>
#include <string_view>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lastcall/testing.hpp>

#include "support/client.hpp"
#include "support/events.hpp"

namespace lastcall {

void PrintTo(const work_item& item, std::ostream* out);
void PrintTo(const work_counts& counts, std::ostream* out);

namespace testing {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::UnorderedElementsAre;

/// Returns `overrides` with a grace period in which the cut comes 1 ms after the stop request, and cleanup has 4 s.
settings with_immediate_cut(settings overrides = {});

/// Returns "NAME xCOUNT" for each of `items`.
std::vector<std::string> format_work_items(const std::vector<work_item>& items);
/// Returns "NAME OUTCOME" for each of `results`.
std::vector<std::string> format_outcomes(const std::vector<step_result>& results);

/// Extends the public `test_server` with the independent test client and with a log on which a test can wait.
/// The grace period defaults to 30 s. Declare the objects that handlers use before the service, so that they outlive
/// it.
class test_service : public test_server {
 public:
  explicit test_service(lastcall::settings overrides = {})
      : test_service{std::move(overrides), std::make_shared<event_log>()} {}

  /// Opens a connection, with TLS if the service has a certificate. A positive `receive_buffer_size` sets SO_RCVBUF.
  [[nodiscard]] client connect(int receive_buffer_size = 0) const;
  /// Sends `request_bytes` on a new connection, and reads one response.
  [[nodiscard]] http_response send_request(std::string_view request_bytes) const {
    return connect().send_request(request_bytes);
  }
  /// Returns after the server has read the input that was sent before this call, and its event loop has run the
  /// work that was posted by then. It requires a single event loop, and adds two finished requests to the report.
  void synchronize() const;
  /// Returns the service's log records, in the text format.
  [[nodiscard]] const event_log& get_log() const { return *log_; }

  /// Adds a coroutine route for every method, which waits until `handler_gate` opens and responds with "passed".
  void add_gated_route(std::string_view pattern, gate& handler_gate, const route_options& options = {});
  /// Adds GET /hello, which responds with "hello", and POST /echo, which responds with the request body.
  void add_basic_routes();

 private:
  test_service(lastcall::settings overrides, std::shared_ptr<event_log> log);

  std::shared_ptr<event_log> log_;
};

}  // namespace testing
}  // namespace lastcall
