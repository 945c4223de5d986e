// `on_error`, response middleware on the server's own responses, and the log line of a failed request.

#include <atomic>
#include <exception>
#include <format>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include <lastcall/http/upstream_error.hpp>

#include "server/helpers.hpp"
#include "support/http2_client.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

template <auto Function>
constexpr bool is_rejected_middleware = detail::takes_response_by_value<decltype(Function)>;
static_assert(is_rejected_middleware<[](request&, response) {}>);
static_assert(is_rejected_middleware<[](const request&, response) noexcept {}>);
static_assert(is_rejected_middleware<[](auto&, auto) {}>);
static_assert(is_rejected_middleware<[](const auto&, response) {}>);
static_assert(is_rejected_middleware<+[](request&, response) {}>);
static_assert(!is_rejected_middleware<[](request&, response&) {}>);
static_assert(!is_rejected_middleware<[](request&, const response&) {}>);
static_assert(!is_rejected_middleware<[](auto&, auto& outgoing) { outgoing.set_status(204); }>);
static_assert(!is_rejected_middleware<[](auto&&, auto&& outgoing) { outgoing.set_status(204); }>);

/// Makes each error body "STATUS MESSAGE", and adds one `X-Seen` header each time that a layer runs.
void add_error_hooks(routes& target) {
  target.on_error([](request&, const error_info& failure) {
    return text(std::format("{} {}", failure.status, failure.message), failure.status);
  });
  target.use([](request&, response& outgoing) { outgoing.add_header("X-Seen", outgoing.body()); });
}

void expect_custom_error(const http_response& received, int status, std::string_view message) {
  const std::string expected = std::format("{} {}", status, message);
  EXPECT_EQ(received.status, status);
  EXPECT_EQ(received.body, expected);
  EXPECT_EQ(received.get_header("x-seen"), expected);
  EXPECT_EQ(received.get_header("content-type"), "text/plain; charset=utf-8");
}

TEST(ErrorPath, CustomizesExceptionsFromEveryKindOfHandler) {
  test_service app;
  add_error_hooks(app);
  add_handler_of_each_kind(app.group(""), [](request& incoming) -> response {
    const std::string kind = incoming.query("kind");
    if (kind == "returned") return error(409, "conflict");
    if (kind == "thrown") throw http_error{403, "forbidden"};
    if (kind == "timeout") throw timeout_error{"private timeout"};
    if (kind == "upstream") throw upstream_error{"private upstream"};
    if (kind == "custom") return text("not an error object", 418);
    throw std::out_of_range{"private range"};
  });
  app.start();
  for (const std::string path : handler_paths) {
    expect_custom_error(app.send_request(make_get(path + "?kind=returned")), 409, "conflict");
    expect_custom_error(app.send_request(make_get(path + "?kind=thrown")), 403, "forbidden");
    expect_custom_error(app.send_request(make_get(path + "?kind=timeout")), 504, "the request timed out");
    expect_custom_error(app.send_request(make_get(path + "?kind=upstream")), 502, "a call to another service failed");
    expect_custom_error(app.send_request(make_get(path + "?kind=other")), 500, "internal error");
    EXPECT_EQ(app.send_request(make_get(path + "?kind=custom")).body, "not an error object");
  }
  EXPECT_EQ(app.stop().in_total.failed, 9);
  for (const char* message : {"private timeout", "private upstream", "private range"}) {
    app.get_log().wait_for_line(message, 3);
  }
}

TEST(ErrorPath, CustomizesResponsesForRequestsThatReachNoHandler) {
  test_service app;
  add_error_hooks(app);
  app.post("/small", [](request&) { return response{}; }, {.max_body_bytes = 2});
  app.start();
  expect_custom_error(app.send_request(make_get("/missing")), 404, "not found");
  const http_response wrong_method = app.send_request(make_get("/small"));
  expect_custom_error(wrong_method, 405, "method not allowed");
  EXPECT_EQ(wrong_method.get_header("allow"), "POST");
  expect_custom_error(app.send_request(make_post("/small", "abc")), 413, "the body is too large");
  const http_response malformed = app.send_request("GET\r\n\r\n");
  EXPECT_EQ(malformed.status, 400);
  EXPECT_EQ(malformed.get_header("x-seen"), malformed.body);
  EXPECT_THAT(malformed.body, ::testing::StartsWith("400 "));
  EXPECT_EQ(app.send_request(make_get("/readyz")).get_header("x-seen"), "");

  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "POST", "/small", false) + make_data_frame(1, "abc"));
  expect_custom_error(connection.wait_for_response(1), 413, "the body is too large");
}

