#include <cstddef>
#include <set>
#include <sstream>
#include <string>
#include <string_view>
#include <vector>

#include "support/test_service.hpp"

namespace lastcall::testing {
namespace {

class Subscription : public ::testing::Test {
 protected:
  /// Starts the service with the route /news/{section}, which follows `news` if `section` is an integer.
  void start_service(const subscription_options& options = {}) {
    const auto follow_news = [this](request& incoming, subscriber& follower) {
      (void)incoming.param<int>("section");
      return follower.follow(news);
    };
    app.subscription("/news/{section}", follow_news, options);
    app.start();
  }

  client subscribe(const std::string& extra_headers = "", int receive_buffer_size = 0) {
    client connection = app.connect(receive_buffer_size);
    connection.send(make_get("/news/1", extra_headers));
    EXPECT_EQ(connection.read_head().get_header("content-type"), "text/event-stream");
    return connection;
  }

  std::vector<client> subscribe_clients(std::size_t client_count) {
    std::vector<client> connections;
    while (connections.size() < client_count) connections.push_back(subscribe());
    return connections;
  }

  /// Returns the value that an EventSource would send as `Last-Event-ID` after `published`.
  std::string publish_and_read_cursor(client& connection, const event& published) const {
    news.publish(published);
    const std::string chunk = connection.read_chunk();
    const std::size_t start = chunk.rfind("id: ") + 4;
    return chunk.substr(start, chunk.find('\n', start) - start);
  }

  /// Reconnects, and returns the concatenated data of the replayed events. At least one event must be replayed.
  std::string read_replay(const std::string& last_event_id) {
    std::istringstream chunk{subscribe("Last-Event-ID: " + last_event_id + "\r\n").read_chunk()};
    std::string data;
    for (std::string line; std::getline(chunk, line);) {
      if (line.starts_with("data: ")) data += line.substr(6);
    }
    return data;
  }

