// What a call sends, and how it reads responses and follows redirects.

#include <zlib.h>

#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "call_fixture.hpp"

namespace lastcall::testing {
namespace {

constexpr std::string_view close_header_line = "Connection: close\r\n";

std::string compress_as_gzip(std::string content) {
  z_stream deflater{};
  deflateInit2(&deflater, 1, Z_DEFLATED, MAX_WBITS + 16, 8, Z_DEFAULT_STRATEGY);
  std::string output(::deflateBound(&deflater, content.size()), '\0');
  deflater.next_in = reinterpret_cast<Bytef*>(content.data());
  deflater.avail_in = static_cast<uInt>(content.size());
  deflater.next_out = reinterpret_cast<Bytef*>(output.data());
  deflater.avail_out = static_cast<uInt>(output.size());
  ::deflate(&deflater, Z_FINISH);
  output.resize(deflater.total_out);
  ::deflateEnd(&deflater);
  return output;
}

std::string make_gzip_response(std::string_view compressed) {
  return make_raw_response(200, compressed, "Connection: close\r\nContent-Encoding: gzip\r\n");
}

std::string make_redirect_response(int status, std::string_view location) {
  return make_raw_response(status, "moved", std::format("{}Location: {}\r\n", close_header_line, location));
}

TEST(Call, CombinesBaseUrlQueryAndHeaders) {
  scripted_server server;
  const calling_service caller{server.get_url() + "/v1/", {.headers = {{"A", "client"}, {"B", "client"}}}};
  auto pending = caller.start_call("PUT", "/x y?a=1", "hello",
                                   {.headers = {{"b", "call"}, {"Content-Length", "1"}}, .query = {{"q", "a&b\r\n"}}});
  EXPECT_EQ(server.serve_request(make_raw_response(201, "made", "Date: today\r\n")),
            std::format("PUT /v1/x%20y?a=1&q=a%26b%0D%0A HTTP/1.1\r\nHost: {}\r\nA: client\r\nb: call\r\n"
                        "Content-Type: text/plain; charset=utf-8\r\nUser-Agent: lastcall\r\n"
                        "Accept-Encoding: gzip\r\nContent-Length: 5\r\n\r\nhello",
                        server.get_address().to_text()));
  const client_response reply = pending.get();
  EXPECT_EQ(reply.status(), 201);
  EXPECT_EQ(reply.body(), "made");
  EXPECT_EQ(reply.header("date"), "today");
  EXPECT_EQ(reply.header("content-length"), "4");
}

TEST(Call, RejectsInjectionBeforeItConnects) {
  const scripted_server server;
  const calling_service caller{server.get_url()};
  const blocking_client& api = caller.api;
  EXPECT_THROW((void)api.get("/", {.headers = {{"A", "b\r\nC: d"}}}), std::invalid_argument);
  EXPECT_THROW((void)api.get("/", {.headers = {{"A: b", "c"}}}), std::invalid_argument);
  EXPECT_THROW((void)api.send("GET /x", "/"), std::invalid_argument);
  EXPECT_THROW((void)api.get(format_url("/users/{}/keys", "..")), std::invalid_argument);
  EXPECT_THROW((void)api.get(make_loopback_url(reserve_port())), std::invalid_argument);
  EXPECT_FALSE(server.has_queued_connection());
}

TEST(Call, ReusesOneConnectionOverUnixSocket) {
  const temporary_directory directory;
  scripted_server server{directory / "socket"};
  const calling_service caller{server.get_url(), {.idle_timeout = 1h}};
  auto pending = caller.start_call("HEAD", "/first");
  const os::blocking_socket peer = server.accept_connection();
  EXPECT_THAT(read_raw_request(peer), HasSubstr("Host: localhost\r\n"));
  peer.send("HTTP/1.1 200 OK\r\nContent-Length: 99999999999\r\n\r\n");
  EXPECT_EQ(pending.get().header("Content-Length"), "99999999999");
  pending = caller.start_call("GET", "/second");
  EXPECT_THAT(read_raw_request(peer), HasSubstr("/second"));
  peer.send("HTTP/1.1 103 Hints\r\n\r\nHTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n0\r\n\r\n");
  EXPECT_EQ(pending.get().body(), "ok");
}

TEST(Call, DecodesConcatenatedGzipMembers) {
  scripted_server server;
  const calling_service caller{server.get_url()};
  const std::string content(1 << 20, 'x');
  auto pending = caller.start_call("GET", "/");
  server.serve_request(make_gzip_response(compress_as_gzip(content) + compress_as_gzip("end")));
  const client_response reply = pending.get();
  EXPECT_TRUE(reply.body() == content + "end");
  EXPECT_FALSE(reply.header("Content-Encoding"));
}

TEST(Call, NamesTheCauseOfAnUnusableResponse) {
  scripted_server server;
  const calling_service caller{server.get_url(), {.max_response_bytes = 1000}};
  const name_value_list cases{
      {"SSH-2.0\r\n", "does not start with an HTTP status line"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nshort", "ended within the body"},
      {"HTTP/1.1 101 X\r\n\r\n", "status 101"},
      {"HTTP/1.1 200 OK\r\nContent-Length: 1001\r\n\r\n", "max_response_bytes=1000"},
      {"HTTP/1.0 200 OK\r\n\r\n" + std::string(1001, 'x'), "max_response_bytes=1000"},
      {make_gzip_response(compress_as_gzip(std::string(1 << 20, 'x'))), "max_response_bytes=1000"},
      {make_gzip_response("not gzip"), "invalid gzip data"},
      {make_gzip_response(compress_as_gzip("content").substr(0, 20)), "gzip data is truncated"},
      {make_redirect_response(302, "file:///x"), "cannot follow a redirect"}};
  for (const auto& [response_bytes, cause] : cases) {
    auto pending = caller.start_call("GET", "/");
    server.serve_request(response_bytes);
    EXPECT_THAT(make_waiter(std::move(pending)), throws_with_text(cause));
  }
}

TEST(Call, ChargesResponseBodiesToTheMemoryBudget) {
  test_service upstream;
  upstream.get("/", [](request&) { return bytes(std::string(40'000, 'x')); });
  upstream.start();
  const calling_service caller{make_loopback_url(upstream.port()), {}, {.limits = {.max_buffered_bytes = 90'000}}};
  std::vector<client_response> retained;
  for (int index = 0; index < 4; ++index) retained.push_back(caller.api.get("/"));
  EXPECT_THAT([&] { (void)caller.api.get("/"); }, throws_with_text("max_buffered_bytes=90000"));
  retained.clear();
  EXPECT_TRUE(caller.api.get("/").ok());
}

TEST(Call, KeepsCredentialsOnlyWithinTheOriginOfARedirect) {
  scripted_server first;
  scripted_server second;
  const calling_service caller{first.get_url(), {.headers = {{"Authorization", "secret"}}}};
  auto pending = caller.start_call("POST", "/a/b", "body", {.headers = {{"X-Api-Key", "secret"}, {"Accept", "x/y"}}});
  first.serve_request(make_redirect_response(307, "../c"));
  EXPECT_THAT(first.serve_request(make_redirect_response(303, second.get_url() + "/d")),
              ::testing::AllOf(HasSubstr("POST /c "), HasSubstr("X-Api-Key: secret"), HasSubstr("\r\n\r\nbody")));
  EXPECT_THAT(
      second.serve_request(make_raw_response(200, "end")),
      ::testing::AllOf(HasSubstr("GET /d "), HasSubstr("x/y"), Not(HasSubstr("secret")), Not(HasSubstr("Content"))));
  const client_response reply = pending.get();
  EXPECT_EQ(reply.body(), "end");
  EXPECT_EQ(reply.redirected_url(), second.get_url() + "/d");
}

TEST(Call, LimitsTheNumberOfRedirects) {
  test_service upstream;
  upstream.get("/", [](request&) { return redirect("/"); });
  upstream.start();
  const calling_service caller{make_loopback_url(upstream.port())};
  EXPECT_THAT([&] { (void)caller.api.get("/"); }, throws_with_text("max_redirects=10"));
  EXPECT_EQ(caller.api.get("/", {.max_redirects = 0}).status(), 303);
}

TEST(Call, StreamsBothBodiesInBlockingCode) {
  test_service upstream;
  upstream.add_basic_routes();
  upstream.start();
  const calling_service caller{make_loopback_url(upstream.port()), {.max_response_bytes = 10}};
  const auto make_source = [] {
    return [remaining_count = 20] mutable -> std::optional<std::string> {
      if (remaining_count-- == 0) return std::nullopt;
      return std::string(100'000, 'x');
    };
  };
  for (const auto length : {std::optional<std::uint64_t>{}, std::optional<std::uint64_t>{2'000'000}}) {
    const auto echo = caller.api.open("POST", "/echo", make_source(), {.content_length = length});
    std::size_t byte_count = 0;
    while (const auto chunk = echo.read()) byte_count += chunk->size();
    EXPECT_EQ(byte_count, 2'000'000);
  }
  EXPECT_THROW((void)caller.api.post("/echo", make_source(), {.content_length = 5}), std::length_error);
}

TEST(Call, StopsSendingWhenTheServerRespondsEarly) {
  scripted_server server;
  const calling_service caller{server.get_url()};
  auto pending = std::async(std::launch::async, [&] {
    return caller.api.post("/", [] { return std::optional{std::string(1 << 16, 'x')}; });
  });
  const os::blocking_socket peer = server.accept_connection();
  read_raw_request(peer);
  peer.send(make_raw_response(413, "too large"));
  EXPECT_EQ(pending.get().status(), 413);
}

}  // namespace
}  // namespace lastcall::testing
