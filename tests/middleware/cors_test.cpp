#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <lastcall/middleware/cors.hpp>

#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

namespace lc = lastcall;

constexpr const char* allow_origin_header = "access-control-allow-origin";
const std::string app_origin = "https://app.example.com";
const std::string app_origin_line = "Origin: " + app_origin + "\r\n";

std::string make_preflight(const std::string& path, const std::string& method, const std::string& extra_headers = "",
                           const std::string& origin = app_origin) {
  return "OPTIONS " + path + " HTTP/1.1\r\nHost: t\r\nOrigin: " + origin +
         "\r\nAccess-Control-Request-Method: " + method + "\r\n" + extra_headers + "\r\n";
}

response respond_with_ok(request& /*incoming*/) {
  return text("ok");
}

TEST(Cors, RespondsToPreflightBeforeAuthenticationAndAddsHeadersToItsRejection) {
  test_service app;
  app.use([](request& incoming) {
    if (!incoming.header("Authorization")) throw http_error{401, "no token"};
  });

  lc::routes api = app.group("/api");
  api.use(lc::cors({.origins = {"https://app.example.com", "localhost:5173"}, .credentials = true}));

  api.put("/notes/{id}", &respond_with_ok);
  api.get("/notes", &respond_with_ok);
  app.put("/private", &respond_with_ok);
  app.start();

  const http_response preflight =
      app.send_request(make_preflight("/api/notes/1", "PUT", "Access-Control-Request-Headers: authorization,x-a\r\n"));
  EXPECT_EQ(preflight.status, 204);
  EXPECT_EQ(preflight.get_header(allow_origin_header), app_origin);
  EXPECT_EQ(preflight.get_header("access-control-allow-credentials"), "true");
  EXPECT_EQ(preflight.get_header("access-control-allow-methods"), "PUT");
  EXPECT_EQ(preflight.get_header("access-control-allow-headers"), "authorization,x-a");
  EXPECT_EQ(preflight.get_header("access-control-max-age"), "600");
  EXPECT_EQ(preflight.get_header("vary"), "Origin, Access-Control-Request-Method, Access-Control-Request-Headers");

  const http_response rejection = app.send_request(make_get("/api/notes", app_origin_line));
  EXPECT_EQ(rejection.status, 401);
  EXPECT_EQ(rejection.get_header(allow_origin_header), app_origin);
  EXPECT_EQ(app.send_request(make_preflight("/api/missing", "PUT")).status, 204);
  EXPECT_EQ(app.send_request(make_preflight("/private", "PUT")).get_header(allow_origin_header), "");
}

TEST(Cors, AddsHeadersToErrorsOfTheLibrary) {
  gate closed_gate;
  test_service app;
  routes api = app.group("/api", {.max_body_bytes = 4});
  api.use(cors({.origins = {app_origin}, .exposed_headers = {"Retry-After"}}));
  api.post("/echo", &respond_with_ok);
  api.get("/throw", [](request&) -> response { throw std::runtime_error{"failure"}; });
  const auto wait_for_gate = [&](request&) -> task<response> {
    co_await closed_gate.wait_until_open();
    co_return text("late");
  };
  api.get("/slow", wait_for_gate, {.timeout = 1ms});
  app.start();
  for (const auto& [request_bytes, status] : {std::pair{make_post("/api/echo", "too large", app_origin_line), 413},
                                              {make_get("/api/throw", app_origin_line), 500},
                                              {make_get("/api/slow", app_origin_line), 504},
                                              {make_get("/api/echo", app_origin_line), 405},
                                              {make_get("/api/missing", app_origin_line), 404}}) {
    const http_response received = app.send_request(request_bytes);
    EXPECT_EQ(received.status, status);
    EXPECT_EQ(received.get_header(allow_origin_header), app_origin) << status;
    EXPECT_EQ(received.get_header("access-control-expose-headers"), "Retry-After") << status;
  }
}