  topic news{3, 100'000};
  test_service app{{.limits = {.idle_grace = 20s}}};
};

TEST_F(Subscription, EndsAtLastCallWithJitteredRetryAndNoLoss) {
  start_service({.retry = 4s});
  std::vector<client> connections = subscribe_clients(8);
  news.publish({.data = "hello", .id = "1"});
  for (client& connection : connections) {
    EXPECT_THAT(connection.read_chunk(), ::testing::StartsWith("id: 1\ndata: hello\n\n"));
  }
  app.request_stop();
  std::set<int> retry_times_ms;
  for (client& connection : connections) {
    retry_times_ms.insert(std::stoi(connection.read_chunk().substr(std::string_view{"retry: "}.size())));
    EXPECT_EQ(connection.read_chunk(), "");
    EXPECT_TRUE(connection.read_clean_eof());
  }
  EXPECT_GT(retry_times_ms.size(), 1);
  EXPECT_GE(*retry_times_ms.begin(), 2000);
  EXPECT_LE(*retry_times_ms.rbegin(), 6000);
  EXPECT_EQ(app.wait().exit_code(), 0);
  EXPECT_EQ(app.wait().in_total, (work_counts{.finished = 8}));
}

TEST_F(Subscription, SpreadsManyClosesOverCloseWindow) {
  start_service({.heartbeat = 1h});  // On a loaded machine, the default heartbeat could precede the retry field.
  std::vector<client> connections = subscribe_clients(300);
  EXPECT_GE(app.stop().last_call_time, 290ms);
  for (client& connection : connections) EXPECT_THAT(connection.read_chunk(), HasSubstr("retry: "));
}

TEST_F(Subscription, RespondsToLateRequestWithRetryFieldInsteadOf503) {
  start_service();
  client connection = app.connect();
  app.request_stop();
  const http_response received = connection.send_request(make_get("/news/1"));
  EXPECT_EQ(received.status, 200);
  EXPECT_THAT(received.body, ::testing::MatchesRegex("retry: [0-9]+\n\n"));
  EXPECT_EQ(app.wait().during_stop, (work_counts{.rejected = 1}));
}

TEST_F(Subscription, ReplaysFromCursorWhenEventIdsRepeat) {
  start_service();
  client connection = subscribe();
  const std::string cursor = publish_and_read_cursor(connection, {.data = "a", .id = "1"});
  news.publish({.data = "b", .id = "1"});
  news.publish({.data = "c", .id = "1"});
  EXPECT_EQ(read_replay(cursor), "bc");
  for (const char* data : {"d", "e"}) news.publish({.data = data, .id = "1"});
  EXPECT_EQ(read_replay(cursor), "cde");
}

TEST_F(Subscription, ReplaysWholeHistoryWhenEventIdsRestartWithProcess) {
  start_service();
  client before_restart = subscribe();
  const std::string cursor = publish_and_read_cursor(before_restart, {.data = "old", .id = "1"});
  news = topic{5};
  client after_restart = subscribe();
  publish_and_read_cursor(after_restart, {.data = "a", .id = "1"});
  publish_and_read_cursor(after_restart, {.data = "b", .id = "2"});
  EXPECT_EQ(read_replay("1"), "ab");
  EXPECT_EQ(read_replay(cursor), "ab");
}

TEST_F(Subscription, ResumesByEventIdWhenClientOmitsCursor) {
  start_service();
  client connection = subscribe();
  publish_and_read_cursor(connection, {.data = "a", .id = "1"});
  connection.close();
  wait_until([&] { return news.subscribers() == 0; });
  news.publish({.data = "b", .id = "2"});
  EXPECT_EQ(read_replay("1"), "b");
}

TEST_F(Subscription, StripsCursorFromLastEventIdForHandler) {
  app.subscription("/id", [](request&, subscriber& follower) -> task<> {
    co_await follower.send({.data = follower.last_event_id()});
  });
  start_service();
  client connection = subscribe();
  const std::string event_id = "7~lc-1";  // Its suffix resembles a cursor.
  const std::string cursor = publish_and_read_cursor(connection, {.data = "a", .id = event_id});
  for (const std::string& value : {cursor, event_id}) {
    EXPECT_EQ(app.send_request(make_get("/id", "Last-Event-ID: " + value + "\r\n")).body, "data: 7~lc-1\n\n");
  }
}

TEST_F(Subscription, SendsHeartbeatWhileIdle) {
  start_service({.heartbeat = 5ms});
  EXPECT_EQ(subscribe().read_chunk(), ":\n\n");
}

TEST_F(Subscription, Responds400WhenHandlerRejectsParameter) {
  start_service();
  EXPECT_EQ(app.send_request(make_get("/news/all")).status, 400);
}

TEST_F(Subscription, EndsLaggingSubscriberWithoutGapAndWithoutDelayingOthers) {
  constexpr std::size_t event_count = 300;
  const auto make_event = [](std::size_t index) {
    return event{.data = std::to_string(1000 + index) + std::string(50'000, 'x')};
  };
  const std::size_t event_size = to_text(make_event(0)).size();
  start_service({.heartbeat = 1h});
  client lagging = subscribe("", 65536);
  client reading = subscribe();
  std::string published_text;
  for (std::size_t index = 0; index < event_count; ++index) {
    const event published = make_event(index);
    news.publish(published);
    published_text += to_text(published);
    ASSERT_TRUE(reading.read_chunk() == published_text.substr(index * event_size)) << "event " << index;
  }

  std::string received_text;
  for (std::string chunk = lagging.read_chunk(); !chunk.empty(); chunk = lagging.read_chunk()) received_text += chunk;
  EXPECT_GT(received_text.size(), 0);
  EXPECT_LT(received_text.size(), published_text.size());
  EXPECT_EQ(received_text.size() % event_size, 0);
  EXPECT_TRUE(published_text.starts_with(received_text)) << "an event is missing or out of order";
  wait_until([&] { return news.subscribers() == 1; });
}

}  // namespace
}  // namespace lastcall::testing
