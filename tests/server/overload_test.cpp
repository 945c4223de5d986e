// The queue of a blocking route's thread pool.

#include <atomic>
#include <string>
#include <vector>

#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

/// Sends each request on a new connection. It returns when the first is blocked at `handler_gate`, and the server has
/// queued the others in order.
std::vector<client> fill_pool_queue(const test_service& app, const gate& handler_gate,
                                    const std::vector<std::string>& requests) {
  std::vector<client> connections;
  for (const std::string& request_bytes : requests) {
    connections.emplace_back(app.connect()).send(request_bytes);
    handler_gate.wait_for_arrivals();
    app.synchronize();
  }
  return connections;
}

TEST(Overload, SkipsQueuedHandlerWhoseClientHasDisconnected) {
  gate handler_gate;
  event_log started;
  test_service app{{.blocking = {.threads = 1, .queue = automatic_queue}}};
  app.get("/{id}", blocking([&](request& incoming) {
            started.add(incoming.param("id"));
            handler_gate.block_until_open();
            return text("done");
          }));
  app.start();
  std::vector<client> connections =
      fill_pool_queue(app, handler_gate, {make_get("/running"), make_get("/disconnected"), make_get("/waiting")});
  connections[1].close();
  app.synchronize();
  handler_gate.open();
  EXPECT_EQ(connections[0].read_response().status, 200);
  EXPECT_EQ(connections[2].read_response().status, 200);
  EXPECT_THAT(started.get_lines(), ElementsAre("running", "waiting"));
}

TEST(Overload, RunsBlockingProducerBeforeNextQueuedHandler) {
  gate handler_gate;
  event_log events;
  test_service app;
  const auto start_stream = [&](request& incoming) {
    handler_gate.block_until_open();
    events.add("handler " + incoming.param("id"));
    return stream("text/plain", [&](const blocking_writer&) { events.add("producer " + incoming.param("id")); });
  };
  app.get("/{id}", blocking(start_stream), {.blocking = {.threads = 1, .queue = 2}});
  app.start();
  std::vector<client> connections =
      fill_pool_queue(app, handler_gate, {make_get("/1"), "HEAD /2 HTTP/1.1\r\nHost: t\r\n\r\n", make_get("/3")});
  handler_gate.open();
  EXPECT_EQ(connections.back().read_response().status, 200);
  EXPECT_THAT(events.get_lines(), ElementsAre("handler 1", "producer 1", "handler 2", "handler 3", "producer 3"));
}

TEST(Overload, Responds503WithoutRunningHandlerWhenRouteQueueIsFull) {
  gate handler_gate;
  std::atomic<int> call_count = 0;
  test_service app;
  app.get("/default-pool", blocking([](request&) { return text("served"); }));
  routes pooled = app.group("/own-pool", {.blocking = {.threads = 1, .queue = 1}});
  pooled.get("/", blocking([&](request&) {
               ++call_count;
               handler_gate.block_until_open();
               return text("done");
             }));
  app.start();
  std::vector<client> connections = fill_pool_queue(app, handler_gate, {make_get("/own-pool"), make_get("/own-pool")});
  const http_response rejected = app.send_request(make_get("/own-pool"));
  EXPECT_EQ(rejected.status, 503);
  EXPECT_EQ(rejected.get_header("retry-after"), "1");
  EXPECT_EQ(app.send_request(make_get("/default-pool")).body, "served");
  handler_gate.open();
  for (client& connection : connections) EXPECT_EQ(connection.read_response().body, "done");
  EXPECT_EQ(call_count, 2);
}

}  // namespace
}  // namespace lastcall::testing
