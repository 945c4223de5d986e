#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <format>

#include "os/descriptor.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

TEST(StopReport, ReachesLogReaderThatReadsOnlyAfterTheExit) {
  for (const bool is_supervised : {false, true}) {
    std::array<int, 2> ends{};
    ASSERT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    const os::descriptor reader{ends[0]};
    os::descriptor writer{ends[1]};
    const std::uint16_t port = reserve_port();
    std::vector command{get_program_path("lastcall-demo")};
    if (is_supervised) command.insert(command.begin(), {get_program_path("lastcall"), "run", "--"});
    process service{command, {std::format("PORT={}", port), "ACCESS_LOG=true"}, writer.get()};
    writer = {};
    wait_until(
        [&] { return !is_connection_refused(port) && client{port}.send_request(make_get("/readyz")).status == 200; });
    client connection{port};
    const std::string request_bytes = make_get("/" + std::string(4000, 'x'));
    for (int count = 0; count < 200; ++count) ASSERT_EQ(connection.send_request(request_bytes).status, 404);
    connection.close();
    service.send_signal(SIGTERM);
    ASSERT_EQ(service.wait(), 0);

    const std::string output = read_file(std::format("/proc/self/fd/{}", reader.get()));
    EXPECT_TRUE(output.contains("log lines were dropped"));
    EXPECT_TRUE(output.contains(R"("message":"stopped")"));
    EXPECT_EQ(output.contains(R"("message":"supervisor stopped")"), is_supervised);
  }
}

}  // namespace
}  // namespace lastcall::testing
