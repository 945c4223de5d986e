#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <lastcall/middleware/cookie.hpp>

#include "http/cookie/cookie_signature.hpp"
#include "support/certificates.hpp"
#include "support/http2_client.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

namespace lc = lastcall;

const std::string old_cookie_key(32, 'o');
const std::string new_cookie_key(32, 'n');

/// Serves routes that set, read, require and remove `definition`.
class cookie_service : public test_service {
 public:
  explicit cookie_service(const cookie& definition, lastcall::settings overrides = {})
      : test_service{std::move(overrides)} {
    post("/set", [definition](request& incoming) { return definition.set(incoming, response{204}, incoming.body()); });
    get("/get", [definition](request& incoming) { return text(definition.get(incoming).value_or("(absent)")); });
    get("/number", [definition](request& incoming) { return json(definition.get<int>(incoming)); });
    get("/require", [definition](request& incoming) { return text(definition.require(incoming)); });
    get("/remove", [definition](request& incoming) {
      response outgoing{204};
      definition.remove(incoming, outgoing);
      return outgoing;
    });
    start();
  }

  [[nodiscard]] std::string get_set_cookie(const std::string& value) const {
    return send_request(make_post("/set", value)).get_header("set-cookie");
  }
  /// Returns the "name=value" that a browser would send after the service has set `value`.
  [[nodiscard]] std::string get_cookie_pair(const std::string& value) const {
    const std::string header = get_set_cookie(value);
    return header.substr(0, header.find(';'));
  }
  /// Returns "STATUS BODY".
  [[nodiscard]] std::string send_cookies(const std::string& path, const std::string& cookies) const {
    const http_response received = send_request(make_get(path, "Cookie: " + cookies + "\r\n"));
    return std::to_string(received.status) + " " + received.body;
  }
};

TEST(Cookie, SetsSafeDefaultsAndAddsSecureOverTls) {
  EXPECT_EQ(cookie_service{cookie{"a"}}.get_set_cookie("1"), "a=1; Path=/; HttpOnly; SameSite=Lax");
  const temporary_directory directory;
  const cookie_service tls_service{cookie{"a"}, {.tls = make_certificate(directory, "localhost")}};
  EXPECT_EQ(tls_service.get_set_cookie("1"), "a=1; Path=/; HttpOnly; Secure; SameSite=Lax");
}

TEST(Cookie, AddsSecureWhereBrowsersRequireIt) {
  for (const cookie& definition : {cookie{"__Host-a"}, cookie{"__secure-a"}, cookie{"a", {.partitioned = true}},
                                   cookie{"a", {.same_site = same_site::none}}}) {
    EXPECT_THAT(cookie_service{definition}.get_set_cookie("1"), HasSubstr("; Secure;"));
  }
}

TEST(Cookie, RejectsDefinitionsThatBrowsersWouldDiscard) {
  const std::vector<std::pair<std::string, cookie_options>> definitions{
      {"a b", {}},
      {"", {}},
      {"a", {.path = "x"}},
      {"a", {.path = "/; Secure"}},
      {"a", {.domain = "example.com:80"}},
      {"a", {.max_age = 0s}},
      {"a", {.max_age = std::chrono::seconds::max()}},
      {"a", {.same_site = same_site::none, .secure = false}},
      {"__Secure-a", {.secure = false}},
      {"__Host-a", {.path = "/x"}},
      {"__Host-a", {.domain = "example.com"}},
      {"__Http-a", {.http_only = false}},
  };
  for (const auto& [name, options] : definitions) EXPECT_THROW((cookie{name, options}), std::invalid_argument) << name;
}

TEST(Cookie, RemovesWithTheSamePathAndDomain) {
  const cookie_service app{cookie{"a", {.max_age = 1h, .path = "/app", .domain = "example.com"}}};
  EXPECT_EQ(app.get_set_cookie("1"), "a=1; Path=/app; Domain=example.com; Max-Age=3600; HttpOnly; SameSite=Lax");
  EXPECT_EQ(app.send_request(make_get("/remove")).get_header("set-cookie"),
            "a=; Path=/app; Domain=example.com; Max-Age=0; HttpOnly; SameSite=Lax");
}

