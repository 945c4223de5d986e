#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

struct note {
  std::string title;
  std::optional<int> stars;
};

TEST(Routing, ParsesTypedParametersAndNamesInvalidOne) {
  test_service app;
  app.get("/notes/{id}/{rest...}", [](request& incoming) {
    return json(std::vector<std::string>{
        std::string{incoming.pattern()}, to_json(incoming.param<int>("id")), incoming.param("rest"),
        incoming.query("q"), to_json(incoming.query("limit", 20)), to_json(incoming.query<std::optional<bool>>("all")),
        to_json(incoming.query<std::vector<int>>("tag"))});
  });
  app.start();
  EXPECT_EQ(app.send_request(make_get("/notes/7/a%20b/c+d?q=x+y%21&tag=1&all=true&tag=2")).body,
            R"(["/notes/{id}/{rest...}","7","a b/c+d","x y!","20","true","[1,2]"])");
  for (const auto& [target, expected_error] : std::vector<std::pair<std::string, std::string>>{
           {"/notes/seven/a?q=", R"(path parameter \"id\" must be an integer)"},
           {"/notes/7/a", R"(query parameter \"q\" is missing)"},
           {"/notes/7/a?q=&limit=1.5", R"(query parameter \"limit\" must be an integer)"},
       }) {
    const http_response received = app.send_request(make_get(target));
    EXPECT_EQ(received.status, 400) << target;
    EXPECT_THAT(received.body, HasSubstr(expected_error));
  }
}

TEST(Routing, DecodesQueriesAsBrowsersEncodeThem) {
  test_service app;
  app.get("/text", [](request& incoming) { return text(incoming.query("a[%]", "fallback")); });
  app.get("/required", [](request& incoming) { return json(incoming.query<int>("n")); });
  app.get("/optional", [](request& incoming) {
    return text(to_json(incoming.query("n", 20)) + ' ' + to_json(incoming.query<std::optional<int>>("n")) + ' ' +
                to_json(incoming.query<std::vector<int>>("n")) + ' ' +
                to_json(incoming.query<std::optional<std::string>>("n")) + ' ' +
                to_json(incoming.query<std::vector<std::string>>("n")));
  });
  app.start();
  for (const auto& [target, expected] : std::vector<std::pair<std::string, std::string>>{
           {"/text?a[%]=100%", "100%"},
           {R"(/text?%&&a%5B%25%5D=|{}^`\=?/é+%zz)", R"(|{}^`\=?/é %zz)"},
           {"/text?a[%]=", ""},
           {"/optional?n=", R"(20 null [] "" [""])"},
           {"/optional?n", R"(20 null [] "" [""])"},
           {"/optional?n=&n=5", R"(5 5 [5] "" ["","5"])"},
       }) {
    EXPECT_EQ(app.send_request(make_get(target)).body, expected) << target;
  }
  EXPECT_THAT(app.send_request(make_get("/required?n=")).body, HasSubstr("must be an integer"));
}

TEST(Routing, ConvertsAggregatesFromAndToJson) {
  test_service app;
  app.post("/notes", [](request& incoming) { return json(incoming.json<note>(), 201); });
  app.start();
  const http_response created = app.send_request(make_post("/notes", R"({"title":"a","stars":3})"));
  EXPECT_EQ(created.status, 201);
  EXPECT_EQ(created.get_header("content-type"), "application/json");
  EXPECT_EQ(created.body, R"({"title":"a","stars":3})");
  const http_response rejected = app.send_request(make_post("/notes", R"({"title":"a","stars":"many"})"));
  EXPECT_EQ(rejected.status, 400);
  EXPECT_THAT(rejected.body, HasSubstr("stars"));
}

TEST(Routing, Responds404Or405WithAllowAndKeepsConnectionOpen) {
  test_service app;
  app.add_basic_routes();
  const auto handler = [](request&) { return response{204}; };
  app.del("/hello", handler);
  app.put("/hello", handler);
  app.patch("/hello", handler);
  app.start();
  client connection = app.connect();
  EXPECT_EQ(connection.send_request(make_post("/unknown", "body")).status, 404);
  const http_response wrong_method = connection.send_request(make_post("/hello", "body"));
  EXPECT_EQ(wrong_method.status, 405);
  EXPECT_EQ(wrong_method.get_header("allow"), "DELETE, GET, HEAD, PATCH, PUT");
  EXPECT_EQ(connection.send_request(make_get("/hello")).status, 200);
}

TEST(Routing, ReportsEveryInvalidRegistrationAtStart) {
  test_service app;
  const auto handler = [](request&) { return response{}; };
  app.get("/readyz", handler);
  app.group("/api").get("notes", handler);
  app.group("v1").get("/slow", handler, {.timeout = 0s});
  EXPECT_THAT(
      [&] { app.start(); },
      ::testing::ThrowsMessage<std::invalid_argument>(::testing::AllOf(
          HasSubstr("route GET /readyz: an earlier route"), HasSubstr("route GET notes: the pattern must start"),
          HasSubstr("group prefix \"v1\""), HasSubstr("route GET /v1/slow: route_options::timeout"))));
}

TEST(Routing, ThrowsForRegistrationAfterStart) {
  test_service app;
  const auto handler = [](request&) { return response{}; };
  app.start();
  EXPECT_THROW(app.get("/late", handler), std::logic_error);
  EXPECT_THROW(app.use([](request&) {}), std::logic_error);
}

TEST(HandlerException, Responds500AndLogsOneLineWithoutClientData) {
  test_service app;
  add_handler_of_each_kind(app.group("/{user}"),
                           [](request&) -> response { throw std::runtime_error{"the disk is full"}; });
  app.start();
  client connection = app.connect();
  for (const std::string path : handler_paths) {
    const http_response received =
        connection.send_request(make_get("/secret" + path + "?token=secret", "Cookie: secret\r\n"));
    EXPECT_EQ(received.status, 500);
    EXPECT_EQ(received.body, R"({"error":"internal error"})");
  }
  connection.close();
  const report stop_report = app.stop();
  EXPECT_EQ(stop_report.in_total, (work_counts{.finished = 3, .failed = 3}));
  EXPECT_EQ(stop_report.exit_code(), 0);
  EXPECT_EQ(app.get_log().count("the disk is full"), 3);
  EXPECT_EQ(app.get_log().count("GET /{user}/plain"), 1);
  EXPECT_EQ(app.get_log().count("secret"), 0);
}

}  // namespace
}  // namespace lastcall::testing
