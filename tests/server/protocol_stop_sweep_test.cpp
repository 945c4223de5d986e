// Requests a stop after each part of the client's input in turn, for each long-lived protocol, in cleartext and over
// TLS. Each time, the request must be served, rejected before its handler starts, or counted as cut.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "support/certificates.hpp"
#include "support/http2_client.hpp"
#include "support/test_service.hpp"
#include "support/websocket_client.hpp"

namespace lastcall::testing {
namespace {

/// The result of a request, as the client can observe it.
enum class client_outcome : std::uint8_t { served, rejected, lost };

struct client_script {
  std::vector<std::string> parts;  ///< The client's input. The stop comes between two parts.
  std::function<client_outcome(client&)> read_outcome;
};

client_outcome classify_response(int status, bool is_complete) {
  if (status == 503) return client_outcome::rejected;
  return status == 200 && is_complete ? client_outcome::served : client_outcome::lost;
}

client_script make_duplex_script() {
  return {{"POST /mirror HT", "TP/1.1\r\nHost: t\r\nTransfer-Encoding: chunked\r\n\r\n", "1\r\na", "\r\n1\r\nb\r\n",
           "0\r\n", "\r\n"},
          [](client& connection) {
            const http_response received = connection.read_response();
            return classify_response(received.status, received.body == "ab");
          }};
}

client_script make_subscription_script() {
  return {{"GET /events HT", "TP/1.1\r\nHost: t\r\n", "\r\n"}, [](client& connection) {
            const http_response received = connection.read_response();
            if (!received.body.contains("retry: ")) return classify_response(received.status, false);
            return received.body.contains("data: ") ? client_outcome::served : client_outcome::rejected;
          }};
}

client_script make_websocket_script() {
  const std::string head = make_upgrade("/ws");
  const std::string frame = make_masked_frame(opcode::text, "hello");
  return {{head.substr(0, 20), head.substr(20), frame.substr(0, 3), frame.substr(3)}, [](client& connection) {
            const int status = connection.read_response().status;
            if (status != 101) return classify_response(status, false);
            websocket_frame received = read_websocket_frame(connection);
            while (received.kind != opcode::close) received = read_websocket_frame(connection);
            return received.get_close_code() == 1001 ? client_outcome::served : client_outcome::lost;
          }};
}

/// `sends_acks` must be false if the client can stop sending in the middle of a frame.
client_script make_http2_script(bool sends_acks) {
  const std::string preface = NGHTTP2_CLIENT_MAGIC + make_http2_frame(NGHTTP2_SETTINGS, 0, 0);
  const std::string head = make_headers_frame(1, "POST", "/mirror", false);
  return {{preface.substr(0, 10), preface.substr(10), head.substr(0, 4), head.substr(4, 10), head.substr(14),
           make_data_frame(1, "a", false), make_data_frame(1, "b")},
          [sends_acks](client& connection) {
            http2_client reader{std::move(connection), std::nullopt};
            reader.sends_acks = sends_acks;
            reader.read_until_closed();
            // The server has not processed a stream that no GOAWAY covers.
            if (reader.goaways.empty() || reader.goaways.back().last_stream_id == 0) return client_outcome::rejected;
            const http2_client::stream_state& received = reader.streams[1];
            return classify_response(received.status, received.ended && received.body == "ab");
          }};
}

/// Adds the routes that the scripts use. Each logs "started" and "finished" through a resource that logs "closed".
void add_long_lived_routes(test_service& app, event_log& events) {
  const auto store = app.resource("store", [&] { return &events; }, [](event_log* log) { log->add("closed"); });
  const auto start_handler = [store] {
    store->add("started");
    return std::shared_ptr<void>{nullptr, [store](void*) { store->add("finished"); }};
  };
  app.post("/mirror", [=](request&, upload body) -> task<response> {
    co_return stream("text/plain", [body, guard = start_handler()](writer out) -> task<> {
      while (auto chunk = co_await body.read()) co_await out.write(std::move(*chunk));
    });
  });
  app.subscription("/events", [=](request&, subscriber& follower) -> task<> {
    const auto guard = start_handler();
    co_await follower.send({.data = "first"});
    co_await sleep(duration::max());
  });
  app.websocket("/ws", [=](request&, websocket& socket) -> task<> {
    const auto guard = start_handler();
    while (auto received = co_await socket.receive()) socket.send(std::move(*received));
  });
}

/// Sends `part_count` parts, and requests a stop. The client sends the remaining parts unless `is_cut` is true.
client_outcome run_script_with_stop(test_service& app, const client_script& script, std::size_t part_count,
                                    bool is_cut) {
  client connection = app.connect();
  std::string remainder;
  for (std::size_t index = 0; index < script.parts.size(); ++index) {
    if (index < part_count) {
      connection.send(script.parts[index]);
    } else {
      remainder += script.parts[index];
    }
  }
  app.synchronize();
  app.request_stop();
  try {
    if (!is_cut) connection.send(remainder);
    return script.read_outcome(connection);
  } catch (const connection_closed_error&) {
    return client_outcome::lost;
  }
}

void check_stop_after_parts(const settings& overrides, const client_script& script, std::size_t part_count,
                            bool is_cut) {
  event_log events;
  test_service app{is_cut ? with_immediate_cut(overrides) : overrides};
  add_long_lived_routes(app, events);
  app.start();
  const client_outcome observed = run_script_with_stop(app, script, part_count, is_cut);
  const report stop_report = app.wait();
  const bool has_started = events.count("started") == 1;
  using line_list = std::vector<std::string>;
  EXPECT_EQ(events.get_lines(), has_started ? line_list({"started", "finished", "closed"}) : line_list{"closed"});
  EXPECT_THAT(stop_report.stuck, IsEmpty());
  EXPECT_FALSE(observed == client_outcome::rejected && has_started);
  EXPECT_TRUE(observed != client_outcome::lost || (is_cut && !stop_report.cut.empty()));
  EXPECT_TRUE(is_cut || stop_report.exit_code() == 0);
  EXPECT_LE(stop_report.cut.size(), 1);
}

/// The parameter names the transport and the kind of stop.
class ProtocolStopSweep : public ::testing::TestWithParam<std::string> {
 protected:
  static bool is_cut() { return GetParam().ends_with("Cut"); }