TEST(Cookie, RoundTripsEveryByteAndRejectsOversizedValue) {
  std::string value;
  for (int byte = 0; byte < 256; ++byte) value += static_cast<char>(byte);
  for (const cookie& definition : std::vector<cookie>{cookie{"a"}, signed_cookie{"a", {new_cookie_key}}}) {
    const cookie_service app{definition};
    EXPECT_EQ(app.send_cookies("/get", app.get_cookie_pair(value)), "200 " + value);
    EXPECT_EQ(app.send_cookies("/get", app.get_cookie_pair("")), "200 ");
    EXPECT_EQ(app.send_request(make_post("/set", std::string(4096, 'x'))).status, 500);
  }
}

TEST(Cookie, RejectsMalformedValueOnlyWhenItIsRead) {
  const cookie_service app{cookie{"a"}};
  EXPECT_EQ(app.send_cookies("/get", R"(;; flag; =x; b={"c": "100%; A=2; xa=3;a = "1+1" ; é=")"), "200 1+1");
  EXPECT_EQ(app.send_cookies("/get", "b=%zz"), "200 (absent)");
  EXPECT_EQ(app.send_cookies("/get", "a=%zz; a=2; a=3"), "200 2");
  EXPECT_EQ(app.send_cookies("/get", "a=%zz"), R"(400 {"error":"cookie \"a\" has an invalid percent escape"})");
  EXPECT_THAT(app.send_cookies("/require", "a=\"x"), ::testing::MatchesRegex("400 .*has no closing quote.*"));
  EXPECT_THAT(app.send_cookies("/get", "a=" + std::string(5000, 'x')), HasSubstr("exceeds 4096 bytes"));
  EXPECT_THAT(app.send_cookies("/number", "a=x"), ::testing::MatchesRegex("400 .*must be an integer.*"));
  EXPECT_EQ(app.send_cookies("/number", "a=7"), "200 7");
  EXPECT_EQ(app.send_cookies("/require", "b=1"), R"(401 {"error":"cookie \"a\" is missing"})");
}

TEST(Cookie, ReadsSplitHeadersOfBothProtocols) {
  const cookie_service app{cookie{"a"}};
  EXPECT_EQ(app.send_cookies("/get", "b=1\r\ncookie: a=2"), "200 2");
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "GET", "/get", true, {{"cookie", "b=1"}, {"cookie", "a=2"}}));
  EXPECT_EQ(connection.wait_for_response(1).body, "2");
}

TEST(SignedCookie, VerifiesWithEveryKeyAndSignsWithTheFirst) {
  const cookie_service before{signed_cookie{"a", {old_cookie_key}}};
  const cookie_service during{signed_cookie{"a", {new_cookie_key, old_cookie_key}}};
  const cookie_service after{signed_cookie{"a", {new_cookie_key}}};
  EXPECT_EQ(during.send_cookies("/require", before.get_cookie_pair("ada")), "200 ada");
  EXPECT_EQ(after.send_cookies("/require", "a=other; " + during.get_cookie_pair("ada")), "200 ada");
  EXPECT_EQ(after.send_cookies("/get", before.get_cookie_pair("ada")), "200 (absent)");
  EXPECT_EQ(after.send_cookies("/get", "a=%zz"), "200 (absent)");
  EXPECT_EQ(after.send_cookies("/require", before.get_cookie_pair("ada")),
            R"(401 {"error":"cookie \"a\" has an invalid signature"})");
}

