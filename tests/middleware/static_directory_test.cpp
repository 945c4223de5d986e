#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>

#include <lastcall/middleware/static_directory.hpp>

#include "os/file_status.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

namespace lc = lastcall;

/// The content of each file is its name.
class StaticDirectory : public ::testing::Test {
 protected:
  static constexpr const char* navigation_line = "Accept: text/html,application/xhtml+xml,*/*;q=0.8\r\n";

  StaticDirectory() {
    for (const char* name :
         {"index.html", "docs/index.html", "assets/app.js", "app.js", "app.js.br", "app.js.zst", "app.js.gz", ".env",
          ".git/config", ".well-known/a.txt", "admin/secret.txt", "\\host/index.html", "../public-other/outside.txt"}) {
      const std::filesystem::path path = dist / name;
      std::filesystem::create_directories(path.parent_path());
      std::ofstream{path} << name;
    }

    app.mount("/", lc::static_directory{dist, {.fallback = "index.html", .immutable = {"assets"}}});

    app.mount("/plain/",
              static_directory{
                  dist, {.cache_control = "max-age=60", .precompressed = false, .allow_external_symlinks = true}});
    app.group("/v1").get("/notes", [](request&) { return text("notes"); });
    app.post("/login", [](request&) { return text("login"); });
    routes admin = app.group("/admin");
    admin.use([](request&) { throw http_error{401, "no token"}; });
    admin.mount("/", static_directory{dist / "admin"});
    app.start();
  }

  [[nodiscard]] http_response send_get(const std::string& target, const std::string& extra_headers = "") const {
    return app.send_request(make_get(target, extra_headers));
  }

  temporary_directory directory;
  std::filesystem::path dist = directory / "public";
  test_service app;
};

TEST_F(StaticDirectory, ServesIndexAndRedirectsToTrailingSlash) {
  EXPECT_EQ(send_get("/").body, "index.html");
  EXPECT_EQ(send_get("/docs/").body, "docs/index.html");
  EXPECT_EQ(send_get("/plain/").body, "index.html");
  for (const auto& [target, location] :
       {std::pair{"/docs?a=1", "/docs/?a=1"}, {"/plain", "/plain/"}, {"/\\host", "/%5Chost/"}}) {
    const http_response received = send_get(target);
    EXPECT_EQ(received.status, 301) << target;
    EXPECT_EQ(received.get_header("location"), location);
  }
  for (const char* target : {"/assets", "/assets/", "/app.js/", "//docs"}) {
    EXPECT_EQ(send_get(target).status, 404) << target;
  }
}

TEST_F(StaticDirectory, FallsBackForNavigationsAndLeavesApiErrorsAlone) {
  for (const char* target : {"/users/7", "/users/ada.lovelace", "/login", "/apiary"}) {
    const http_response received = send_get(target, navigation_line);
    EXPECT_EQ(received.body, "index.html") << target;
    EXPECT_EQ(received.get_header("vary"), "Accept");
    EXPECT_EQ(received.get_header("cache-control"), "no-cache");
  }
  for (const char* target : {"/api", "/api/missing", "/v1/missing", "/missing.js", "/assets/missing", "/plain/x"}) {
    EXPECT_EQ(send_get(target, navigation_line).body, R"({"error":"not found"})") << target;
  }
  for (const char* accept : {"*/*", "application/json", "text/html;q=0"}) {
    EXPECT_EQ(send_get("/users/7", std::string{"Accept: "} + accept + "\r\n").status, 404) << accept;
  }
  EXPECT_EQ(send_get("/login").status, 405);
  EXPECT_EQ(app.send_request(make_post("/users/7", "", navigation_line)).status, 404);
  EXPECT_EQ(send_get("/v1/notes", navigation_line).body, "notes");
}

TEST_F(StaticDirectory, HidesDotfilesSpecialFilesAndPathsOfOtherGroups) {
  ASSERT_EQ(::mkfifo((dist / "fifo.txt").c_str(), 0600), 0);
  for (const char* target : {"/.env", "/%2eenv", "/.git/config", "/admin%2Fsecret.txt", "//admin/secret.txt",
                             "/%2Fdocs/index.html", "/fifo.txt"}) {
    EXPECT_EQ(send_get(target, navigation_line).status, 404) << target;
  }
  EXPECT_EQ(send_get("/" + std::string(300, 'x')).status, 404);
  EXPECT_EQ(send_get("/%2e%2e/public-other/outside.txt").status, 400);
  EXPECT_EQ(send_get("/%61dmin/secret.txt").status, 401);
  EXPECT_EQ(send_get("/.well-known/a.txt").status, 200);
}

