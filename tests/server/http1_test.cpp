#include <cstddef>
#include <string>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

class Http1 : public ::testing::Test {
 protected:
  Http1() {
    app.add_basic_routes();
    app.add_gated_route("/gated", handler_gate);
    app.get("/no-content", [](request&) { return text("discarded", 204); });
    app.get("/close", [](request&) { return text("closing").set_header("Connection", "close"); });
    app.get("/echo-header", [](request& incoming) { return text("").set_header("X-Echo", incoming.query("value")); });
    app.post("/trailers", [](request& incoming) {
      return text(std::string{incoming.header("Sum").value_or("none")} + ' ' +
                  std::string{incoming.trailers().front().value});
    });
    app.start();
  }

  gate handler_gate;
  test_service app;
};

TEST_F(Http1, KeepsConnectionAlive) {
  client connection = app.connect();
  const http_response first = connection.send_request(make_get("/hello"));
  EXPECT_EQ(first.status, 200);
  EXPECT_EQ(first.body, "hello");
  EXPECT_EQ(first.get_header("content-type"), "text/plain; charset=utf-8");
  EXPECT_THAT(first.get_header("date"),
              ::testing::MatchesRegex("[A-Za-z]{3}, [0-9]{2} [A-Za-z]{3} [0-9]{4} [0-9:]{8} GMT"));
  EXPECT_FALSE(first.has_connection_close());
  EXPECT_EQ(connection.send_request(make_post("/echo", "second")).body, "second");
}

TEST_F(Http1, RespondsToPipelinedRequestsInOrder) {
  client connection = app.connect();
  connection.send(make_post("/echo", "1") + make_get("/gated") + make_post("/echo", "3"));
  EXPECT_EQ(connection.read_response().body, "1");
  handler_gate.wait_for_arrivals();
  connection.send(make_post("/echo", "4"));
  handler_gate.open();
  for (const char* expected : {"passed", "3", "4"}) EXPECT_EQ(connection.read_response().body, expected);
}