TEST(ErrorPath, CustomizesResponsesAtTheCut) {
  gate never_opened;
  test_service app{with_immediate_cut()};
  add_error_hooks(app);
  app.add_gated_route("/gated", never_opened);
  app.start();
  client connection = app.connect();
  connection.send(make_get("/gated") + make_get("/gated"));
  never_opened.wait_for_arrivals();
  EXPECT_THAT(format_work_items(app.stop().cut), ElementsAre("* /gated x2"));
  expect_custom_error(connection.read_response(), 500, "the service stopped during the request");
  const http_response rejected = connection.read_response();
  expect_custom_error(rejected, 503, "the service is stopping");
  EXPECT_EQ(rejected.get_header("retry-after"), "1");
}

TEST(ErrorPath, RunsMiddlewareOnceAndIsolatesItFromRunningHandler) {
  gate release;
  std::atomic<int> layer_call_count = 0;
  test_service app{with_immediate_cut({.access_log = true})};
  app.use([](request& incoming) { incoming.set(std::string{"from middleware"}); });
  app.use([&](request& incoming, response& outgoing) {
    ++layer_call_count;
    outgoing.set_header("X-Value", incoming.get<std::string>()).set_header("X-Body", incoming.body());
    incoming.add_log_field("late", true);
  });
  app.post("/busy", blocking([&](request& incoming, const std::stop_token& stop) {
             incoming.set(std::string{"from handler"});
             release.block_until_open(stop);
             const std::string body = std::move(incoming.body());
             incoming.add_log_field("size", body.size());
             return text("too late");
           }));
  app.start();
  client connection = app.connect();
  connection.send(make_post("/busy", "abc"));
  release.wait_for_arrivals();
  (void)app.stop();
  const http_response received = connection.read_response();
  EXPECT_EQ(received.status, 500);
  EXPECT_EQ(received.get_header("x-value"), "from middleware");
  EXPECT_EQ(received.get_header("x-body"), "");
  EXPECT_THAT(app.get_log().wait_for_line("path=/busy"), HasSubstr("size=3 late=true"));
  EXPECT_EQ(layer_call_count, 1);
}

TEST(ErrorPath, CustomizesRouteTimeoutAndFailureOfSubscription) {
  gate never_opened;
  test_service app;
  add_error_hooks(app);
  app.add_gated_route("/gated", never_opened, {.timeout = 1ms});
  app.subscription("/events", [](request&, subscriber&) -> task<> {
    throw http_error{401, "log in"};
    co_return;
  });
  app.start();
  expect_custom_error(app.send_request(make_get("/gated")), 504, "the request timed out");
  expect_custom_error(app.send_request(make_get("/events")), 401, "log in");
}

TEST(ErrorPath, PassesFieldErrorsAndExceptionAsData) {
  test_service app;
  const auto read_number = [](request& incoming) { return json(incoming.query<int>("count")); };
  routes api = app.group("/api");
  api.on_error([](request&, const error_info& failure) {
    const bool has_exception = failure.exception != nullptr;
    return text(failure.fields.empty()
                    ? std::format("no fields {}", has_exception)
                    : std::format("{} {} {}", failure.fields[0].field, failure.fields[0].code, has_exception));
  });
  api.get("/number", read_number);
  app.get("/number", read_number);
  app.start();
  const http_response custom = app.send_request(make_get("/api/number?count=x"));
  EXPECT_EQ(custom.status, 400);
  EXPECT_EQ(custom.body, "count invalid true");
  EXPECT_EQ(app.send_request(make_get("/api/a/b")).body, "no fields false");
  EXPECT_EQ(app.send_request(make_get("/apiary")).body, R"({"error":"not found"})");
  EXPECT_THAT(app.send_request(make_get("/number")).body,
              HasSubstr(R"("fields":[{"location":"query","field":"count","code":"missing")"));
}

TEST(ErrorPath, SendsDefaultResponseWhenHooksThrow) {
  test_service app;
  app.on_error([](request&, const error_info&) -> response { throw std::runtime_error{"broken hook"}; });
  app.use([](request&, response& outgoing) { outgoing.set_header("X-Outer", "yes"); });
  app.use([](request& incoming, response& outgoing) { outgoing.set_header("X-Inner", incoming.get<std::string>()); });
  app.post("/small", [](request&) { return response{}; }, {.max_body_bytes = 2});
  app.start();
  const http_response received = app.send_request(make_post("/small", "abc"));
  EXPECT_EQ(received.status, 413);
  EXPECT_EQ(received.body, R"({"error":"the body is too large"})");
  EXPECT_EQ(received.get_header("x-outer"), "yes");
  EXPECT_THAT(app.get_log().wait_for_line("on_error failed"), HasSubstr("broken hook"));
}

