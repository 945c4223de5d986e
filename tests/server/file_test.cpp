#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <array>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <filesystem>
#include <fstream>
#include <memory>
#include <string>
#include <string_view>
#include <thread>
#include <tuple>
#include <utility>
#include <vector>

#include "io/sigpipe_guard.hpp"
#include "os/descriptor.hpp"
#include "os/file_status.hpp"
#include "support/certificates.hpp"
#include "support/http2_client.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// Serves a temporary directory under "/".
class StaticFiles : public ::testing::Test {
 protected:
  using file_time = std::chrono::sys_time<std::chrono::nanoseconds>;
  static constexpr file_time fixed_time{1'700'000'000s};
  static constexpr std::size_t large_size = 9UZ << 20U;

  StaticFiles() {
    app.get("/{name...}", [this](request& incoming) { return file(incoming, directory / "", incoming.param("name")); });
    app.get("/public-file",
            [this](request& incoming) { return file(incoming, directory / "public", incoming.query("name")); });
    app.route("*", "/single-file", [this](request& incoming) { return file(incoming, directory / "single"); });
    app.start();
  }

  /// Overwrites `name` with `size` bytes, of which only the middle one depends on `version`.
  void write_file(const std::string& name, char version, std::size_t size = 3, file_time modified_at = fixed_time) {
    const std::filesystem::path path = directory / name;
    std::filesystem::create_directories(path.parent_path());
    std::ofstream{path}.seekp(static_cast<std::streamoff>(size / 2)) << version;
    std::filesystem::resize_file(path, size);
    std::filesystem::last_write_time(path, std::chrono::file_clock::from_sys(modified_at));
  }

  http_response request_head(const std::string& name, const std::string& extra_headers = "") {
    client connection = app.connect();
    connection.send(make_get("/" + name, extra_headers));
    return connection.read_head();
  }

  /// Returns the status of a range request for `name` with the conditional header `header_name`.
  int get_range_status(const std::string& name, const std::string& header_name, const std::string& value) {
    return request_head(name, header_name + ": " + value + "\r\nRange: bytes=1-1\r\n").status;
  }

  temporary_directory directory;
  test_service app;
};

TEST_F(StaticFiles, ServesRangesAndHonoursValidators) {
  const std::string contents = "0123456789" + std::string(1'000'000, 'x');
  std::ofstream{directory / "a.txt"} << contents;
  client connection = app.connect();
  const http_response complete = connection.send_request(make_get("/a.txt"));
  EXPECT_TRUE(complete.body == contents);
  EXPECT_EQ(complete.get_header("content-type"), "text/plain; charset=utf-8");
  const auto expect_response = [&](const std::string& headers, int status, std::size_t body_size) {
    const http_response received = connection.send_request(make_get("/a.txt", headers + "\r\n"));
    EXPECT_EQ(received.status, status) << headers;
    EXPECT_EQ(received.body.size(), body_size) << headers;
  };
  expect_response("Range: bytes=2-4", 206, 3);
  expect_response("Range: bytes=-5", 206, 5);
  expect_response("Range: bytes=1000000-9999999", 206, 10);
  expect_response("Range: bytes=0-1,4-5", 200, contents.size());
  expect_response("Range: bytes=2-4\r\nIf-Range: \"other\"", 200, contents.size());
  expect_response("If-None-Match: " + complete.get_header("etag"), 304, 0);
  expect_response("If-Modified-Since: " + complete.get_header("last-modified"), 304, 0);

  const http_response partial = connection.send_request(make_get("/a.txt", "Range: bytes=2-4\r\n"));
  EXPECT_EQ(partial.body, "234");
  EXPECT_EQ(partial.get_header("content-range"), "bytes 2-4/1000010");
  EXPECT_EQ(connection.send_request(make_get("/a.txt", "Range: bytes=1000010-\r\n")).status, 416);
}

TEST_F(StaticFiles, Responds404ToHiddenFilesAndPathsOutsideRootDirectory) {
  for (const char* name : {"public/a.txt", "public/.env", "secret"}) write_file(name, '1');
  EXPECT_EQ(app.send_request(make_get("/public-file?name=a.txt")).status, 200);
  for (const std::string& name :
       std::vector<std::string>{"none", "", ".env", "../secret", "x/../../secret", directory / "secret", "a.txt%00"}) {
    EXPECT_EQ(app.send_request(make_get("/public-file?name=" + name)).status, 404) << name;
  }
}

TEST_F(StaticFiles, EvaluatesPreconditionsInRfcOrder) {
  write_file("single", '1', 4, file_time{784'111'777s});  // This is Sun, 06 Nov 1994 08:49:37 GMT.
  const std::string etag = app.send_request(make_get("/single-file")).get_header("etag");
  const std::string earlier_date = "If-Unmodified-Since: Sun, 06 Nov 1994 08:49:36 GMT";
  for (const auto& [headers, expected] : std::vector<std::pair<std::string, int>>{
           {"If-Match: *", 206},
           {"If-Match: \"a\"\r\nIf-Match: \"b\", " + etag, 206},
           {"If-Match: \"other\"", 412},
           {"If-Match: W/" + etag, 412},
           {earlier_date, 412},
           {"If-Unmodified-Since: Sunday, 06-Nov-94 08:49:36 GMT", 412},
           {"If-Unmodified-Since: Sun Nov  6 08:49:36 1994", 412},
           {"If-Unmodified-Since: Sun, 06 Nov 1994 08:49:37 GMT", 200},
           {"If-Unmodified-Since: Mon, 07 Nov 1994 00:00:00 GMT", 206},
           {"If-Unmodified-Since: yesterday", 206},
           {earlier_date + ", and more", 206},
           {earlier_date + "\r\nIf-Match: " + etag, 206},
           {earlier_date + "\r\nIf-None-Match: " + etag, 412},
           {"If-None-Match: \"a\"\r\nIf-None-Match: W/" + etag, 304},
       }) {
    EXPECT_EQ(app.send_request(make_get("/single-file", headers + "\r\nRange: bytes=2-\r\n")).status, expected)
        << headers;
  }
  EXPECT_EQ(app.send_request(make_post("/single-file", "", "If-Match: \"previous\"\r\n")).status, 200);
}

TEST_F(StaticFiles, ClampsFutureLastModifiedToDate) {
  write_file("single", '1', 4, std::chrono::sys_days{std::chrono::year{2200} / 1 / 1});
  wait_until([&] {  // The server reads the clock once for each header, so the two can differ by a second.
    const http_response received = app.send_request(make_get("/single-file"));
    return received.get_header("last-modified") == received.get_header("date");
  });
}

TEST_F(StaticFiles, MatchesNoValidatorAfterRewriteWithSameSizeAndModificationTime) {
  for (const std::size_t size : {3UZ, large_size}) {
    write_file("a", '1', size);
    std::this_thread::sleep_for(30ms);  // The server does not cache the ETag of a file that has only just changed.
    const http_response original = request_head("a");
    const std::string etag = original.get_header("etag");
    const std::string date = original.get_header("last-modified");
    EXPECT_EQ(get_range_status("a", "If-None-Match", etag), 304);
    EXPECT_EQ(get_range_status("a", "If-Range", etag), 206);

    write_file("a", '2', size);
    EXPECT_EQ(request_head("a", "If-None-Match: " + etag + "\r\n").status, 200);
    EXPECT_EQ(request_head("a", "If-Modified-Since: " + date + "\r\n").status, 200);
    EXPECT_EQ(get_range_status("a", "If-Range", etag), 200);
    EXPECT_EQ(get_range_status("a", "If-Range", date), 200);
    EXPECT_EQ(get_range_status("a", "If-Unmodified-Since", date), 200);
    EXPECT_EQ(get_range_status("a", "If-Match", etag), 412);
  }
}

TEST_F(StaticFiles, AcceptsDateValidatorsWhenWriteSetModificationTime) {
  std::ofstream{directory / "a"} << "text";
  const std::string date = request_head("a").get_header("last-modified");
  EXPECT_EQ(get_range_status("a", "If-Modified-Since", date), 304);
  EXPECT_EQ(get_range_status("a", "If-Range", date), 206);
  EXPECT_EQ(get_range_status("a", "If-Unmodified-Since", date), 206);
}

TEST_F(StaticFiles, GeneratesSameEtagForCopiesOfFile) {
  write_file("a", '1');
  write_file("b", '1', 3, fixed_time + 1h);
  EXPECT_EQ(get_range_status("b", "If-Range", request_head("a").get_header("etag")), 206);
  for (const char* name : {"a", "b"}) write_file(name, '1', large_size, fixed_time + 250ms);
  EXPECT_EQ(get_range_status("b", "If-Range", request_head("a").get_header("etag")), 206);
}

TEST_F(StaticFiles, ServesNoDotSegmentExceptWellKnown) {
  for (const char* name : {".well-known/security.txt", "site/.well-known/acme-challenge/token"}) {
    write_file(name, '1');
    EXPECT_EQ(request_head(name).status, 200) << name;
  }
  for (const char* name : {".well-known/.env", ".well-known.bak/a", ".git/.well-known/a"}) {
    write_file(name, '1');
    EXPECT_EQ(request_head(name).status, 404) << name;
  }
}

TEST_F(StaticFiles, DerivesMediaTypeFromExtensionIgnoringCase) {
  for (const auto& [name, expected] : std::vector<std::pair<std::string, std::string>>{
           {"INDEX.HTM", "text/html; charset=utf-8"},
           {"app.js.map", "application/json"},
           {"site.webmanifest", "application/manifest+json"},
           {"font.woff", "font/woff"},
           {"captions.vtt", "text/vtt; charset=utf-8"},
           {".well-known/apple-app-site-association", "application/json"},
           {"a.html/html", "application/octet-stream"},
       }) {
    write_file(name, '1');
    EXPECT_EQ(request_head(name).get_header("content-type"), expected) << name;
  }
}

/// Serves the files of a temporary directory, which a test can load into the cache of the one event loop.
class FileCache : public ::testing::Test {
 protected:
  static constexpr std::size_t snapshot_size = 1'000'000;

