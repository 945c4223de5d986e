#include "client/call/url.hpp"

#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <gtest/gtest.h>

#include <lastcall/client/url.hpp>

namespace lastcall::http_client {
namespace {

TEST(CallUrl, SplitsAbsoluteUrlAndNormalizesOrigin) {
  const parsed_url url = parse_url("HTTPS://ann:p%40ss@Shop.Example:443?q=a b#fragment");
  EXPECT_EQ(url.server.value().text, "https://shop.example");
  EXPECT_EQ(url.server.value().port, 443);
  EXPECT_EQ(url.target, "/?q=a%20b");
  EXPECT_EQ(url.authorization, "Basic YW5uOnBAc3M=");
  EXPECT_EQ(parse_url("http://[::1]:8080/").server.value().host, "::1");
  EXPECT_EQ(parse_url("http://[::1]").server.value().authority, "[::1]");
}

TEST(CallUrl, RejectsInvalidSchemeHostAndPort) {
  for (const char* url :
       {"file:///x", "unix:/x", "http:/x", "http://", "http://a b/", "http://a\r\nb/", "http://a:0", "http://a:65536",
        "http://a:", "http://a:1x", "http://[x]", "http://[/tmp/x]", "http://::1", "http://%61/", "http://%zz@a/"}) {
    EXPECT_THROW((void)parse_url(url), std::invalid_argument) << url;
  }
}

TEST(CallUrl, EncodesBytesThatCouldEndTheRequestLine) {
  EXPECT_EQ(parse_url("/a b\r\nX: \xc3\xa4\\").target, "/a%20b%0D%0AX:%20%C3%A4%5C");
  EXPECT_EQ(format_url("/users/{}?page={}", "a/b?c#d&e%", 2), "/users/a%2Fb%3Fc%23d%26e%25?page=2");
}

TEST(CallUrl, DetectsDotSegmentsOnlyInThePath) {
  for (const char* target : {"/..", "/a/./b", "/a/%2E%2e/b", "..", "/.%2e?x"}) EXPECT_TRUE(has_dot_segment(target));
  for (const char* target : {"/...", "/.a", "/a?b=/../", "", "//"}) EXPECT_FALSE(has_dot_segment(target)) << target;
}

TEST(CallUrl, ResolvesTheReferencesOfRfc3986) {
  const std::vector<std::pair<std::string, std::string>> examples{{"g", "/b/c/g"},      {"./g", "/b/c/g"},
                                                                  {"g/", "/b/c/g/"},    {"/g", "/g"},
                                                                  {"?y", "/b/c/d;p?y"}, {".", "/b/c/"},
                                                                  {"", "/b/c/d;p?q"},   {"..", "/b/"},
                                                                  {"../g", "/b/g"},     {"../../../g", "/g"},
                                                                  {"/../g", "/g"},      {"g/../h", "/b/c/h"},
                                                                  {"/", "/"},           {"g?y/../x", "/b/c/g?y/../x"},
                                                                  {"/a//b", "/a//b"}};
  for (const auto& [reference, expected] : examples) EXPECT_EQ(resolve_target("/b/c/d;p?q", reference), expected);
}

}  // namespace
}  // namespace lastcall::http_client
