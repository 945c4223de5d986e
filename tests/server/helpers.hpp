#pragma once

// Helpers that several files of tests/server share.

#include <array>
#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "support/test_service.hpp"

namespace lastcall::testing {

/// The start of a POST /echo request whose body lacks its last three bytes.
inline constexpr std::string_view incomplete_post = "POST /echo HTTP/1.1\r\nHost: t\r\nContent-Length: 5\r\n\r\nab";

/// One route for each kind of handler.
inline constexpr std::array handler_paths{"/plain", "/coroutine", "/blocking"};

/// Adds GET routes for `handler_paths` to `group`. Each runs `handler` as that kind of handler.
inline void add_handler_of_each_kind(routes group, const std::function<response(request&)>& handler) {
  group.get("/plain", handler);
  group.get("/coroutine", [handler](request& incoming) -> task<response> {
    co_await sleep(0ms);
    co_return handler(incoming);
  });
  group.get("/blocking", blocking(handler));
}

/// Adds GET /large, which responds with `body_size` bytes.
inline void add_large_route(test_service& app, std::size_t body_size) {
  app.get("/large", [body_size](request&) { return bytes(std::string(body_size, 'x')); });
}

/// Middleware that responds with 401 to a request that has the header `Reject`.
inline std::optional<response> reject_marked_request(request& incoming) {
  if (incoming.header("Reject")) return error(401, "rejected");
  return std::nullopt;
}

/// Names a parameterized test after its route, without the leading slash.
inline std::string get_route_test_name(const ::testing::TestParamInfo<std::string>& route) {
  return route.param.substr(1);
}

inline std::string repeat_string(std::string_view text, std::size_t count) {
  std::string repeated;
  while (count-- > 0) repeated += text;
  return repeated;
}

/// Opens `count` connections to `app`, and sends `request_bytes` on each.
inline std::vector<client> send_on_new_connections(const test_service& app, std::size_t count,
                                                   std::string_view request_bytes) {
  std::vector<client> connections;
  while (connections.size() < count) connections.emplace_back(app.connect()).send(request_bytes);
  return connections;
}

/// Returns once `get_progress` has given the same result before and after a round trip to the event loop of `app`.
/// A test uses it to find the point at which backpressure has stopped a sender.
inline void wait_until_stalled(const test_service& app, const std::function<std::size_t()>& get_progress) {
  wait_until([&] {
    const std::size_t previous_progress = get_progress();
    app.synchronize();
    return get_progress() == previous_progress;
  });
}

}  // namespace lastcall::testing
