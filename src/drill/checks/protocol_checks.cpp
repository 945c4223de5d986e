// The checks of the graceful close of event streams, WebSockets and HTTP/2 connections.

#include <algorithm>
#include <expected>
#include <format>
#include <vector>

#include "drill/checks/checks.hpp"
#include "drill/clients/event_stream_client.hpp"
#include "drill/clients/http2_client.hpp"
#include "drill/clients/websocket_client.hpp"
#include "drill/trial.hpp"

namespace lastcall::drill {
namespace {

/// Sends the request of `client`, whose path came from `option`. Unless the stream opens with `expected_status` and
/// stays open, returns the reason why the check is not exercised.
std::expected<void, std::string> open_stream(trial& current_trial, http1_client& client, int expected_status,
                                             std::string_view option) {
  client.send_request();
  current_trial.wait_until([&] { return client.has_response_head() || !client.has_pending_request(); },
                           current_trial.get_options().deadline);
  current_trial.wait_until_idle(100ms);
  const int status = client.get_request().status;
  if (status == expected_status && client.has_pending_request()) return {};

  client.mark_stalled();  // The abort must not count as a loss.
  client.abort();
  if (status == 0) return std::unexpected{std::format("{} got no response.", option)};
  if (status == expected_status) return std::unexpected{std::format("{} ended before the signal.", option)};
  return std::unexpected{std::format("{} returned {}, not {}.", option, status, expected_status)};
}

run_result run_event_stream_check(trial& current_trial, const run_record& /*baseline*/) {
  auto& client = current_trial.add_client<event_stream_client>(*current_trial.get_options().event_stream_request);
  const auto opened = open_stream(current_trial, client, 200, event_stream_check.required_option);
  if (!opened) return make_not_exercised(opened.error());
  current_trial.send_stop_signal();
  current_trial.wait_for_exit();
  const duration close_delay = client.get_request().end_time - current_trial.get_record().get_signal_time();
  return make_passed(std::format("The stream ended {} after the signal.", to_text(close_delay)));
}

run_result run_websocket_check(trial& current_trial, const run_record& /*baseline*/) {
  auto& client = current_trial.add_client<websocket_client>(*current_trial.get_options().websocket_request);
  const auto opened = open_stream(current_trial, client, 101, websocket_check.required_option);
  if (!opened) return make_not_exercised(opened.error());
  current_trial.send_stop_signal();
  current_trial.wait_for_exit();
  return make_passed(std::format("The WebSocket closed with code {}.", client.get_close_code().value_or(0)));
}

/// Opens connections for `--connections` clients, and stops at the first one that receives no SETTINGS frame.
std::vector<const http2_client*> open_http2_connections(trial& current_trial) {
  constexpr int clients_per_connection = 8;
  const drill_options& options = current_trial.get_options();
  std::vector<const http2_client*> connections;
  for (int remaining = options.connection_count; remaining > 0; remaining -= clients_per_connection) {
    const auto& client =
        current_trial.add_client<http2_client>(options.request, std::min(remaining, clients_per_connection));
    current_trial.wait_until([&] { return client.has_received_settings() || !client.is_open(); }, 2s);
    if (!client.has_received_settings()) break;
    connections.push_back(&client);
  }
  return connections;
}

run_result run_http2_check(trial& current_trial, const run_record& /*baseline*/) {
  std::vector<const http2_client*> clients = open_http2_connections(current_trial);
  if (clients.empty()) return make_not_exercised("The service does not support cleartext HTTP/2 on this port.");
  if (!current_trial.warm_up()) return make_warm_up_failure();
  std::erase_if(clients, [](const http2_client* client) { return !client->is_open() || client->get_goaway_error(); });
  if (clients.empty()) return make_not_exercised("The service ended its HTTP/2 connections before the signal.");
  current_trial.send_stop_signal();
  current_trial.wait_for_exit();
  for (const http2_client* client : clients) {
    const auto error_code = client->get_goaway_error();
    if (!error_code) {
      return make_failed("The service sent no GOAWAY, so a client cannot tell which of its requests ran.",
                         http2_check.loss_remedy);
    }
    if (*error_code != 0) {
      return make_failed(std::format("The service's GOAWAY had error code {}.", *error_code), http2_check.loss_remedy);
    }
  }
  return make_passed("Every connection got a GOAWAY.");
}

}  // namespace

const check_definition event_stream_check{
    .name = "event-stream",
    .description = "An event stream ends cleanly, between two events",
    .run = run_event_stream_check,
    .loss_cause = "The service did not end an open event stream cleanly, so the client saw a network error.",
    .loss_remedy = "Keep a list of open streams, and end each one after its current event when the stop begins.",
    .required_option = "--events-path",
    .has_required_option = [](const drill_options& options) { return options.event_stream_request.has_value(); },
};

const check_definition websocket_check{
    .name = "websocket",
    .description = "A WebSocket gets a close frame",
    .run = run_websocket_check,
    .loss_cause = "The service did not close an open WebSocket cleanly, so the client saw an error.",
    .loss_remedy = "Send each WebSocket a close frame with code 1001 when the stop begins, and wait for the reply.",
    .required_option = "--websocket-path",
    .has_required_option = [](const drill_options& options) { return options.websocket_request.has_value(); },
};

const check_definition http2_check{
    .name = "http2",
    .description = "Busy HTTP/2 clients get a GOAWAY and lose no request",
    .run = run_http2_check,
    .loss_cause = "The service dropped streams that its GOAWAY had not excluded.",
    .loss_remedy = "Send GOAWAY with NO_ERROR, and respond on every stream up to its last stream id before closing.",
    .depends_on_race = true,
};

}  // namespace lastcall::drill
