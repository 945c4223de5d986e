// Several listeners under one drain, one connection limit and one report.

#include <cstdint>
#include <filesystem>
#include <format>
#include <string>

#include "support/certificates.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(ExtraListeners, ServeHttpBesideHttpsUnderOneDrain) {
  const temporary_directory directory;
  const std::uint16_t http_port = reserve_port();
  const std::string socket_path = directory / "app.sock";
  gate handler_gate;
  test_service app{{.tls = make_certificate(directory, "listeners"),
                    .extra_listeners = {std::format("http://:{}", http_port), "unix:" + socket_path}}};
  app.get("/secure", [](request& incoming) { return json(incoming.secure()); });
  app.add_gated_route("/gated", handler_gate);
  app.start();
  client over_tls = app.connect();
  client over_tcp{http_port};
  client over_unix{0, socket_path};
  for (client* connection : {&over_tls, &over_tcp, &over_unix}) {
    EXPECT_EQ(connection->send_request(make_get("/secure")).body, connection == &over_tls ? "true" : "false");
    connection->send(make_get("/gated"));
  }
  handler_gate.wait_for_arrivals(3);

  app.request_interrupt();
  wait_until([&] { return is_connection_refused(http_port) && !std::filesystem::exists(socket_path); });
  handler_gate.open();
  for (client* connection : {&over_tls, &over_tcp, &over_unix}) {
    EXPECT_TRUE(connection->read_response().has_connection_close());
  }
  const report result = app.wait();
  EXPECT_EQ(result.exit_code(), 0);
  EXPECT_EQ(result.during_stop.finished, 3);
}

TEST(ExtraListeners, ShareTheConnectionLimit) {
  const std::uint16_t extra_port = reserve_port();
  test_service app{{.extra_listeners = {std::format("http://:{}", extra_port)},
                    .limits = {.max_connections = 1, .idle_grace = 10ms}}};
  app.add_basic_routes();
  app.start();
  client first = app.connect();
  EXPECT_EQ(first.send_request(make_get("/hello")).body, "hello");
  EXPECT_EQ(client{extra_port}.send_request(make_get("/hello")).body, "hello");
  EXPECT_TRUE(first.read_clean_eof());
}

TEST(ExtraListeners, RejectTlsWithoutCertificate) {
  process demo{{get_program_path("lastcall-demo")}, {"PORT=0", "EXTRA_LISTENERS=https://:0"}};
  EXPECT_EQ(demo.wait(), 1);
  EXPECT_THAT(demo.read_all_output(), HasSubstr("needs TLS_CERT and TLS_KEY"));
}

}  // namespace
}  // namespace lastcall::testing
