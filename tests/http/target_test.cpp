#include "http/message/target.hpp"

#include <format>

#include <gmock/gmock.h>

namespace lastcall::http {
namespace {

/// Returns "host path query", or the reason for rejecting `target`.
std::string describe_target(std::string_view target, std::string_view method = "GET") {
  detail::request_parts parts{.method = method, .target = target, .headers = {{.name = "host", .value = "h"}}};
  if (const auto failure = split_target(parts)) return failure->reason;
  return std::format("{} {} {}", parts.headers.front().value, parts.path, parts.query);
}

TEST(Target, SplitsAtTheFirstQuestionMarkWithoutDecoding) {
  EXPECT_EQ(describe_target("/"), "h / ");
  EXPECT_EQ(describe_target("/a%20[b]|?c=?/../%"), "h /a%20[b]| c=?/../%");
}

TEST(Target, ReplacesHostWithTheAuthorityOfAbsoluteForm) {
  EXPECT_EQ(describe_target("HTTP://[::1]:80/a?b"), "[::1]:80 /a b");
  EXPECT_EQ(describe_target("https://other"), "other / ");
  EXPECT_EQ(describe_target("http://other?b"), "other / b");
  EXPECT_EQ(describe_target("*", "OPTIONS"), "h * ");
  for (const char* invalid :
       {"*", "a", "other:443", "ftp://other/", "http:///a", "http://user@other/", "http://other#a"}) {
    EXPECT_EQ(describe_target(invalid), "the target is neither a path nor an http URL") << invalid;
  }
}

TEST(Target, AddsMissingHostFromAbsoluteFormAndRejectsConnect) {
  detail::request_parts parts{.method = "GET", .target = "http://site.test/"};
  EXPECT_FALSE(split_target(parts));
  EXPECT_EQ(parts.headers.at(0).value, "site.test");
  EXPECT_EQ(describe_target("/", "CONNECT"), "CONNECT is not supported");
}

TEST(Target, AcceptsHostNameOrBracketedAddressWithOptionalPort) {
  for (const char* valid : {"", "a.b", "a_b:80", "a:", "[::1]", "[fe80::1%25eth0]:443"})
    EXPECT_TRUE(is_host(valid)) << valid;
  for (const char* invalid : {"a:b", "a:1:2", "[::1", "[::1]a", "a]", "[[]", "a b", "a/b", "::1"})
    EXPECT_FALSE(is_host(invalid)) << invalid;
}

TEST(Target, RejectsDotSegmentsWhetherEscapedOrNot) {
  for (const char* invalid : {"/.", "/..", "/a/./b", "/a/../b?c", "/%2e%2E/", "/.%2e", "/a%2f..%2fb", "http://h/.."})
    EXPECT_EQ(describe_target(invalid), "the path has a dot segment") << invalid;
  EXPECT_EQ(describe_target("/.well-known/.../a..b."), "h /.well-known/.../a..b. ");
}

TEST(Target, RejectsInvalidEscapeNulAndFragment) {
  for (const char* invalid : {"/%", "/%4", "/%zz", "/a%4?1", "/%41%"})
    EXPECT_EQ(describe_target(invalid), "the path has an invalid percent escape") << invalid;
  EXPECT_EQ(describe_target("/a%00"), "the path contains a NUL");
  EXPECT_EQ(describe_target("/a#b"), "the target has a fragment");
  EXPECT_EQ(describe_target("/a?b#c"), "the target has a fragment");
}

TEST(Target, DecodesPlusAsSpaceOnlyInTheQuery) {
  EXPECT_EQ(decode_path("a+%2B%20"), "a++ ");
  EXPECT_EQ(decode_query("a+%2B%20"), "a + ");
}

TEST(Target, KeepsPercentSignThatBeginsNoEscapeInTheQuery) {
  for (const char* text : {"100%", "%2", "%zz", "%2z", "%-1", "%%", "[a]|{b}^`\\é"})
    EXPECT_EQ(decode_query(text), text);
  EXPECT_EQ(decode_query("50%+off%21%%41%2541%c3%A9"), "50% off!%A%41é");
}

}  // namespace
}  // namespace lastcall::http
