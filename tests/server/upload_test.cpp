// Streamed request bodies.

#include <cstddef>
#include <string>
#include <string_view>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// The parameter is the path of a route that waits at `handler_gate`, reads its upload, and responds with the size.
class Upload : public ::testing::TestWithParam<std::string> {
 protected:
  Upload() {
    routes group = app.group("", {.max_body_bytes = 50'000'000});
    group.use(&reject_marked_request);
    group.post("/coroutine", [this](request&, upload body) -> task<response> {
      co_await handler_gate.wait_until_open();
      std::size_t body_size = 0;
      while (const auto chunk = co_await body.read()) body_size += chunk->size();
      co_return json(body_size);
    });
    group.post("/blocking", blocking([this](request&, const blocking_upload& body) {
                 handler_gate.block_until_open();
                 std::size_t body_size = 0;
                 while (const auto chunk = body.read()) body_size += chunk->size();
                 return json(body_size);
               }));
    app.start();
  }

  static std::string make_head(const std::string& headers) {
    return "POST " + GetParam() + " HTTP/1.1\r\nHost: t\r\n" + headers + "\r\n\r\n";
  }

  gate handler_gate;
  test_service app;
};
INSTANTIATE_TEST_SUITE_P(HandlerKinds, Upload, ::testing::Values("/coroutine", "/blocking"), get_route_test_name);

TEST_P(Upload, BlocksClientUntilHandlerReadsAndFinishesDuringDrain) {
  constexpr std::size_t body_size = 40'000'000;
  client connection = app.connect();
  connection.send(make_head("Content-Length: 40000000"));
  const std::string body(body_size, 'x');
  std::string_view unsent = body;
  wait_until_stalled(app, [&] {
    unsent.remove_prefix(connection.send_some(unsent));
    return unsent.size();
  });
  EXPECT_GT(unsent.size(), body_size / 4);
  app.request_stop();
  handler_gate.open();
  EXPECT_EQ(connection.send_request(unsent).body, "40000000");
}

TEST_P(Upload, Sends100ContinueOnlyWhenHandlerReads) {
  EXPECT_EQ(app.send_request(make_head("Content-Length: 2\r\nExpect: 100-continue\r\nReject: yes")).status, 401);
  client connection = app.connect();
  connection.send(make_head("Content-Length: 2\r\nExpect: 100-continue"));
  handler_gate.wait_for_arrivals();
  app.synchronize();
  EXPECT_FALSE(connection.has_input());
  handler_gate.open();
  EXPECT_EQ(connection.read_head().status, 100);
  EXPECT_EQ(connection.send_request("ok").body, "2");
  EXPECT_EQ(connection.send_request(make_head("Content-Length: 0")).body, "0");
}

TEST_P(Upload, NeverReportsTruncatedBodyAsComplete) {
  handler_gate.open();
  EXPECT_EQ(app.send_request(make_head("Transfer-Encoding: chunked") + "1\r\na\r\nfffffff\r\n").status, 413);
  EXPECT_EQ(app.send_request(make_head("Transfer-Encoding: chunked") + "1\r\nab\r\n").status, 400);
  client half_closing = app.connect();
  half_closing.send(make_head("Content-Length: 2") + "a");
  half_closing.half_close();
  EXPECT_EQ(half_closing.read_response().status, 400);
  client resetting = app.connect();
  resetting.send(make_head("Content-Length: 2") + "a");
  handler_gate.wait_for_arrivals(4);
  resetting.reset();
  EXPECT_EQ(app.stop().exit_code(), 0);
}

}  // namespace
}  // namespace lastcall::testing
