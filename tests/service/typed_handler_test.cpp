// These tests include only the public header, as the tests of an application do.

#include <cstddef>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lastcall/testing.hpp>

namespace typed_handler_test {
namespace {

/// It has no default constructor.
class shelf_id {
 public:
  explicit shelf_id(int number) : number_{number} {}
  [[nodiscard]] int get_number() const { return number_; }

 private:
  int number_;
};

}  // namespace
}  // namespace typed_handler_test

template <>
struct lastcall::from_text<typed_handler_test::shelf_id> {
  using shelf_id = typed_handler_test::shelf_id;
  static std::optional<shelf_id> parse(std::string_view text) {
    return text.size() == 1 ? std::optional{shelf_id{text.front()}} : std::nullopt;
  }
  static std::string expected() { return "one letter"; }
};

namespace typed_handler_test {
namespace {

namespace lc = lastcall;
using namespace std::chrono_literals;
using testing::HasSubstr;

struct book {
  std::string title;
  int page_count = 1;

  static constexpr lc::schema schema{lc::camel_case, lc::field<&book::title>.length(1, 200),
                                     lc::field<&book::page_count>.range(1, 5000).defaulted()};
};

struct book_filter {
  int limit = 20;
  std::optional<std::string> author;
  std::vector<std::string> tags;

