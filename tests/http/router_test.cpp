#include "http/routing/router.hpp"

#include <stdexcept>
#include <string>
#include <vector>

#include <gmock/gmock.h>

namespace lastcall::http {
namespace {

struct router_fixture {
  /// Each definition is "METHOD /pattern".
  router_fixture(std::initializer_list<std::string_view> definitions) {
    for (const std::string_view route : definitions) {
      const std::size_t space = route.find(' ');
      paths.add_route(route.substr(0, space), route.substr(space + 1), names.size());
      names.emplace_back(route);
    }
  }

  /// Returns the matched definition or "none", followed by each parameter in angle brackets.
  [[nodiscard]] std::string describe_match(std::string_view path, std::string_view method = "GET") const {
    std::vector<std::string_view> parameters;
    const auto route_index = paths.find_route(method, path, parameters);
    std::string text = route_index ? names.at(*route_index) : "none";
    for (const std::string_view value : parameters) text.append(" <").append(value) += '>';
    return text;
  }

  router paths;
  std::vector<std::string> names;
};

TEST(Router, PrefersLiteralThenParameterThenWildcard) {
  const router_fixture table{"GET /a/{rest...}", "GET /a/{id}", "GET /a/new", "GET /"};
  EXPECT_EQ(table.describe_match("/a/new"), "GET /a/new");
  EXPECT_EQ(table.describe_match("/%61/ne%77"), "GET /a/new");
  EXPECT_EQ(table.describe_match("/a/x%2Fy"), "GET /a/{id} <x%2Fy>");
  EXPECT_EQ(table.describe_match("/a/new/"), "GET /a/{rest...} <new/>");
  EXPECT_EQ(table.describe_match("/a/"), "GET /a/{rest...} <>");
  EXPECT_EQ(table.describe_match("/"), "GET /");
  for (const char* path : {"/a", "/A/new", "//", "*", ""}) EXPECT_EQ(table.describe_match(path), "none") << path;
}

TEST(Router, DiscardsParametersWhenBacktracking) {
  const router_fixture table{"GET /a/{x}/c", "GET /{y}/{z}/d", "POST /{all...}"};
  EXPECT_EQ(table.describe_match("/a/b/d"), "GET /{y}/{z}/d <a> <b>");
  EXPECT_EQ(table.describe_match("/a/b/c", "POST"), "POST /{all...} <a/b/c>");
  EXPECT_EQ(table.describe_match("/a/b/e"), "none");
}

TEST(Router, FallsBackFromHeadToGetToAnyMethod) {
  const router_fixture table{"* /a", "GET /a", "GET /b", "HEAD /b"};
  EXPECT_EQ(table.describe_match("/a", "HEAD"), "GET /a");
  EXPECT_EQ(table.describe_match("/a", "PUT"), "* /a");
  EXPECT_EQ(table.describe_match("/b", "HEAD"), "HEAD /b");
}

TEST(Router, ListsTheMethodsOfEveryMatchingRoute) {
  const router_fixture table{"PUT /a/{id}", "GET /a/new", "DELETE /a/{rest...}"};
  EXPECT_EQ(table.paths.get_allowed_methods("/a/new"), "DELETE, GET, HEAD, PUT");
  EXPECT_EQ(table.paths.get_allowed_methods("/a/b/c"), "DELETE");
  EXPECT_EQ(table.paths.get_allowed_methods("/a"), "");
}

TEST(Router, ReturnsParameterNamesAndRejectsInvalidPatterns) {
  router paths;
  EXPECT_THAT(paths.add_route("GET", "/x/{a}/{b...}", 0), testing::ElementsAre("a", "b"));
  for (const char* invalid_pattern : {"", "a", "/a?b", "/{}", "/{...}", "/{a b}", "/{a}/{a}", "/{a...}/b", "/a{b}",
                                      "/{a", "/:id", "/*", "/x/{c}/{d...}"}) {
    EXPECT_THROW(paths.add_route("GET", invalid_pattern, 1), std::invalid_argument) << invalid_pattern;
  }
  EXPECT_THAT([&] { paths.add_route("G T", "/", 1); },
              testing::ThrowsMessage<std::invalid_argument>("route G T /: the method is not a token"));
}

}  // namespace
}  // namespace lastcall::http
