// What a call inherits from its request, and how it takes part in a stop.

#include <future>
#include <optional>
#include <stdexcept>
#include <string>

#include "call_fixture.hpp"

namespace lastcall::testing {
namespace {

using ::testing::Contains;

/// Adds GET /coroutine and GET /blocking, which forward the response to a POST of `api`.
void add_calling_routes(service& app, const lastcall::client& api, const route_options& options = {}) {
  const auto forward = [api](request& incoming) -> task<response> {
    co_return (co_await api.post(incoming, "/secret?secret")).to_response();
  };
  app.get("/coroutine", forward, options);
  app.get("/blocking",
          blocking([api](request& incoming) { return api.blocking().post(incoming, "/secret?secret").to_response(); }),
          options);
}

TEST(CallLifecycle, InheritsRequestIdAndValidTraceparent) {
  scripted_server server;
  test_service app;
  add_calling_routes(app, lastcall::client{app, server.get_url()});
  app.start();
  const std::string traceparent = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01";
  for (const char* target : {"/coroutine", "/blocking"}) {
    auto pending =
        app.send("GET", target, "", {{"X-Request-Id", "abc"}, {"traceparent", traceparent}, {"tracestate", "a=1"}});
    EXPECT_THAT(server.serve_request(make_raw_response(404, "none", "Connection: close\r\n")),
                HasSubstr("X-Request-Id: abc\r\ntraceparent: " + traceparent + "\r\ntracestate: a=1\r\n"));
    EXPECT_EQ(pending.get().status(), 404);
  }
  auto pending = app.send("GET", "/coroutine", "", {{"traceparent", "invalid"}, {"tracestate", "a=1"}});
  EXPECT_THAT(server.serve_request(make_raw_response(503, "")), Not(HasSubstr("trace")));
  EXPECT_EQ(pending.get().status(), 502);
}

TEST(CallLifecycle, AcceptsAParentRequestThatHasNoRoute) {
  const scripted_server server;
  test_service app;
  const lastcall::client api{app, server.get_url()};
  app.on_error([api](request& incoming, const error_info&) {
    const auto unstarted_call = api.post(incoming, "/errors");
    return text("custom");
  });
  app.start();
  EXPECT_EQ(app.send_request("GET / HTTP/1.1\r\n\r\n").body, "custom");
}

TEST(CallLifecycle, EndsWithTheTimeoutOfItsRoute) {
  const scripted_server server;
  test_service app;
  add_calling_routes(app, lastcall::client{app, server.get_url(), {.timeout = 1h}}, {.timeout = 50ms});
  app.start();
  for (const char* target : {"/coroutine", "/blocking"}) EXPECT_GE(app.call("GET", target).status(), 503);
  EXPECT_EQ(app.stop().exit_code(), 0);
}

TEST(CallLifecycle, MapsItsOwnTimeoutToALogged504) {
  const scripted_server server;
  test_service app;
  add_calling_routes(app, lastcall::client{app, server.get_url(), {.timeout = 10ms}});
  app.start();
  for (const char* target : {"/coroutine", "/blocking"}) EXPECT_EQ(app.call("GET", target).status(), 504);
  EXPECT_THAT(app.get_log().wait_for_line("timed out after 10 ms"), Not(HasSubstr("secret")));
}

TEST(CallLifecycle, IsNamedInTheReportWhenItIsCut) {
  for (const char* target : {"/coroutine", "/blocking"}) {
    for (const bool uses_budget : {false, true}) {
      scripted_server server;
      test_service app{uses_budget ? settings{} : with_immediate_cut()};
      add_calling_routes(app, lastcall::client{app, server.get_url()},
                         uses_budget ? route_options{.drain_budget = 1ms} : route_options{});
      app.start();
      [[maybe_unused]] const auto pending = app.send("GET", target);
      const os::blocking_socket peer = server.accept_connection();
      read_raw_request(peer);
      const report result = app.stop();
      EXPECT_THAT(format_work_items(result.cut), Contains("call POST " + server.get_url() + " x1"));
      EXPECT_THAT(result.stuck, IsEmpty());
      EXPECT_EQ(peer.read_to_end(1), "");
    }
  }
}

TEST(CallLifecycle, CancelsTheBlockingCallOfATaskAtTheCut) {
  scripted_server server;
  test_service app{with_immediate_cut()};
  const lastcall::client api{app, server.get_url()};
  app.start();
  app.spawn("job", [api] { (void)api.blocking().get("/", {.name = "fetch rates"}); });
  const os::blocking_socket peer = server.accept_connection();
  const report result = app.stop();
  EXPECT_THAT(format_work_items(result.cut), UnorderedElementsAre("job x1", "call fetch rates x1"));
  EXPECT_THAT(result.stuck, IsEmpty());
}

TEST(CallLifecycle, ServesOpensHooksAndClosesAndThenRejectsCalls) {
  event_log events;
  test_service upstream;
  upstream.get("/{event}", [&events](request& incoming) {
    events.add(incoming.param("event"));
    return text("two");
  });
  upstream.start();
  std::optional<blocking_client_stream> unread_stream;
  std::optional<lastcall::client> handle;
  {
    test_service app{{.threads = 2}};
    const lastcall::client& api = handle.emplace(app, make_loopback_url(upstream.port()));
    EXPECT_THAT([&] { (void)api.blocking().get("/"); }, throws_with_text<std::logic_error>("not open yet"));
    (void)app.resource(
        "session", [api] { return api.blocking().get("/open").body(); },
        [api](std::string&) { (void)api.blocking().get("/close"); });
    app.on_shutdown("flush", [api] -> task<> { (void)co_await api.get("/hook"); });
    app.start();
    unread_stream = api.blocking().open("GET", "/stream");
    EXPECT_EQ(app.stop().exit_code(), 0);
  }
  EXPECT_THAT(events.get_lines(), ElementsAre("open", "stream", "hook", "close"));
  EXPECT_THAT([&] { (void)handle->blocking().get("/"); }, throws_with_text<std::logic_error>("has been closed"));
  EXPECT_THROW((void)unread_stream->read(), std::logic_error);
}

TEST(CallLifecycle, FollowsARedirectToHttpsWhileThePoolIsFull) {
  scripted_server server;
  test_service app{{.blocking = {.threads = 1, .queue = automatic_queue}}};
  add_calling_routes(app, lastcall::client{app, server.get_url(), {.retry_timeout = 20ms}});
  app.start();
  auto pending = app.send("GET", "/blocking");
  server.serve_request(make_raw_response(307, "", std::format("Location: https://127.0.0.1:{}/\r\n", reserve_port())));
  EXPECT_EQ(pending.get().status(), 502);
  app.get_log().wait_for_line("Connection refused");
}

TEST(CallLifecycle, RejectsABlockingCallOnAnEventLoop) {
  const scripted_server server;
  test_service app;
  const lastcall::client api{app, server.get_url()};
  app.get("/", [api](request&) { return api.blocking().get("/").to_response(); });
  app.start();
  EXPECT_EQ(app.call("GET", "/").status(), 500);
  app.get_log().wait_for_line("would block the event loop");
}

TEST(CallLifecycle, FailsTheStartForInvalidSettings) {
  test_service invalid_url;
  (void)lastcall::client{invalid_url, "upstream.test/path"};
  EXPECT_THAT([&] { invalid_url.start(); }, throws_with_text<std::invalid_argument>("does not start with http://"));

  const temporary_directory directory;
  test_service missing_file;
  (void)lastcall::client{missing_file, "https://localhost", {.tls = {.ca = directory / "missing.pem"}}};
  EXPECT_THAT([&] { missing_file.start(); }, throws_with_text<std::runtime_error>("missing.pem cannot be used"));
}

}  // namespace
}  // namespace lastcall::testing