TEST(Cors, MatchesOriginsAsPeopleTypeThem) {
  test_service app;
  app.use(cors({.origins = {"HTTPS://A.example:443/", " b.example , localhost:5173,", "", "https://*.c.example",
                            "http://127.0.0.1:*", "capacitor://localhost", "[::1]:8080"}}));
  app.get("/", &respond_with_ok);
  app.start();
  const auto get_allowed_origin = [&](const std::string& origin) {
    return app.send_request(make_get("/", "Origin: " + origin + "\r\n")).get_header(allow_origin_header);
  };
  for (const char* origin : {"https://a.example", "https://b.example", "http://localhost:5173", "https://x.y.c.example",
                             "http://127.0.0.1:9", "http://127.0.0.1", "capacitor://localhost", "http://[::1]:8080"}) {
    EXPECT_EQ(get_allowed_origin(origin), origin);
  }
  for (const char* origin : {"http://a.example", "https://a.example:8443", "https://a.example.other.example",
                             "http://b.example", "http://localhost", "https://c.example", "https://xc.example",
                             "https://x,.c.example", "https://x/.c.example", "null", "*", ""}) {
    EXPECT_EQ(get_allowed_origin(origin), "") << origin;
  }
}

TEST(Cors, VariesOnOriginUnlessEveryOriginIsAllowedAndUsesInnermostPolicy) {
  test_service app;
  app.use(cors({.origins = {"*"}}));
  app.get("/public", &respond_with_ok);
  routes api = app.group("/api");
  api.use(cors({.origins = {app_origin}}));
  api.get("/", [](request&) { return text("ok").set_header("Vary", "Cookie"); });
  app.start();
  const http_response unrestricted = app.send_request(make_get("/public"));
  EXPECT_EQ(unrestricted.get_header(allow_origin_header), "*");
  EXPECT_EQ(unrestricted.get_header("vary"), "");
  for (const char* origin_line : {"", "Origin: https://other.example\r\n"}) {
    const http_response restricted = app.send_request(make_get("/api", origin_line));
    EXPECT_EQ(restricted.get_header(allow_origin_header), "");
    EXPECT_EQ(restricted.get_header("vary"), "Cookie, Origin");
  }
}

TEST(Cors, NamesTheCauseOfARejectedPreflight) {
  test_service app;
  app.use(cors({.origins = {app_origin}, .methods = {"get, put"}, .headers = {"Content-Type"}}));
  app.route("*", "/", &respond_with_ok);
  app.start();
  EXPECT_EQ(app.send_request(make_preflight("/", "PUT", "Access-Control-Request-Headers: content-type\r\n")).status,
            204);
  for (const auto& [request_bytes, cause] :
       {std::pair{make_preflight("/", "PUT", "", "https://other.example"), "Origin"},
        {make_preflight("/", "DELETE"), "method DELETE"},
        {make_preflight("/", "PUT", "Access-Control-Request-Headers: content-type, x-a\r\n"), "header x-a"}}) {
    const http_response received = app.send_request(request_bytes);
    EXPECT_EQ(received.status, 403);
    EXPECT_THAT(received.body, HasSubstr(cause));
    EXPECT_EQ(received.get_header(allow_origin_header), "");
  }
  EXPECT_EQ(app.send_request("OPTIONS / HTTP/1.1\r\nHost: t\r\n\r\n").body, "ok");
}

TEST(Cors, FailsToStartWithUnsafeOrMalformedOptions) {
  const std::vector<std::pair<cors_options, std::string>> cases{
      {{.origins = {"*"}, .credentials = true}, "every site"},
      {{.origins = {"null"}, .credentials = true}, "every site"},
      {{.origins = {"https://*.com"}}, "top-level domain"},
      {{.origins = {"https://*"}}, "wildcard"},
      {{.origins = {"https://a*.example.com"}}, "wildcard"},
      {{.origins = {"https://example.com/app"}}, "no path"},
      {{.origins = {"https://bücher.example"}}, "ASCII"},
      {{.headers = {"a b"}}, "not a token"},
      {{.credentials = true, .exposed_headers = {"*"}}, "exposed_headers"},
      {{.max_age = -1s}, "max_age"},
  };
  for (const auto& [options, cause] : cases) {
    test_service app;
    app.use(cors(options));
    EXPECT_THAT([&] { app.start(); }, ::testing::ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace lastcall::testing
