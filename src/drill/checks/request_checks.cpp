// The checks that bring requests to one exact stage, and then signal the service.

#include <algorithm>
#include <csignal>
#include <format>
#include <vector>

#include "drill/checks/checks.hpp"
#include "drill/clients/http1_client.hpp"
#include "drill/trial.hpp"

namespace lastcall::drill {
namespace {

/// How long the end of a request is withheld during the drain. A service that does not wait exits within this time.
constexpr duration withhold_time = 250ms;

/// Sends `--slow-path`, or else `--path` without the last byte of its body.
http1_client& start_long_request(trial& current_trial) {
  const drill_options& options = current_trial.get_options();
  request_message request = options.slow_request.value_or(options.request);
  if (!options.slow_request && request.body.empty()) request.body = " ";
  auto& client = current_trial.add_client<http1_client>(request);
  client.send_request(options.slow_request ? request_part::whole : request_part::all_but_last_byte);
  current_trial.wait_until_idle(50ms);
  return client;
}

/// Returns the result for a long request that ended before the signal.
run_result explain_early_response(const drill_options& options, const request_record& request) {
  if (!options.slow_request) return make_not_exercised("Give --slow-path: the service does not wait for the body.");
  return make_not_exercised(std::format("--slow-path ended after only {}, with {}. It should take about a second.",
                                        to_text(request.end_time - request.start_time), request.reason));
}

/// Sends the withheld part of the request after `withhold_time`, and waits for the exit.
run_result complete_request(trial& current_trial, http1_client& client) {
  current_trial.wait_until_idle(withhold_time);
  const bool had_remainder = client.send_remainder();
  current_trial.wait_for_exit();
  if (client.is_response_close_delimited()) {
    return make_not_exercised("The response has no length, so truncation cannot be detected.");
  }
  const request_record& request = client.get_request();
  return make_passed(std::format("The request{} ended {} after the signal, with {}.",
                                 had_remainder ? ", whose last bytes the client withheld," : "",
                                 to_text(request.end_time - current_trial.get_record().get_signal_time()),
                                 request.reason));
}

/// Signals the service, and completes the request once the listener has closed. A service may keep serving normally for
/// some time after the signal, and only its behaviour after that period is the drain.
run_result complete_request_in_drain(trial& current_trial, http1_client& client, const run_record& baseline) {
  current_trial.send_stop_signal();
  current_trial.poll_until([&] { return !current_trial.get_service().is_listening(); }, 20ms,
                           baseline.get_stop_duration());
  const duration listening_time = clock::now() - current_trial.get_record().get_signal_time();
  const bool has_ended_before_drain = listening_time > withhold_time && !client.has_pending_request();
  run_result result = complete_request(current_trial, client);
  if (!has_ended_before_drain) return result;
  return make_not_exercised(std::format(
      "The request ended in the {} for which the service kept listening. Omit --slow-path, or use a slower request.",
      to_text(listening_time)));
}

run_result run_in_flight_check(trial& current_trial, const run_record& baseline) {
  http1_client& client = start_long_request(current_trial);
  if (!client.has_pending_request()) return explain_early_response(current_trial.get_options(), client.get_request());
  return complete_request_in_drain(current_trial, client, baseline);
}

run_result run_repeated_signal_check(trial& current_trial, const run_record& /*baseline*/) {
  http1_client& client = start_long_request(current_trial);
  if (!client.has_pending_request()) return explain_early_response(current_trial.get_options(), client.get_request());
  current_trial.send_stop_signal();
  current_trial.wait_until_idle(50ms);
  if (client.has_pending_request()) {
    current_trial.send_stop_signal();
    return complete_request(current_trial, client);
  }
  current_trial.wait_for_exit();
  if (!client.get_request().is_lost()) return make_not_exercised("The request ended before the second signal.");
  return make_failed("The request was already lost after the first signal.", in_flight_check.loss_remedy);
}

run_result run_half_sent_check(trial& current_trial, const run_record& baseline) {
  auto& client = current_trial.add_client<http1_client>(current_trial.get_options().request);
  client.send_request(request_part::half_of_head);
  current_trial.wait_until_idle(50ms);
  if (!client.has_pending_request()) {
    return make_not_exercised("The service does not wait for the rest of a request head.");
  }
  return complete_request_in_drain(current_trial, client, baseline);
}

run_result run_accept_queue_check(trial& current_trial, const run_record& /*baseline*/) {
  const drill_options& options = current_trial.get_options();
  const service_under_test& service = current_trial.get_service();
  service.signal_all_processes(SIGSTOP);
  current_trial.poll_until([&] { return !service.has_any_thread_in_state(thread_states::not_stopped); }, 2ms, 2s);
  std::vector<const http1_client*> clients;
  while (std::ssize(clients) < options.connection_count) {
    auto& client = current_trial.add_client<http1_client>(options.request);
    client.send_request();
    clients.push_back(&client);
    // An incomplete handshake means that the queue is full. Further clients would only wait for a SYN retransmission.
    if (client.is_connecting()) break;
  }
  current_trial.wait_for(30ms);
  const auto queued_count = std::ranges::count_if(
      clients, [](const http1_client* client) { return client->has_pending_request() && !client->is_connecting(); });
  const bool is_suspended = std::ranges::none_of(clients, &http1_client::has_response_head);
  if (is_suspended) current_trial.send_stop_signal();
  service.signal_all_processes(SIGCONT);
  if (!is_suspended) {
    return make_not_exercised("The port responds while the service is suspended, so another process listens for it.");
  }
  current_trial.wait_for_exit();
  return make_passed(std::format("{} connections were in the accept queue at the signal.", queued_count));
}

}  // namespace

const check_definition in_flight_check{
    .name = "in-flight",
    .description = "An in-flight request gets its response",
    .run = run_in_flight_check,
    .loss_cause = "The service did not wait for an in-flight request.",
    .loss_remedy = "On the signal, stop accepting, and exit only after the in-flight requests have ended.",
};

const check_definition repeated_signal_check{
    .name = "repeated-signal",
    .description = "A second signal does not abort the drain",
    .run = run_repeated_signal_check,
    .loss_cause =
        "The service aborted an in-flight request after a second signal, which npm, timeout and process groups send.",
    .loss_remedy = "Keep the handler installed after the first signal, and make it ignore duplicates.",
};

const check_definition half_sent_check{
    .name = "half-sent",
    .description = "A request whose head is half sent gets its response",
    .run = run_half_sent_check,
    .loss_cause = "The service dropped a request that had begun to arrive.",
    .loss_remedy = "Count a connection as busy from the first byte of a request, not from the end of its head.",
};

const check_definition accept_queue_check{
    .name = "accept-queue",
    .description = "Requests in the kernel's accept queue get their responses",
    .run = run_accept_queue_check,
    .loss_cause = "The service stopped with unread requests on connections that the kernel had already accepted.",
    .loss_remedy =
        "Accept until the queue is empty before closing the listener, and serve those connections. "
        "If your server cannot, run it behind lastcall run --proxy.",
    .depends_on_race = true,
};

}  // namespace lastcall::drill