TEST_F(Http1, EchoesBodiesAroundBufferSizeBoundaries) {
  client connection = app.connect();
  // The period is prime, so a misplaced buffer changes the body.
  std::string period;
  while (period.size() < 251) period += static_cast<char>(period.size());
  const std::string pattern = repeat_string(period, 20'000);
  for (const std::size_t size : {0, 1, 16384, 16385, 65535, 65536, 65537, 5'000'000}) {
    const std::string body = pattern.substr(0, size);
    EXPECT_TRUE(connection.send_request(make_post("/echo", body)).body == body) << size;
  }
}

TEST_F(Http1, DecodesChunkedBodyAndSeparatesTrailersFromHeaders) {
  client connection = app.connect();
  const std::string suffix =
      " HTTP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n2;a=b\r\nab\r\n1\r\nc\r\n0\r\nSum: 7\r\n\r\n";
  EXPECT_EQ(connection.send_request("POST /echo" + suffix).body, "abc");
  EXPECT_EQ(connection.send_request("POST /trailers" + suffix).body, "none 7");
}

TEST_F(Http1, Sends100ContinueWhenExpected) {
  client connection = app.connect();
  connection.send("POST /echo HTTP/1.1\r\nHost: t\r\nContent-Length: 2\r\nExpect: 100-continue\r\n\r\n");
  EXPECT_EQ(connection.read_head().status, 100);
  EXPECT_EQ(connection.send_request("ok").body, "ok");
}

TEST_F(Http1, SendsContentLengthWithoutBodyForHead) {
  client connection = app.connect();
  connection.send("HEAD /hello HTTP/1.1\r\nHost: t\r\n\r\nHEAD /none HTTP/1.1\r\nHost: t\r\n\r\n");
  EXPECT_EQ(connection.read_head().get_header("content-length"), "5");
  EXPECT_EQ(connection.read_head().status, 404);
  EXPECT_EQ(connection.send_request(make_get("/hello")).body, "hello");
}

TEST_F(Http1, OmitsContentLengthAndBodyFor204) {
  client connection = app.connect();
  EXPECT_FALSE(connection.send_request(make_get("/no-content")).headers.contains("content-length"));
  EXPECT_EQ(connection.send_request(make_get("/hello")).body, "hello");
}

TEST_F(Http1, ClosesHttp10ConnectionUnlessKeepAliveIsRequested) {
  client connection = app.connect();
  EXPECT_EQ(connection.send_request("GET /hello HTTP/1.0\r\nConnection: keep-alive\r\n\r\n").get_header("connection"),
            "keep-alive");
  EXPECT_TRUE(connection.send_request("GET /hello HTTP/1.0\r\n\r\n").has_connection_close());
  EXPECT_TRUE(connection.read_clean_eof());
}

TEST_F(Http1, IgnoresRequestsAfterConnectionCloseFromEitherSide) {
  for (const std::string& closing_request : {make_get("/hello", "Connection: close\r\n"), make_get("/close")}) {
    client connection = app.connect();
    EXPECT_TRUE(connection.send_request(closing_request + make_get("/gated")).has_connection_close());
    EXPECT_TRUE(connection.read_clean_eof());
  }
  EXPECT_EQ(app.stop().in_total.finished, 2);
}

TEST_F(Http1, RespondsAfterClientHalfCloses) {
  client connection = app.connect();
  connection.send(make_get("/gated") + make_get("/hello"));
  connection.half_close();
  handler_gate.wait_for_arrivals();
  app.synchronize();
  handler_gate.open();
  EXPECT_EQ(connection.read_response().body, "passed");
  EXPECT_EQ(connection.read_response().body, "hello");
  EXPECT_TRUE(connection.read_clean_eof());
}

TEST_F(Http1, SkipsOnlyOneEmptyLineBeforeRequest) {
  client connection = app.connect();
  EXPECT_EQ(connection.send_request(make_post("/echo", "a") + "\r").body, "a");
  EXPECT_EQ(connection.send_request("\n" + make_get("/hello")).body, "hello");
  EXPECT_EQ(connection.send_request("\r\n\r\n" + make_get("/hello")).status, 400);
}

TEST_F(Http1, RejectsAmbiguousFramingWithoutRunningHandler) {
  const std::string prefix = "POST /gated HTTP/1.1\r\nHost: t\r\n";
  for (const std::string& malformed_request : {
           prefix + "Content-Length: 1\r\nTransfer-Encoding: chunked\r\n\r\n0\r\n\r\n",
           prefix + "Transfer-Encoding: gzip\r\n\r\n",
           prefix + "Content-Length: -1\r\n\r\n",
           prefix + "X: a\r\n b\r\n\r\n",
           prefix + "Host: again\r\n\r\n",
           prefix + "Transfer-Encoding: chunked\r\n\r\n1;a=\"\n\"\r\nx\r\n0\r\n\r\n",
           std::string{"GET /gated HTTP/1.1\nHost: t\n\n"},
           std::string{"\x16\x03\x01"},
       }) {
    SCOPED_TRACE(malformed_request);
    client connection = app.connect();
    const http_response received = connection.send_request(malformed_request + make_get("/gated"));
    EXPECT_EQ(received.status, 400);
    EXPECT_TRUE(received.has_connection_close());
    EXPECT_TRUE(connection.read_clean_eof());
  }
  EXPECT_EQ(app.stop().exit_code(), 0);  // A handler that had started would wait at the gate, and would be cut.
}

TEST_F(Http1, RejectsTruncatedRequestBody) {
  client connection = app.connect();
  connection.send(incomplete_post);
  connection.half_close();
  EXPECT_EQ(connection.read_response().status, 400);
}

TEST_F(Http1, PreventsResponseSplittingThroughHeaderValue) {
  const http_response received = app.send_request(make_get("/echo-header?value=a%0d%0aSet-Cookie:%20injected"));
  EXPECT_EQ(received.status, 500);
  EXPECT_FALSE(received.headers.contains("set-cookie"));
  EXPECT_THAT(app.get_log().wait_for_line("request failed"), Not(HasSubstr("injected")));
}

}  // namespace
}  // namespace lastcall::testing