  static void sweep_parts(const client_script& script) {
    const temporary_directory directory;
    settings overrides{.limits = {.idle_grace = 20s}};
    if (GetParam().starts_with("Tls")) overrides.tls = make_certificate(directory, "test");
    for (std::size_t part_count = 1; part_count <= script.parts.size(); ++part_count) {
      SCOPED_TRACE("stop after part " + std::to_string(part_count));
      check_stop_after_parts(overrides, script, part_count, is_cut());
    }
  }
};
INSTANTIATE_TEST_SUITE_P(Stops, ProtocolStopSweep,
                         ::testing::Values("CleartextDrain", "CleartextCut", "TlsDrain", "TlsCut"),
                         [](const ::testing::TestParamInfo<std::string>& variant) { return variant.param; });

TEST_P(ProtocolStopSweep, AccountsForDuplexStreamAtEveryStep) {
  sweep_parts(make_duplex_script());
}

TEST_P(ProtocolStopSweep, AccountsForSubscriptionAtEveryStep) {
  sweep_parts(make_subscription_script());
}

TEST_P(ProtocolStopSweep, AccountsForWebSocketAtEveryStep) {
  sweep_parts(make_websocket_script());
}

TEST_P(ProtocolStopSweep, AccountsForHttp2StreamAtEveryStep) {
  sweep_parts(make_http2_script(!is_cut()));
}

}  // namespace
}  // namespace lastcall::testing
