#include <chrono>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include <boost/json/value.hpp>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <lastcall/testing.hpp>

namespace openapi_test {
namespace {

enum class sort_order : std::uint8_t { newest, oldest };

}  // namespace
}  // namespace openapi_test

template <>
inline constexpr auto lastcall::schema_of<openapi_test::sort_order> = lastcall::schema{lastcall::by_name};

namespace openapi_test {
namespace {

namespace lc = lastcall;

struct comment {
  std::string text;
  std::optional<std::chrono::sys_seconds> edited;
  std::vector<comment> replies;
  static constexpr lc::schema schema{lc::field<&comment::text>.length(1, 9).description("Markdown")};
};

template <class T>
struct page {
  std::vector<T> items;
};

struct comment_query {
  sort_order order = sort_order::oldest;
  std::vector<std::uint8_t> ids;
  static constexpr lc::schema schema{lc::keep_defaults, lc::field<&comment_query::ids>.each().min(1)};
};

struct vote {
  static constexpr lc::schema schema{lc::tag("kind", "vote")};
};

struct flag {
  static constexpr lc::schema schema{lc::tag("kind", "flag"), lc::schema_name("Report")};
};

namespace ballot {
struct vote {
  int count;
};
}  // namespace ballot

/// Starts `app`, and returns its document.
boost::json::value fetch_document(lc::test_server& app) {
  app.start();
  return lc::from_json<boost::json::value>(app.call("GET", "/openapi.json").body());
}

/// Returns the JSON text at the JSON Pointer `pointer`.
std::string get_json_at(const boost::json::value& document, std::string_view pointer) {
  return lc::to_json(document.at_pointer(pointer));
}

page<comment> list_comments(lc::query<comment_query> /*query*/) {
  return {};
}

TEST(OpenApi, DescribesTypedOperationsThatAreRegisteredLater) {
  lc::test_server app;

  app.serve_openapi("/openapi.json", {.title = "Comments", .version = "2.0.0"});
  app.get("/comments",
          lc::describe({.id = "listComments", .summary = "Lists comments", .errors = {401}}, list_comments));

  app.group("/v1").post("/comments/{parent_id}",
                        [](lc::path<std::int64_t>, lc::body<comment> input) { return lc::created<comment>{*input}; });
  app.get("/untyped", [](lc::request&) { return lc::text("a"); });
  const auto document = fetch_document(app);

  EXPECT_EQ(get_json_at(document, "/info"), R"({"title":"Comments","version":"2.0.0"})");
  EXPECT_EQ(document.at("paths").as_object().size(), 2);
  const auto& list = document.at_pointer("/paths/~1comments/get");
  EXPECT_EQ(list.at("operationId"), "listComments");
  EXPECT_EQ(get_json_at(list, "/parameters"),
            R"([{"name":"order","in":"query","required":false,)"
            R"("schema":{"$ref":"#/components/schemas/sort_order","default":"oldest"}},)"
            R"({"name":"ids","in":"query","required":false,)"
            R"("schema":{"type":"array","items":{"type":"integer","format":"int32","minimum":1,"maximum":255}}}])");
  EXPECT_EQ(list.at_pointer("/responses/200/content/application~1json/schema/$ref"),
            "#/components/schemas/page_comment");
  EXPECT_EQ(list.at_pointer("/responses/401/content/application~1json/schema/$ref"),
            "#/components/schemas/error_response");
  const auto& add = document.at_pointer("/paths/~1v1~1comments~1{parent_id}/post");
  EXPECT_EQ(add.at("operationId"), "postV1CommentsByParentId");
  EXPECT_EQ(add.at_pointer("/responses/201/description"), "Created");
  EXPECT_EQ(
      get_json_at(document, "/components/schemas/comment_input"),
      R"({"type":"object","properties":{"text":{"type":"string","minLength":1,"maxLength":9,"description":"Markdown"},)"
      R"("edited":{"type":["string","null"],"format":"date-time"},)"
      R"("replies":{"type":"array","items":{"$ref":"#/components/schemas/comment_input"}}},)"
      R"("required":["text","replies"]})");
  EXPECT_EQ(get_json_at(document, "/components/schemas/comment/required"), R"(["text","edited","replies"])");
}

TEST(OpenApi, DescribesTaggedVariantsAndACustomErrorType) {
  lc::test_server app;
  app.serve_openapi("/openapi.json", {.error_type = lc::type_of<page<std::string>>});
  app.post("/", [](lc::body<std::variant<vote, flag>> input) { return *input; });
  const auto document = fetch_document(app);
  const auto& operation = document.at_pointer("/paths/~1/post");
  EXPECT_EQ(operation.at("operationId"), "postRoot");
  EXPECT_EQ(
      get_json_at(operation, "/requestBody/content/application~1json/schema/discriminator"),
      R"({"propertyName":"kind","mapping":{"vote":"#/components/schemas/vote","flag":"#/components/schemas/Report"}})");
  EXPECT_EQ(operation.at_pointer("/responses/default/content/application~1json/schema/$ref"),
            "#/components/schemas/page_string");
}

TEST(OpenApi, KeepsPathsAndNamesDistinct) {
  lc::test_server app;
  app.serve_openapi("/openapi.json");
  app.get("/a/{id}", [] { return ballot::vote{}; });
  app.put("/a/{number}", [](lc::path<int, "number">) { return vote{}; });
  app.get("/b", lc::describe({.id = "getAById"}, [](lc::request&) { return lc::text("b"); }));
  const auto document = fetch_document(app);
  EXPECT_EQ(document.at_pointer("/paths/~1a~1{id}/get/operationId"), "getAById2");
  EXPECT_EQ(get_json_at(document, "/paths/~1a~1{id}/put/parameters"),
            R"([{"name":"id","in":"path","required":true,"schema":{"type":"integer","format":"int32"}}])");
  EXPECT_EQ(get_json_at(document, "/components/schemas/vote/required"), R"(["count"])");
  EXPECT_EQ(get_json_at(document, "/components/schemas/vote2/required"), R"(["kind"])");
}

TEST(OpenApi, FailsToStartWithADuplicateOperationId) {
  lc::test_server app;
  app.serve_openapi("/openapi.json");
  for (const auto* pattern : {"/a", "/b"}) app.get(pattern, lc::describe({.id = "list"}, list_comments));
  EXPECT_THAT([&app] { app.start(); }, testing::ThrowsMessage<std::invalid_argument>(
                                           testing::HasSubstr(R"(operation id "list" of GET /b is already in use)")));
}

}  // namespace
}  // namespace openapi_test