  /// Appends "!" to the body.
  struct suffix_filter : body_filter {
    void process_chunk(std::string_view input, bool is_last, std::string& output) override {
      output.append(input).append(is_last ? "!" : "");
    }
  };

  void start_service(settings overrides = {}) {
    app = std::make_unique<test_service>(std::move(overrides));
    app->get("/{name...}", [this](request& incoming) {
      response result = file(incoming, directory / "", incoming.param("name"));
      if (incoming.header("Filter")) result.add_body_filter([](auto) { return std::make_unique<suffix_filter>(); });
      if (incoming.header("Close")) result.set_header("Connection", "close");
      return result.set_header("Streamed", result.is_streamed() ? "yes" : "no");
    });
    app->start();
  }

  /// Writes `size` bytes over `name` in place, and returns them.
  std::string write_file(const std::string& name, std::size_t size, char first_byte = 'a') {
    std::string content(size, first_byte);
    for (std::size_t index = 1; index < size; index += 97) content[index] = static_cast<char>(index % 251);
    std::filesystem::create_directories(std::filesystem::path{directory / name}.parent_path());
    const os::descriptor output{::open((directory / name).c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
    EXPECT_EQ(::write(output.get(), content.data(), size), size);
    return content;
  }

  /// Waits until the timestamps of `name` are old enough, and requests it as often as the cache requires.
  void load_into_cache(const std::string& name) {
    struct stat status{};
    ASSERT_EQ(::stat((directory / name).c_str(), &status), 0);
    wait_until([&] { return !os::is_within_timestamp_resolution(status.st_ctim); });
    for (int count = 0; count < 2; ++count) ASSERT_EQ(send_get(name).status, 200);
  }

  [[nodiscard]] http_response send_get(const std::string& name, const std::string& extra_headers = "") const {
    return app->send_request(make_get("/" + name, extra_headers));
  }

  temporary_directory directory;
  std::unique_ptr<test_service> app;
};

TEST_F(FileCache, ServesRangesHeadFiltersAndHttp2FromCachedFile) {
  start_service();
  for (const std::size_t size : {4000UZ, 30'000UZ, snapshot_size}) {
    SCOPED_TRACE(size);
    const std::string content = write_file("a", size);
    load_into_cache("a");
    client connection = app->connect();
    connection.send(make_get("/a", "Range: bytes=98-299\r\n") + "HEAD" + make_get("/a").substr(3) +
                    make_get("/a", "Filter: 1\r\n") + make_get("/a", "Close: 1\r\n"));
    EXPECT_EQ(connection.read_response().body, content.substr(98, 202));
    EXPECT_EQ(connection.read_head().get_header("content-length"), std::to_string(size));
    EXPECT_TRUE(connection.read_response().body == content + "!");
    const http_response last = connection.read_response();
    EXPECT_TRUE(last.body == content);
    EXPECT_EQ(last.get_header("streamed"), "yes");
    EXPECT_TRUE(connection.read_clean_eof());
    EXPECT_EQ(send_get("a", "If-None-Match: " + last.get_header("etag") + "\r\n").status, 304);

    http2_client multiplexed{app->connect(), snapshot_size};
    multiplexed.send(make_headers_frame(1, "GET", "/a"));
    EXPECT_TRUE(multiplexed.wait_for_response(1).body == content);
  }
}

TEST_F(FileCache, EncryptsRepeatedlyRequestedFile) {
  start_service({.tls = make_certificate(directory, "files")});
  const std::string content = write_file("a", 100'000);
  load_into_cache("a");
  EXPECT_TRUE(send_get("a").body == content);
}

TEST_F(FileCache, SeesRewrittenReplacedAndRemovedFilesImmediately) {
  start_service();
  std::filesystem::create_symlink("first", directory / "current");
  for (const std::size_t size : {100UZ, 20'000UZ}) {
    SCOPED_TRACE(size);
    write_file("first/a", size);
    const std::string replacement = write_file("second/a", size, 'z');
    load_into_cache("current/a");
    const auto modified_at = std::filesystem::last_write_time(directory / "first/a");
    for (const char first_byte : std::string_view{"bcdefg"}) {
      const std::string content = write_file("first/a", size, first_byte);
      std::filesystem::last_write_time(directory / "first/a", modified_at);
      EXPECT_TRUE(send_get("current/a").body == content);
    }
    load_into_cache("current/a");
    std::filesystem::remove_all(directory / "previous");
    std::filesystem::rename(directory / "first", directory / "previous");
    EXPECT_EQ(send_get("current/a").status, 404);
    std::filesystem::rename(directory / "second", directory / "first");
    EXPECT_TRUE(send_get("current/a").body == replacement);
  }
}

TEST_F(FileCache, SeesWritesThroughSharedMapping) {
  start_service();
  write_file("a", 1);
  const os::descriptor source{::open((directory / "a").c_str(), O_RDWR | O_CLOEXEC)};
  auto* const mapping = static_cast<char*>(::mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED, source.get(), 0));
  *mapping = 'b';
  load_into_cache("a");
  *mapping = 'c';
  EXPECT_EQ(send_get("a").body, "c");
  ::munmap(mapping, 1);
}

TEST_F(FileCache, SendsOriginalContentOrAbortsWhenFileIsOverwrittenDuringResponse) {
  start_service();
  const std::string content = write_file("cached", snapshot_size);
  load_into_cache("cached");
  client connection = app->connect(65536);
  connection.send(make_get("/cached"));
  connection.read_head();
  write_file("cached", snapshot_size, 'b');
  EXPECT_TRUE(connection.read_bytes(snapshot_size) == content);

  constexpr std::size_t uncached_size = 24UZ << 20U;  // It exceeds the socket buffers.
  write_file("uncached", 1);
  std::filesystem::resize_file(directory / "uncached", uncached_size);
  std::filesystem::last_write_time(directory / "uncached", std::chrono::file_clock::now() - 1h);
  connection.send(make_get("/uncached"));
  connection.read_head();
  write_file("uncached", 1, 'b');
  connection.read_until_closed();
  EXPECT_LT(connection.get_buffered_input().size(), uncached_size);
}

TEST_F(FileCache, CountsUndeliveredSnapshotAsCut) {
  start_service(with_immediate_cut());
  write_file("a", 4UZ << 20U);  // It exceeds the socket buffers, so the cut does not wait for its delivery.
  load_into_cache("a");
  client non_reading = app->connect(4096);
  non_reading.send(make_get("/a"));
  non_reading.read_head();
  const report stop_report = app->stop();
  ASSERT_THAT(stop_report.cut, Not(IsEmpty()));
  EXPECT_THAT(stop_report.cut.front().name, HasSubstr("GET /{name...}"));
  EXPECT_EQ(non_reading.read_until_closed(), close_kind::reset);
}

TEST(SigpipeGuard, DiscardsSignalAndRestoresMask) {
  std::array<int, 2> sockets{};
  ASSERT_EQ(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()), 0);
  const os::descriptor output{sockets[0]};
  ::shutdown(output.get(), SHUT_WR);
  ::close(sockets[1]);
  const auto previous_handler = std::signal(SIGPIPE, SIG_DFL);
  EXPECT_EQ(write_without_sigpipe(1, [&] { return ::write(output.get(), "x", 1); }), -1);
  EXPECT_EQ(errno, EPIPE);
  std::ignore = std::signal(SIGPIPE, previous_handler);
  sigset_t mask{};
  ::pthread_sigmask(SIG_BLOCK, nullptr, &mask);
  EXPECT_EQ(::sigismember(&mask, SIGPIPE), 0);
}

}  // namespace
}  // namespace lastcall::testing
