// Streamed response bodies.

#include <stdexcept>
#include <string>

#include "server/helpers.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// The parameter is the path of a route whose producer writes "one", waits at `producer_gate`, and writes "two".
class StreamProducer : public ::testing::TestWithParam<std::string> {
 protected:
  /// Starts `app`, and returns a connection that has received the first chunk.
  client start_stream(test_service& app) {
    app.get("/coroutine", [this](request&) {
      return stream("text/plain", [this](writer out) -> task<> {
        co_await out.write("one");
        co_await producer_gate.wait_until_open();
        co_await out.write("two");
      });
    });
    app.get("/blocking", blocking([this](request& incoming) {
              return stream("text/plain", [this, &incoming](const blocking_writer& out) {
                out.write("one");
                producer_gate.block_until_open(incoming.stop_token());
                out.write("two");
              });
            }));
    app.add_basic_routes();
    app.start();
    client connection = app.connect();
    connection.send(make_get(GetParam()));
    EXPECT_EQ(connection.read_head().get_header("transfer-encoding"), "chunked");
    EXPECT_EQ(connection.read_chunk(), "one");
    return connection;
  }

  /// Resumes the producer, and expects the rest of its body on `connection`.
  void expect_stream_to_finish(client& connection) {
    producer_gate.open();
    EXPECT_EQ(connection.read_chunk(), "two");
    EXPECT_EQ(connection.read_chunk(), "");
  }

  gate producer_gate;
};
INSTANTIATE_TEST_SUITE_P(ProducerKinds, StreamProducer, ::testing::Values("/coroutine", "/blocking"),
                         get_route_test_name);

TEST_P(StreamProducer, FinishesDuringDrain) {
  test_service app{{.drain = drain::reject}};
  client connection = start_stream(app);
  app.request_stop();
  wait_until([&] { return is_connection_refused(app.port()); });
  expect_stream_to_finish(connection);
  connection.close();
  EXPECT_EQ(app.wait().exit_code(), 0);
  EXPECT_EQ(app.wait().in_total, (work_counts{.finished = 1}));
}

TEST_P(StreamProducer, IsAbortedAndCountedAtCut) {
  test_service app{with_immediate_cut()};
  client connection = start_stream(app);
  connection.send(make_get("/hello"));
  EXPECT_THAT(format_work_items(app.stop().cut),
              ElementsAre("GET " + GetParam() + " x1", "requests behind a broken stream x1"));
  EXPECT_THROW((void)connection.read_chunk(), connection_closed_error);
}

TEST_P(StreamProducer, IsCancelledOnDisconnectWithoutFurtherWrite) {
  test_service app;
  start_stream(app).close();
  const report stop_report = app.stop();
  EXPECT_EQ(stop_report.exit_code(), 0);
  EXPECT_EQ(stop_report.in_total.failed, 0);
}

TEST_P(StreamProducer, ContinuesAfterClientHalfCloses) {
  test_service app;
  client connection = start_stream(app);
  connection.half_close();
  app.synchronize();
  expect_stream_to_finish(connection);
}

TEST_P(StreamProducer, SupportsPipelinedHeadAndHttp10Requests) {
  test_service app;
  client connection = start_stream(app);
  connection.send("HEAD " + GetParam() + " HTTP/1.1\r\nHost: t\r\n\r\n" + make_get("/hello") + "GET " + GetParam() +
                  " HTTP/1.0\r\n\r\n");
  expect_stream_to_finish(connection);
  EXPECT_EQ(connection.read_head().status, 200);
  EXPECT_EQ(connection.read_response().body, "hello");
  EXPECT_TRUE(connection.read_head().has_connection_close());
  EXPECT_EQ(connection.read_until_closed(), close_kind::orderly);
  EXPECT_EQ(connection.get_buffered_input(), "onetwo");
}

TEST(Stream, SendsErrorResponseWhenProducerFailsBeforeHead) {
  test_service app;
  app.get("/throw", [](request&) {
    return stream("text/plain", [](writer) -> task<> { co_return throw http_error{409, "conflict"}; });
  });
  app.start();
  EXPECT_EQ(app.send_request(make_get("/throw")).status, 409);
}

TEST(Stream, TruncatesBodyVisiblyWhenProducerFailsAfterHead) {
  gate producer_gate;
  test_service app;
  app.get("/too-short",
          [&](request&) { return stream("text/plain", [&](writer) { return producer_gate.wait_until_open(); }, 5); });
  app.get("/throw", [&](request&) {
    return stream("text/plain", [&](writer) -> task<> {
      co_await producer_gate.wait_until_open();
      throw std::runtime_error{"injected failure"};
    });
  });
  app.start();
  const auto read_successful_head = [&app](const std::string& request_bytes) {
    client connection = app.connect();
    connection.send(request_bytes);
    EXPECT_EQ(connection.read_head().status, 200) << request_bytes;
    return connection;
  };
  client chunked = read_successful_head(make_get("/throw"));
  client with_length = read_successful_head(make_get("/too-short"));
  client close_delimited = read_successful_head("GET /throw HTTP/1.0\r\n\r\n");
  producer_gate.open();
  EXPECT_TRUE(chunked.read_clean_eof());  // The last chunk is missing.
  EXPECT_TRUE(with_length.read_clean_eof());
  EXPECT_EQ(close_delimited.read_until_closed(), close_kind::reset);
  app.get_log().wait_for_line("injected failure", 2);
  app.get_log().wait_for_line("short of its content_length");
}

TEST(Stream, Responds500WhenCopyOfStreamedResponseIsSentAgain) {
  const response original = stream("text/plain", [](writer out) -> task<> { co_await out.write("once"); });
  test_service app;
  app.get("/copy", [&](request&) { return response{original}; });
  app.start();
  EXPECT_EQ(app.send_request(make_get("/copy")).body, "once");
  EXPECT_EQ(app.send_request(make_get("/copy")).status, 500);
}

TEST(Stream, PreventsFieldInjectionThroughLineBreaksInEvent) {
  test_service app;
  app.get("/tokens", [](request&) {
    return event_stream(
        [](const blocking_writer& out) { out.write({.data = "a\r\n\nid: b\r", .id = "7", .type = "token"}); });
  });
  app.start();
  const http_response received = app.send_request(make_get("/tokens"));
  EXPECT_EQ(received.get_header("content-type"), "text/event-stream");
  EXPECT_EQ(received.body, "id: 7\nevent: token\ndata: a\ndata: \ndata: id: b\ndata: \n\n");
  EXPECT_THROW((void)to_text(event{.id = "1\ndata: x"}), std::invalid_argument);
}

}  // namespace
}  // namespace lastcall::testing
