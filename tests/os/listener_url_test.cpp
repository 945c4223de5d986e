#include "os/net/listener_url.hpp"

#include <string>
#include <string_view>

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace lastcall::os {
namespace {

std::string describe_listener_url(std::string_view text, std::string_view default_host = "10.0.0.1") {
  const auto url = parse_listener_url(text, default_host);
  return url ? url->address.to_text() + (url->uses_tls ? " tls" : "") : url.error();
}

TEST(ListenerUrl, AppliesDefaultHostAndPort) {
  EXPECT_EQ(describe_listener_url("http://:8080"), "10.0.0.1:8080");
  EXPECT_EQ(describe_listener_url("http://:8080", "/run/app.sock"), "127.0.0.1:8080");
  EXPECT_EQ(describe_listener_url("https://localhost/"), "127.0.0.1:443 tls");
  EXPECT_EQ(describe_listener_url("http://[::1]"), "[::1]:80");
  EXPECT_EQ(describe_listener_url("https://*:0"), "[::]:0 tls");
  EXPECT_EQ(describe_listener_url("unix:/run/app.sock"), "unix:/run/app.sock");
  EXPECT_EQ(describe_listener_url("https://unix:@app"), "unix:@app tls");
}

TEST(ListenerUrl, NamesTheError) {
  using ::testing::HasSubstr;
  EXPECT_EQ(describe_listener_url("8080"), R"("8080" must begin with http://, https:// or unix:)");
  EXPECT_THAT(describe_listener_url("http://:65536"), HasSubstr("port from 0 to 65535"));
  EXPECT_THAT(describe_listener_url("http://:80/api"), HasSubstr("no path"));
  EXPECT_THAT(describe_listener_url("http://::1:80"), HasSubstr("in brackets"));
  EXPECT_THAT(describe_listener_url("http://example.com:80"), HasSubstr("IP address"));
  EXPECT_THAT(describe_listener_url("unix:"), HasSubstr("socket path"));
}

}  // namespace
}  // namespace lastcall::os
