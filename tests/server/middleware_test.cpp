#include <exception>
#include <optional>
#include <stdexcept>
#include <string>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// A value that middleware attaches to a request.
struct middleware_trace {
  std::string names;
};

TEST(Middleware, RunsOutermostFirstAroundEveryKindOfHandler) {
  for (const bool has_coroutine : {false, true}) {
    test_service app;
    routes api = app.group("/api");
    add_handler_of_each_kind(api.group("/v1/"),
                             [](request& incoming) { return text(incoming.get<middleware_trace>().names); });
    api.use([](request& incoming) { incoming.get<middleware_trace>().names += " group"; });
    api.use([](request&, response& outgoing) { outgoing.body() += " <group"; });
    app.use([](request&, response& outgoing) { outgoing.body() += " <service"; });
    app.use([](request& incoming) { incoming.set(middleware_trace{"service"}); });
    if (has_coroutine) {
      app.use([](request& incoming, next call_next) -> task<response> {
        incoming.get<middleware_trace>().names += " around";
        co_return (co_await call_next()).set_header("X-Around", "yes");
      });
    }
    app.start();
    for (const std::string path : handler_paths) {
      const http_response received = app.send_request(make_get("/api/v1" + path));
      EXPECT_EQ(received.body,
                has_coroutine ? "service around group <group <service" : "service group <group <service");
      EXPECT_EQ(received.get_header("x-around"), has_coroutine ? "yes" : "");
    }
    EXPECT_EQ(app.send_request(make_get("/unknown")).body, R"({"error":"not found"} <service)");
    EXPECT_THAT(app.send_request(make_get("/readyz")).body, Not(HasSubstr("service")));
  }
}

TEST(Middleware, ShortCircuitsOnlyRoutesOfItsGroup) {
  event_log handled_paths;
  test_service app;
  app.add_basic_routes();
  routes authenticated = app.group("");
  authenticated.use([](request& incoming) -> std::optional<response> {
    if (incoming.header("authorization") != "Bearer valid") return error(401, "unauthorized");
    return std::nullopt;
  });
  add_handler_of_each_kind(authenticated, [&](request& incoming) {
    handled_paths.add(std::string{incoming.path()});
    return text("authorized");
  });
  app.start();
  for (const char* path : handler_paths) EXPECT_EQ(app.send_request(make_get(path)).status, 401);
  EXPECT_THAT(handled_paths.get_lines(), IsEmpty());
  for (const char* path : handler_paths) {
    EXPECT_EQ(app.send_request(make_get(path, "Authorization: Bearer valid\r\n")).body, "authorized");
  }
  EXPECT_EQ(app.send_request(make_get("/hello")).status, 200);
}

TEST(Middleware, ClearsRequestValuesBeforeNextRequestOnConnection) {
  test_service app;
  app.get("/has-value", [](request& incoming) {
    const bool has_value = incoming.find<middleware_trace>() != nullptr;
    incoming.set(middleware_trace{"handler"});
    return json(has_value);
  });
  app.start();
  client connection = app.connect();
  for (int round = 0; round < 2; ++round) EXPECT_EQ(connection.send_request(make_get("/has-value")).body, "false");
}

TEST(Middleware, MapsHandlerExceptionToResponse) {
  test_service app;
  app.use([](request&, response& outgoing) {
    try {
      if (outgoing.error()) std::rethrow_exception(outgoing.error());
    } catch (const std::out_of_range&) {
      outgoing = error(404, "no such note");
    }
  });
  add_handler_of_each_kind(app.group(""), [](request&) -> response { throw std::out_of_range{"note"}; });
  app.start();
  for (const char* path : handler_paths) {
    const http_response received = app.send_request(make_get(path));
    EXPECT_EQ(received.status, 404);
    EXPECT_THAT(received.body, HasSubstr("no such note"));  // A missing route also gives 404.
  }
  EXPECT_EQ(app.stop().in_total.failed, 0);
}

}  // namespace
}  // namespace lastcall::testing
