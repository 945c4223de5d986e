#include "http/message/origin.hpp"

#include <string_view>
#include <tuple>
#include <vector>

#include <gtest/gtest.h>

namespace lastcall::http {
namespace {

using origin_cases = std::vector<std::tuple<std::string_view, std::string_view, bool>>;

TEST(Origin, MatchesHostHeaderByHostAndEffectivePort) {
  for (const auto& [origin, host_header, expected] : origin_cases{
           {"https://app.test", "app.test", true},
           {"https://app.test", "APP.test:443", true},
           {"https://app.test:443", "app.test", true},
           {"http://my_app", "my_app:80", true},
           {"http://[::1]", "[::1]:80", true},
           {"http://127.0.0.1:3000", "127.0.0.1:3000", true},
           {"http://1.2.3.4.nip.test:3000", "1.2.3.4.nip.test:3000", true},
           {"http://app.test", "app.test:443", false},
           {"https://app.test:8443", "app.test", false},
           {"https://app.test:65979", "app.test", false},
           {"https://app.test.other", "app.test", false},
           {"https://other@app.test", "app.test", false},
           {"null", "null", false},
           {"file://", "", false},
       }) {
    EXPECT_EQ(origin_matches_host(origin, host_header, false), expected) << origin << ' ' << host_header;
  }
  EXPECT_TRUE(origin_matches_host("https://app.test:443", "app.test", true));
  EXPECT_FALSE(origin_matches_host("http://app.test", "app.test", true));
}

TEST(Origin, ComparesSchemeHostAndEffectivePort) {
  for (const auto& [left, right, expected] : origin_cases{
           {"HTTPS://App.test:443", "https://app.test", true},
           {"http://app.test", "http://app.test:80", true},
           {"chrome-extension://abc", "chrome-extension://abc", true},
           {"null", "null", true},
           {"https://app.test", "http://app.test:443", false},
           {"https://app.test", "https://app.test:444", false},
       }) {
    EXPECT_EQ(is_same_origin(left, right), expected) << left << ' ' << right;
  }
}

}  // namespace
}  // namespace lastcall::http