TEST(SignedCookie, BindsNameValueAndExpiry) {
  const std::vector keys{new_cookie_key};
  const std::chrono::sys_seconds expiry{1'800'000'000s};
  const std::string signed_value = http::sign_cookie_value("a", "x.y z", expiry, new_cookie_key);
  // A change of this format would invalidate existing sessions. Python's hmac module computed the signature.
  EXPECT_EQ(signed_value, "x.y%20z.1800000000.ef8fd6e45da8d5c73273d7de0593793befdd5b45ba02b10da50ae11fb6187607");
  EXPECT_EQ(http::verify_cookie_value("a", signed_value, expiry - 1s, keys).value_or("(invalid)"), "x.y z");
  EXPECT_EQ(http::verify_cookie_value("a", signed_value, expiry, keys).error_or(""), "has expired");
  EXPECT_FALSE(http::verify_cookie_value("b", signed_value, expiry - 1s, keys));
  for (std::size_t index = 0; index < signed_value.size(); ++index) {
    std::string modified = signed_value;
    ++modified[index];
    EXPECT_FALSE(http::verify_cookie_value("a", modified, expiry - 1s, keys)) << modified;
    EXPECT_FALSE(http::verify_cookie_value("a", signed_value.substr(0, index), expiry - 1s, keys)) << index;
  }
}

TEST(SignedCookie, RejectsShortKeysAndNeverWorksWithoutOne) {
  EXPECT_THROW((signing_keys{new_cookie_key, std::string(31, 'k')}), std::invalid_argument);
  EXPECT_FALSE(from_text<signing_keys>::parse(new_cookie_key + ",short"));
  EXPECT_FALSE(from_text<signing_keys>::parse(" , "));
  EXPECT_THAT(from_text<signing_keys>::parse(new_cookie_key + ", " + old_cookie_key + "\n").value().get_keys(),
              ElementsAre(new_cookie_key, old_cookie_key));
  const cookie_service app{signed_cookie{"a", signing_keys{}}};
  EXPECT_EQ(app.send_request(make_post("/set", "x")).status, 500);
  EXPECT_THAT(app.send_cookies("/get", "a=x"), ::testing::StartsWith("500"));
}

TEST(SignedCookie, KeepsGeneratedKeyInAPrivateFile) {
  const temporary_directory directory;
  const std::string key_path = directory / "state/signing-key";
  ::setenv("STATE_DIRECTORY", (directory / "state").c_str(), 1);  // NOLINT(concurrency-mt-unsafe): no thread runs.
  const std::string key = load_or_create_key("test").get_keys().front();
  EXPECT_EQ(key.size(), 64);
  EXPECT_EQ(load_or_create_key("test").get_keys().front(), key);
  using std::filesystem::perms;
  EXPECT_EQ(std::filesystem::status(key_path).permissions(), perms::owner_read | perms::owner_write);
  std::ofstream{key_path} << "short";
  EXPECT_THROW(load_or_create_key("test"), std::runtime_error);
  std::ofstream{key_path} << key;
  std::filesystem::permissions(key_path, perms::all);
  EXPECT_THROW(load_or_create_key("test"), std::runtime_error);
  EXPECT_THROW(load_or_create_key("../test"), std::invalid_argument);
  ::unsetenv("STATE_DIRECTORY");  // NOLINT(concurrency-mt-unsafe): no thread runs.
}

TEST(Cookie, RunsTheSampleOfTheManual) {
  test_service app;

  const lc::cookie theme{"theme", {.max_age = 24h}};
  app.get("/theme", [theme](lc::request& request) { return lc::text(theme.get(request).value_or("light")); });
  app.post("/theme", [theme](lc::request& request) { return theme.set(request, lc::redirect("/"), "dark"); });
  app.del("/theme", [theme](lc::request& request) { return theme.remove(request, lc::response{204}); });

  app.start();
  EXPECT_EQ(app.send_request(make_get("/theme")).body, "light");
  EXPECT_THAT(app.send_request(make_post("/theme", "")).get_header("set-cookie"), HasSubstr("theme=dark;"));
}

}  // namespace
}  // namespace lastcall::testing