  static constexpr lc::schema schema{lc::keep_defaults, lc::field<&book_filter::limit>.range(1, 100)};
};

struct book_location {
  int shelf;
  std::string name;
};

void add_book_routes(lc::service& app) {
  app.put("/books/{id}", [](lc::path<int, "id"> id, lc::query<book_filter> filter, lc::body<book> input) {
    return book{.title = input->title, .page_count = *id + filter->limit};
  });

  app.post("/books", [](lc::body<book> input) { return lc::created<book>{*input}.set_header("Location", "/books/1"); });

  app.get("/books", [](lc::query<book_filter> filter) { return *filter; });
  app.post("/forms", [](lc::form<book> input) { return *input; });
}

book get_first_book() noexcept {
  return {.title = "first"};
}

std::string get_outcome(const lc::response& result) {
  return std::to_string(result.status()) + " " + result.body();
}

TEST(TypedHandler, ReadsPathQueryAndBodyAndWritesTheResult) {
  lc::test_server app;
  add_book_routes(app);
  app.get("/shelves/{shelf}/{name...}", [](const lc::path<book_location>& location) { return *location; });
  app.get("/letters/{letter}", [](lc::path<shelf_id> id) { return std::vector{id->get_number()}; });
  app.get("/first", get_first_book);
  app.get("/generic", [](auto& request) { return book{.title = std::string{request.path()}}; });
  app.start();

  const auto updated = app.call("PUT", "/books/3?limit=4&limit=5", R"({"title":"a"})");
  EXPECT_EQ(get_outcome(updated), R"(200 {"title":"a","pageCount":7})");
  EXPECT_EQ(updated.header("Content-Type"), "application/json");
  EXPECT_EQ(app.call("GET", "/books?limit=&author=&tags=100%&tags=a+b").body(),
            R"({"limit":20,"author":"","tags":["100%","a b"]})");
  EXPECT_EQ(app.call("GET", "/shelves/2/a+b/%C3%A9").body(), R"({"shelf":2,"name":"a+b/é"})");
  EXPECT_EQ(app.call("GET", "/letters/A").body(), "[65]");
  EXPECT_THAT(app.call("GET", "/letters/AB").body(), HasSubstr(R"(path parameter \"letter\" must be one letter)"));
  EXPECT_THAT(app.call("GET", "/first").body(), HasSubstr("first"));
  EXPECT_THAT(app.call("GET", "/generic").body(), HasSubstr("/generic"));
}

TEST(TypedHandler, ListsTheInvalidFieldsOfAllParameters) {
  lc::test_server app;
  add_book_routes(app);
  app.start();
  const auto result = app.call("PUT", "/books/x?limit=0", R"({"pageCount":0})");
  EXPECT_EQ(result.status(), 400);
  struct error_body {
    std::string error;
    std::vector<lc::field_error> fields;
  };
  const auto [message, fields] = lc::from_json<error_body>(result.body());
  EXPECT_THAT(message, testing::StartsWith(R"(path parameter "id" must be an integer)"));
  std::vector<std::string> lines;
  lines.reserve(fields.size());
  for (const auto& entry : fields) lines.push_back(entry.location + " " + entry.field + " " + entry.code);
  EXPECT_THAT(lines, testing::ElementsAre("path id invalid", "query limit range", "body title missing",
                                          "body pageCount range"));
}

TEST(TypedHandler, ChecksTheContentType) {
  lc::test_server app;
  add_book_routes(app);
  app.post("/untyped", [](lc::request& request) { return lc::json(request.form<book>()); });
  app.start();
  const auto post = [&app](std::string_view target, std::string_view content, const std::string& type) {
    return app.call("POST", target, content, {{"Content-Type", type}}).status();
  };
  EXPECT_EQ(post("/books", R"({"title":"a"})", "Application/JSON ; charset=utf-8"), 201);
  EXPECT_EQ(post("/books", R"({"title":"a"})", "application/merge-patch+json"), 201);
  EXPECT_EQ(post("/books", R"({"title":"a"})", "text/plain"), 415);
  EXPECT_EQ(app.call("POST", "/books", R"({"title":"a"})", {{"Origin", "https://other.example"}}).status(), 415);
  for (const auto* target : {"/forms", "/untyped"}) {
    EXPECT_EQ(post(target, "title=a", "application/x-www-form-urlencoded;charset=UTF-8"), 200);
    EXPECT_EQ(post(target, "title=", "application/x-www-form-urlencoded"), 400);
    EXPECT_EQ(post(target, "title=a", "application/json"), 415);
  }
}

TEST(TypedHandler, SetsTheStatusFromTheResultType) {
  lc::test_server app;
  add_book_routes(app);
  app.del("/books/{id}", [](lc::path<int>) {});
  app.post("/jobs", [](lc::body<std::optional<book>> input) -> lc::typed_response<book, 202> {
    if (!*input) return lc::error(409, "no book");
    return **input;
  });
  app.start();
  const auto added = app.call("POST", "/books", R"({"title":"a"})");
  EXPECT_EQ(get_outcome(added), R"(201 {"title":"a","pageCount":1})");
  EXPECT_EQ(added.header("Location"), "/books/1");
  EXPECT_EQ(get_outcome(app.call("DELETE", "/books/1")), "204 ");
  EXPECT_EQ(app.call("POST", "/jobs", R"({"title":"a"})").status(), 202);
  EXPECT_EQ(get_outcome(app.call("POST", "/jobs")), R"(409 {"error":"no book"})");
}

TEST(TypedHandler, KeepsArgumentsAliveInACoroutineThatFinishesDuringStop) {
  lc::test_server app;
  app.post("/slow", [&app](const lc::body<book>& input, lc::request& request) -> lc::task<lc::created<book>> {
    while (app.state() == lc::state::running) co_await lc::sleep(1ms);
    co_return book{.title = input->title + std::string{request.path()}};
  });
  app.del("/slow", [](lc::query<bool, "force">) -> lc::task<> { co_return; });
  app.start();
  EXPECT_EQ(app.call("DELETE", "/slow").status(), 204);
  EXPECT_EQ(app.call("DELETE", "/slow?force=perhaps").status(), 400);
  auto slow = app.send("POST", "/slow", R"({"title":"a"})");
  app.wait_until_running("POST /slow");
  EXPECT_EQ(app.stop().exit_code(), 0);
  EXPECT_EQ(get_outcome(slow.get()), R"(201 {"title":"a/slow","pageCount":1})");
}

TEST(TypedHandler, CombinesWithBlockingAndUploads) {
  lc::test_server app;
  app.get("/blocking", lc::blocking([](lc::query<int, "n"> count, const std::stop_token& stop) {
            return book{.title = stop.stop_requested() ? "stopped" : "running", .page_count = *count};
          }));
  app.put("/covers/{name}", [](lc::path<std::string> name, lc::upload& content) -> lc::task<book> {
    book result{.title = *name};
    while (const auto chunk = co_await content.read()) result.title += *chunk;
    co_return result;
  });
  app.post("/covers/{name}", lc::blocking([](lc::path<std::string> name, lc::blocking_upload& content) {
             while (const auto chunk = content.read()) *name += *chunk;
             return lc::text(*name);
           }));
  app.start();
  EXPECT_EQ(app.call("GET", "/blocking?n=2").body(), R"({"title":"running","pageCount":2})");
  EXPECT_THAT(app.call("GET", "/blocking").body(), HasSubstr(R"(query parameter \"n\" is missing)"));
  EXPECT_EQ(app.call("PUT", "/covers/a", "bc").body(), R"({"title":"abc","pageCount":1})");
  EXPECT_EQ(app.call("POST", "/covers/a", "bc").body(), "abc");
}

TEST(TypedHandler, FailsToStartIfThePatternLacksAPathParameter) {
  lc::test_server app;
  app.group("/shelves/{shelf}").get("/{title}", [](lc::path<book_location> location) { return *location; });
  app.get("/books", [](lc::path<int>) {});
  EXPECT_THAT([&app] { app.start(); },
              testing::ThrowsMessage<std::invalid_argument>(
                  testing::AllOf(HasSubstr("but the pattern has no {name}"), HasSubstr("exactly one parameter"))));
}

}  // namespace
}  // namespace typed_handler_test
