// The samples of docs/client.md.

#include <format>
#include <string>
#include <utility>

#include <lastcall/service/client.hpp>

#include "call_fixture.hpp"

namespace lc = lastcall;

namespace client_manual {

using namespace std::chrono_literals;

namespace {

struct user {
  std::string name;
};

void add_routes(lc::service& app, const std::string& users_url) {
  const lc::client users{app, users_url};

  app.get("/greetings/{id}", [users](lc::request& request) -> lc::task<lc::response> {
    const auto reply = co_await users.get(request, lc::format_url("/users/{}", request.param("id")));
    if (reply.status() == 404) co_return lc::error(404, "no such user");
    co_return lc::text("Hello, " + reply.json<user>().name);
  });
}

void add_other_routes(lc::service& app, const lc::client& users) {
  app.post("/signups", [users](lc::request& request) -> lc::task<lc::response> {
    const auto reply =
        co_await users.post(request, "/users", request.json<user>(),
                            {.headers = {{"X-Tenant", "shop"}}, .query = {{"notify", "yes"}}, .timeout = 20s});
    co_return reply.to_response();
  });

  app.post("/imports", [users](lc::request& request, lc::upload& body) -> lc::task<lc::response> {
    const auto source = co_await users.open(request, "POST", "/imports", body);
    source.require_ok();
    co_return lc::stream("text/plain", [source](lc::writer& out) -> lc::task<> {
      while (auto chunk = co_await source.read()) co_await out.write(std::move(*chunk));
    });
  });

  app.on_shutdown("deregister", [users] { users.blocking().del("/instances/7").require_ok(); });
}

}  // namespace
}  // namespace client_manual

namespace lastcall::testing {
namespace {

TEST(ClientManual, ParsesJsonAndMapsAnInvalidBodyToALogged502) {
  test_service upstream;
  upstream.get("/users/ann", [](request&) { return json(client_manual::user{"Ann"}); });
  upstream.get("/users/invalid", [](request&) { return text(R"({"name":7})"); });
  upstream.get("/users/failing", [](request&) { return json(client_manual::user{"Ann"}, 500); });
  upstream.start();
  test_service app;
  client_manual::add_routes(app, make_loopback_url(upstream.port()));
  app.start();
  EXPECT_EQ(app.call("GET", "/greetings/ann").body(), "Hello, Ann");
  EXPECT_EQ(app.call("GET", "/greetings/ann%3F").status(), 404);
  EXPECT_EQ(app.call("GET", "/greetings/invalid").status(), 502);
  app.get_log().wait_for_line("the response body is invalid");
  EXPECT_EQ(app.call("GET", "/greetings/failing").status(), 502);
  app.get_log().wait_for_line("the response has status 500");
}

TEST(ClientManual, SendsJsonStreamsAndCallsFromAHook) {
  test_service upstream;
  upstream.post("/users", [](request& incoming) {
    return text(std::format("{} {} {}", incoming.header("Content-Type").value_or(""), incoming.query("notify"),
                            incoming.json<client_manual::user>().name));
  });
  upstream.post("/imports", [](request& incoming) { return bytes(std::move(incoming.body())); });
  upstream.del("/instances/7", [](request&) { return response{204}; });
  upstream.start();
  test_service app;
  client_manual::add_other_routes(app, lastcall::client{app, make_loopback_url(upstream.port())});
  app.start();
  EXPECT_EQ(app.call("POST", "/signups", R"({"name":"Bob"})").body(), "application/json yes Bob");
  const std::string content(2 << 20, 'x');
  EXPECT_TRUE(app.call("POST", "/imports", content).body() == content);
  EXPECT_EQ(app.stop().exit_code(), 0);
}

}  // namespace
}  // namespace lastcall::testing
