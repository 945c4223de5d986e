// Fails the Nth allocation on the event loop's thread, for each N. The service must keep serving, and stop cleanly.

#include <atomic>
#include <cstdlib>
#include <functional>
#include <new>
#include <string>
#include <utility>

#include "io/event_loop.hpp"
#include "support/http2_client.hpp"
#include "support/test_service.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

/// Each allocation on an event loop decrements it, and the one that makes it zero fails. Zero disables the failure.
constinit std::atomic<int> allocations_until_failure{0};

bool should_fail_allocation() noexcept {
  if (allocations_until_failure <= 0 || event_loop::get_current() == nullptr) return false;
  return --allocations_until_failure == 0;
}

void add_sweep_routes(test_service& app) {
  app.add_basic_routes();
  app.get("/coroutine",
          [](request&) -> task<response> {
            co_await sleep(1ms);
            co_return text(std::string(100, 'x'));
          },
          {.timeout = 10s});
  app.get("/blocking", blocking([](request&) { return text(std::string(100, 'x')); }));
  app.websocket("/ws", [](request&, websocket& socket) -> task<> {
    while (auto received = co_await socket.receive()) socket.send(std::move(*received));
  });
  app.get("/stream", [](request&) {
    return stream("text/plain", [](writer& out) -> task<> { co_await out.write(std::string(100'000, 'x')); });
  });
}

class AllocationFailure : public ::testing::TestWithParam<std::string> {};

/// Calls `send_request` with a failure at each of its allocations in turn. Returns their number plus one.
int sweep_allocation_failures(const std::function<void(test_service&)>& send_request) {
  for (int index = 1; true; ++index) {
    SCOPED_TRACE("allocation " + std::to_string(index));
    // Each round starts a new service, because one that has served a request reuses pooled objects and allocates less.
    test_service app{{.grace = 5s, .limits = {.idle_grace = 1ms}}};
    add_sweep_routes(app);
    app.start();
    allocations_until_failure = index;
    try {
      send_request(app);
    } catch (const connection_closed_error& error) {
      EXPECT_EQ(allocations_until_failure, 0) << error.what();
    }
    const bool has_failed = allocations_until_failure.exchange(0) == 0;
    EXPECT_EQ(app.send_request(make_get("/hello")).body, "hello");
    const report stop_report = app.stop();
    EXPECT_EQ(stop_report.failure, "");
    EXPECT_THAT(format_work_items(stop_report.stuck), IsEmpty());
    EXPECT_EQ(stop_report.cut_time, 0s);
    if (!has_failed || ::testing::Test::HasFailure()) return index;
  }
}

TEST_P(AllocationFailure, ClosesAtMostOneHttp1Connection) {
  const auto send_request = [](test_service& app) {
    const bool has_body = GetParam() == "/echo";
    (void)app.send_request(has_body ? make_post("/echo", std::string(50'000, 'x')) : make_get(GetParam()));
  };
  EXPECT_GT(sweep_allocation_failures(send_request), 3);
}

TEST_P(AllocationFailure, ClosesAtMostOneHttp2Connection) {
  const auto send_request = [](test_service& app) {
    http2_client connection{app.connect(), 1 << 20};
    connection.send(make_window_update_frame(0, 1 << 20) + make_headers_frame(1, "GET", GetParam()));
    connection.wait_for_response(1);
  };
  EXPECT_GT(sweep_allocation_failures(send_request), 3);
}

TEST(UpgradeAllocationFailure, ClosesAtMostOneConnection) {
  EXPECT_GT(sweep_allocation_failures([](test_service& app) { (void)app.send_request(make_upgrade("/ws")); }), 3);
}

INSTANTIATE_TEST_SUITE_P(Routes, AllocationFailure, ::testing::Values("/echo", "/coroutine", "/blocking", "/stream"),
                         [](const auto& route) { return route.param.substr(1); });

}  // namespace
}  // namespace lastcall::testing

void* operator new(std::size_t size) {
  void* const block = lastcall::testing::should_fail_allocation() ? nullptr : std::malloc(size);
  if (block == nullptr) throw std::bad_alloc{};
  return block;
}

void operator delete(void* block) noexcept {
  std::free(block);
}

void operator delete(void* block, std::size_t /*size*/) noexcept {
  std::free(block);
}
