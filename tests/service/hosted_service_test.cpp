#include "service/hosted_service.hpp"

#include <memory>
#include <utility>

#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(HostedService, ServesOnAdoptedSocketAndLogsReadyOnlyIfConfigured) {
  for (const bool logs_ready : {false, true}) {
    listeners sockets{.main = std::make_unique<os::listener>(os::address::parse("127.0.0.1", 0).value())};
    const std::uint16_t port = sockets.main->get_address().port();
    event_log messages;
    hosted_service app{"hosted",
                       {.threads = 2, .log = [&](const log_record& record) { messages.add(record.message); }},
                       {.sockets = std::move(sockets), .logs_ready = logs_ready}};
    EXPECT_THAT(app.get_event_loops(), IsEmpty());
    app.start_accepting();
    EXPECT_EQ(app.get_event_loops().size(), 2);
    EXPECT_EQ(client{port}.send_request(make_get("/readyz")).status, 200);
    app.get_lifecycle().request_stop({.cause = "host"});
    EXPECT_EQ(app.wait().cause, "host");
    messages.wait_for_line("stopped");
    EXPECT_EQ(messages.count("ready"), logs_ready ? 1 : 0);
  }
}

}  // namespace
}  // namespace lastcall::testing