TEST_F(StaticDirectory, FollowsSymlinksOnlyWithinTheDirectoryByDefault) {
  std::filesystem::create_symlink("assets/app.js", dist / "inside.css");
  std::filesystem::create_symlink("../public-other", dist / "other");
  std::filesystem::create_symlink("../public-other/outside.txt", dist / "index.html.gz");
  std::filesystem::create_symlink("loop", dist / "loop");
  EXPECT_EQ(send_get("/inside.css").get_header("content-type"), "text/css; charset=utf-8");
  EXPECT_EQ(send_get("/other/outside.txt").status, 404);
  EXPECT_EQ(send_get("/loop").status, 404);
  EXPECT_EQ(send_get("/", "Accept-Encoding: gzip\r\n").body, "index.html");
  EXPECT_EQ(send_get("/plain/other/outside.txt").status, 200);
}

TEST_F(StaticDirectory, SeesNewFilesVariantsAndSymlinksAfterCachingLookups) {
  const auto cache_lookups = [&](const std::string& name, const std::string& target) {
    struct stat status{};
    ASSERT_EQ(::stat((dist / name).c_str(), &status), 0);
    wait_until([&] { return !os::is_within_timestamp_resolution(status.st_ctim); });
    std::ignore = send_get(target);
  };
  cache_lookups("docs", "/docs/outside.txt");
  std::ofstream{dist / "docs/outside.txt"} << "new";
  EXPECT_EQ(send_get("/docs/outside.txt").body, "new");
  cache_lookups("docs", "/docs/outside.txt");
  std::ofstream{dist / "docs/outside.txt.gz"} << "variant";
  EXPECT_EQ(send_get("/docs/outside.txt", "Accept-Encoding: gzip\r\n").body, "variant");
  cache_lookups("docs", "/docs/outside.txt");
  std::filesystem::remove_all(dist / "docs");
  std::filesystem::create_symlink("../public-other", dist / "docs");
  EXPECT_EQ(send_get("/docs/outside.txt").status, 404);
}

TEST_F(StaticDirectory, SetsCacheControlByPath) {
  EXPECT_EQ(send_get("/app.js").get_header("cache-control"), "no-cache");
  EXPECT_EQ(send_get("/assets/app.js").get_header("cache-control"), "max-age=31536000, immutable");
  EXPECT_EQ(send_get("/plain/app.js").get_header("cache-control"), "max-age=60");
  EXPECT_EQ(send_get("/plain/").get_header("cache-control"), "no-cache");
  EXPECT_EQ(send_get("/assets/app.js", "Range: bytes=99-\r\n").get_header("cache-control"), "");
}

TEST_F(StaticDirectory, NegotiatesPrecompressedFilesWithOneValidatorEach) {
  std::set<std::string> entity_tags;
  for (const auto& [accepted, coding, name] : {std::tuple{"gzip, zstd, br", "br", "app.js.br"},
                                               {"br;q=0, zstd", "zstd", "app.js.zst"},
                                               {"gzip, br;q=0.5", "gzip", "app.js.gz"},
                                               {"identity", "", "app.js"}}) {
    const std::string encoding_line = std::string{"Accept-Encoding: "} + accepted + "\r\n";
    const http_response received = send_get("/app.js", encoding_line);
    EXPECT_EQ(received.body, name);
    EXPECT_EQ(received.get_header("content-encoding"), coding);
    EXPECT_EQ(received.get_header("content-type"), "text/javascript; charset=utf-8");
    EXPECT_EQ(received.get_header("vary"), "Accept-Encoding");
    EXPECT_TRUE(entity_tags.insert(received.get_header("etag")).second);
    const http_response revalidated =
        send_get("/app.js", encoding_line + "If-None-Match: " + received.get_header("etag") + "\r\n");
    EXPECT_EQ(revalidated.status, 304);
    EXPECT_EQ(revalidated.get_header("vary"), "Accept-Encoding");
    EXPECT_EQ(revalidated.get_header("cache-control"), "no-cache");
  }
  EXPECT_EQ(send_get("/app.js", "Accept-Encoding: br\r\nRange: bytes=99-\r\n").get_header("content-encoding"), "");
  EXPECT_EQ(send_get("/plain/app.js", "Accept-Encoding: br\r\n").body, "app.js");
  std::filesystem::last_write_time(dist / "app.js.br", std::filesystem::last_write_time(dist / "app.js") - 1h);
  EXPECT_EQ(send_get("/app.js", "Accept-Encoding: br, gzip\r\n").body, "app.js.gz");
}

TEST_F(StaticDirectory, FailsToStartWithMissingDirectoryOrFallback) {
  for (const auto& [handler, cause] : {std::pair{static_directory{dist / "missing"}, "no such directory"},
                                       {static_directory{""}, "no such directory"},
                                       {static_directory{dist, {.fallback = "missing.html"}}, "fallback"},
                                       {static_directory{dist, {.index = "../a"}}, "index"}}) {
    test_service other;
    other.mount("/", handler);
    EXPECT_THAT([&] { other.start(); }, ::testing::ThrowsMessage<std::invalid_argument>(HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace lastcall::testing
