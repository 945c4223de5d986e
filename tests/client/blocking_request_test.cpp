#include "client/blocking_request.hpp"

#include <sys/eventfd.h>

#include <string>
#include <system_error>

#include "os/descriptor.hpp"
#include "os/net/listener.hpp"
#include "support/certificates.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

http_client::request_options make_request_options(std::uint16_t port) {
  return {.address = os::address::parse("127.0.0.1", port).value(), .deadline = clock::now() + test_timeout};
}

/// Sends a GET, and returns the code of the `std::system_error` that it throws.
std::error_code get_request_error(const http_client::request_options& options) {
  try {
    (void)http_client::send_request({}, options);
  } catch (const std::system_error& failure) {
    return failure.code();
  }
  return {};
}

TEST(BlockingRequest, ReceivesLargeBodyWithAndWithoutTls) {
  const temporary_directory directory;
  const std::string body(300'000, 'x');
  for (const bool uses_tls : {false, true}) {
    test_service app{{.tls = uses_tls ? make_certificate(directory, "server") : tls_settings{}}};
    app.add_basic_routes();
    app.start();
    http_client::request_options options = make_request_options(app.port());
    options.uses_tls = uses_tls;
    const auto received = http_client::send_request({.method = "POST", .target = "/echo", .body = body}, options);
    EXPECT_EQ(received.message.status(), 200);
    EXPECT_TRUE(received.message.body() == body);
  }
}

TEST(BlockingRequest, CountsDiscardedBody) {
  test_service app;
  app.add_basic_routes();
  app.start();
  http_client::request_options options = make_request_options(app.port());
  options.discards_body = true;
  const auto received = http_client::send_request({.target = "/hello"}, options);
  EXPECT_EQ(received.message.body(), "");
  EXPECT_EQ(received.body_size, 5);
}

TEST(BlockingRequest, FailsAtDeadlineWhenServerNeverResponds) {
  const os::listener server{os::address::parse("127.0.0.1", 0).value()};
  EXPECT_EQ(get_request_error({.address = server.get_address(), .deadline = clock::now() + 10ms}),
            std::errc::timed_out);
}

TEST(BlockingRequest, FailsWhenCancelDescriptorIsReadable) {
  const os::listener server{os::address::parse("127.0.0.1", 0).value()};
  const os::descriptor cancel_event{::eventfd(1, EFD_CLOEXEC)};
  EXPECT_EQ(get_request_error({.address = server.get_address(),
                               .deadline = clock::now() + test_timeout,
                               .cancel_descriptor = cancel_event.get()}),
            std::errc::operation_canceled);
}

}  // namespace
}  // namespace lastcall::testing
