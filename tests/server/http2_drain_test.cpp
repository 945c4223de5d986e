#include "server/helpers.hpp"
#include "support/http2_client.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// The first GOAWAY of a graceful shutdown has the highest possible stream id (RFC 9113, section 6.8).
constexpr http2_client::goaway initial_goaway{.last_stream_id = 0x7fffffff};

TEST(Http2Drain, SendsTwoGoawaysAndServesStreamOpenedBetweenThem) {
  gate handler_gate;
  test_service app;
  app.add_basic_routes();
  app.add_gated_route("/gated", handler_gate);
  app.get("/rejected", [](request&) { return text(""); }, {.drain = drain::reject});
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "GET", "/gated"));
  handler_gate.wait_for_arrivals();
  app.request_stop();
  while (connection.goaways.empty()) connection.read_frame();
  connection.send(make_headers_frame(3, "GET", "/hello") + make_headers_frame(5, "GET", "/rejected"));
  while (connection.goaways.size() < 2) connection.read_frame();
  handler_gate.open();
  EXPECT_EQ(connection.read_until_closed(), close_kind::orderly);
  connection.transport.close();
  EXPECT_THAT(connection.goaways, ElementsAre(initial_goaway, http2_client::goaway{5}));
  EXPECT_EQ(connection.wait_for_response(1).status, 200);
  EXPECT_EQ(connection.wait_for_response(3).status, 200);
  EXPECT_EQ(connection.wait_for_response(5).status, 503);
  EXPECT_EQ(app.wait().during_stop, (work_counts{.finished = 2, .rejected = 1}));
  EXPECT_EQ(app.wait().exit_code(), 0);
}

TEST(Http2Drain, ReportsNoLossWhenClientIgnoresPingOrStallsInPreface) {
  test_service app{{.limits = {.idle_grace = 10ms}}};
  app.start();
  http2_client unresponsive{app.connect()};
  unresponsive.sends_acks = false;
  client stalled = app.connect();
  stalled.send("PRI * HT");
  EXPECT_EQ(app.stop().exit_code(), 0);
  unresponsive.read_until_closed();
  EXPECT_THAT(unresponsive.goaways, ElementsAre(initial_goaway, http2_client::goaway{0}));
}

TEST(Http2Drain, RespondsToOrResetsAndCountsEveryStreamAtCut) {
  gate never_opened;
  test_service app{with_immediate_cut()};
  app.add_basic_routes();
  app.add_gated_route("/gated", never_opened);
  add_large_route(app, 100'000);
  app.start();
  http2_client connection{app.connect()};
  connection.send(make_headers_frame(1, "GET", "/gated") + make_headers_frame(3, "POST", "/echo", false) +
                  make_headers_frame(5, "GET", "/large"));
  connection.synchronize();
  app.request_stop();
  connection.read_until_closed();
  connection.transport.close();
  EXPECT_EQ(connection.streams[1].status, 500);
  EXPECT_TRUE(connection.streams[1].ended);
  EXPECT_EQ(connection.streams[3].status, 503);
  EXPECT_TRUE(connection.streams[3].ended);
  EXPECT_EQ(connection.streams[5].reset_code, NGHTTP2_CANCEL);
  EXPECT_THAT(format_work_items(app.wait().cut), UnorderedElementsAre("* /gated x1", "POST /echo x1", "GET /large x1"));
}

}  // namespace
}  // namespace lastcall::testing