TEST(ErrorPath, LogsIdTypeAndCausesOfFailure) {
  test_service app;
  app.get("/nested", [](request&) -> response {
    try {
      throw std::out_of_range{"inner cause"};
    } catch (...) {
      std::throw_with_nested(std::runtime_error{"outer failure"});
    }
  });
  app.start();
  EXPECT_EQ(app.send_request(make_get("/nested", "X-Request-Id: abc123\r\n")).status, 500);
  const std::string line = app.get_log().wait_for_line("request failed");
  for (const char* expected : {"id=abc123", "outer failure", "std::runtime_error", "std::out_of_range: inner cause"}) {
    EXPECT_THAT(line, HasSubstr(expected));
  }
}

TEST(EncodedRequestBody, Gets415OnlyWhereLibraryParsesIt) {
  test_service app;
  app.add_basic_routes();
  app.post("/typed", [](body<int> number) { return text(std::to_string(*number)); });
  app.start();
  EXPECT_EQ(app.send_request(make_post("/echo", "abc", "Content-Encoding: gzip\r\n")).body, "abc");
  EXPECT_EQ(app.send_request(make_post("/typed", "1", "Content-Encoding: identity, br\r\n")).status, 415);
  EXPECT_EQ(app.send_request(make_post("/typed", "1", "Content-Encoding: Identity\r\n")).body, "1");
}

TEST(ResponseHeaders, RemovesFieldsAndMergesVary) {
  response outgoing = text(std::string_view{"body"}).add_header("X-A", "1").add_header("x-a", "2");
  outgoing.add_header("Vary", "Origin").add_header("Vary", "Cookie").add_vary("origin").add_vary("Accept");
  outgoing.set_header("Connection", "close").remove_header("X-a").remove_header("content-type");
  EXPECT_EQ(outgoing.headers().get_field_lines(), "Vary: Origin, Cookie, Accept\r\n");
  EXPECT_EQ(outgoing.headers().size(), 1);
  EXPECT_FALSE(outgoing.remove_header("Connection").closes_connection());
  EXPECT_EQ(response{}.set_header("Vary", "*").add_vary("Origin").header("Vary"), "*");
}

/// Returns "SCHEME ADDRESS" as a handler sees them for a request with `headers` from the loopback address.
std::string get_forwarded_client(const test_service& app, std::string_view headers) {
  return app.send_request(make_get("/client", headers)).body;
}

void add_forwarded_client_route(test_service& app) {
  app.get("/client", [](request& incoming) { return text(std::format("{} {}", incoming.scheme(), incoming.peer())); });
}

TEST(TrustedProxies, IgnoresHeadersFromUntrustedPeer) {
  settings options;
  options.trusted_proxies = {"10.0.0.0/8"};
  test_service app{options};
  add_forwarded_client_route(app);
  app.start();
  EXPECT_EQ(get_forwarded_client(app, "X-Forwarded-For: 192.0.2.1\r\nX-Forwarded-Proto: https\r\n"), "http 127.0.0.1");
}

TEST(TrustedProxies, SelectsLastAddressThatIsNotTrusted) {
  settings options{.access_log = true};
  options.trusted_proxies = {"loopback", "10.0.0.0/8"};
  test_service app{options};
  add_forwarded_client_route(app);
  app.start();
  EXPECT_EQ(get_forwarded_client(app, "X-Forwarded-For: 6.6.6.6, 192.0.2.1,10.1.1.1\r\nX-Forwarded-Proto: https\r\n"),
            "https 192.0.2.1");
  EXPECT_THAT(app.get_log().wait_for_line("path=/client"), HasSubstr("peer=192.0.2.1 scheme=https"));
  EXPECT_EQ(get_forwarded_client(app, "X-Forwarded-For: 6.6.6.6\r\nX-Forwarded-For: 192.0.2.1:80\r\n"),
            "http 192.0.2.1");
  EXPECT_EQ(get_forwarded_client(app, "X-Forwarded-For: [2001:db8::1]:80\r\nX-Forwarded-Proto: https, http\r\n"),
            "http 2001:db8::1");
  EXPECT_EQ(get_forwarded_client(app, "X-Forwarded-For: 6.6.6.6, unknown, 10.1.1.1\r\n"), "http 10.1.1.1");
  EXPECT_EQ(get_forwarded_client(app, "X-Forwarded-For: 6.6.6.6,\r\n"), "http 127.0.0.1");
  EXPECT_EQ(get_forwarded_client(app, "Forwarded: for=6.6.6.6;proto=https\r\nX-Real-IP: 6.6.6.6\r\n"),
            "http 127.0.0.1");
}

}  // namespace
}  // namespace lastcall::testing
