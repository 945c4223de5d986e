#include "proxy/gateway/gateway.hpp"

#include <format>
#include <utility>

#include "proxy/gateway/error_responses.hpp"
#include "proxy/gateway/forwarded_response.hpp"
#include "proxy/gateway/request_head.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {
namespace {

/// A response body with a `Content-Length` of at most this size is received completely, and sent in one write.
constexpr std::size_t max_buffered_response_bytes = std::size_t{64} << 10U;

// TRACE is rejected, because an echo of the request would show a page the credentials that its browser adds.
response make_last_hop_response(const request& downstream) {
  return downstream.method() == "OPTIONS" ? response{200} : error(501, "the proxy does not echo requests");
}

bool can_start_response(const http_client::connection& upstream) {
  const http::response_framing& framing = upstream.get_framing();
  const bool is_streamed = framing.has_head && (!framing.length || *framing.length > max_buffered_response_bytes);
  return is_streamed || upstream.is_response_complete();
}

void forward_interim_responses(upstream_lease& lease) {
  for (response& interim : lease->get_parser().take_interim_responses()) {
    forwarding::send_interim_response(lease.get_downstream(), std::move(interim));
  }
}

/// Reads the start of the response to an Engine.IO handshake into `body`, through the object that names the session.
task<> receive_handshake(upstream_lease& lease, std::string& body) {
  constexpr std::size_t max_handshake_bytes = 1024;
  while (!lease->is_response_complete() && body.size() < max_handshake_bytes && !body.contains('}')) {
    co_await lease->await_event();
    lease.receive(body, max_buffered_response_bytes);
  }
}

}  // namespace

gateway::gateway(const settings& options, proxy_settings proxy_options, log_sink log,
                 std::function<void(const work_item&)> record_cut, const descriptor_plan& descriptors)
    : context_{.settings = std::move(proxy_options),
               .log = std::move(log),
               .record_cut = std::move(record_cut),
               .trusted_proxies = os::address_set::parse(options.trusted_proxies).value(),
               .has_access_log = options.access_log},
      descriptors_{descriptors},
      loop_states_(options.threads.value()),
      sticky_routing_{!context_.trusted_proxies.empty()} {}

// The state is created on first use, because the loops exist only once the service starts and may get requests at once.
gateway::loop_state& gateway::get_loop_state(event_loop& loop) {
  std::optional<loop_state>& state = loop_states_[loop.get_index()];
  return state ? *state : state.emplace(context_, loop, descriptors_);
}

task<response> gateway::forward_request(request& downstream) {
  if (get_max_forwards(downstream) == 0U) co_return make_last_hop_response(downstream);
  // A safe method has no side effect, so the app need not finish it after a disconnect. A long poll would never end.
  const bool is_safe_method = downstream.method() == "GET" || downstream.method() == "HEAD";
  if (is_safe_method) forwarding::cancel_on_disconnect(downstream);
  event_loop& loop = forwarding::get_event_loop(downstream);
  loop_state& state = get_loop_state(loop);

  forwarded_body body{downstream};
  try {
    if (forwarding::get_upload_pipe(downstream)) {
      task<> reading =
          context_.settings.buffer_requests ? body.read_all(state.file_quota) : body.read_prefix(state.kernel_pipe);
      co_await std::move(reading);
    }
  } catch (const buffering_error& error) {
    context_.log({.level = log_level::error, .message = error.what()});
    co_return make_unavailable_response(downstream, "the request body cannot be stored");
  }

  const sticky_client client = context_.settings.sticky ? sticky_routing_.identify_client(downstream) : sticky_client{};
  upstream_lease lease = state.router.try_lease(downstream, client.affinity);
  if (!lease.is_connected()) {
    const memory_charge prefix_charge{forwarding::get_memory_budget(downstream), body.get_prefix_size()};
    lease = co_await state.router.await_lease(downstream, client.affinity, std::move(lease));
    if (!lease) co_return make_unavailable_response(downstream, "no connection to the app within HOLD_MS");
  }
  const bool is_upgrade = body.is_complete() && has_forwardable_upgrade(downstream);
  send_request(lease, body, {.is_upgrade = is_upgrade, .omits_accept_encoding = client.opens_session},
               state.head_buffer);
  if (is_safe_method && body.is_complete()) lease.forward_client_close();

  response head;
  std::string response_body;
  try {
    while (!can_start_response(*lease.get_upstream())) {
      // Always yield before the final head, because the app could send interim responses indefinitely.
      if (!lease->is_readable() || !lease->get_framing().has_head) co_await lease->await_event();
      lease.receive(response_body, max_buffered_response_bytes);
      forward_interim_responses(lease);
    }
    head = lease.take_response_head();
    if (client.opens_session) co_await receive_handshake(lease, response_body);
  } catch (const http::invalid_response& error) {
    co_return lease.report_failure(error);
  }
  if (context_.settings.sticky) sticky_routing_.bind_client(client, lease, head, response_body);
  co_return make_forwarded_response(std::move(lease), std::move(head), std::move(response_body), is_upgrade,
                                    context_.settings, state.kernel_pipe);
}

void gateway::send_request(upstream_lease& lease, forwarded_body& body, request_head_options options,
                           std::string& head_buffer) {
  options.body_length = body.get_length();
  options.trust = get_peer_trust(lease.get_downstream());
  options.sets_request_id = context_.has_access_log;
  head_buffer.clear();
  const std::string_view untrusted_name = write_request_head(head_buffer, lease.get_downstream(), options);
  if (!untrusted_name.empty()) warn_of_untrusted_field(untrusted_name);
  lease.record_send();
  body.send(lease.get_upstream(), head_buffer);
}

peer_trust gateway::get_peer_trust(request& downstream) const {
  if (context_.trusted_proxies.contains(forwarding::get_connection_peer(downstream))) return peer_trust::trusted_proxy;
  return context_.settings.trust_forwarded ? peer_trust::any_peer : peer_trust::none;
}

void gateway::warn_of_untrusted_field(std::string_view name) {
  // The load comes first, so that later requests do not write to the shared cache line.
  if (has_warned_of_untrusted_field_.load(std::memory_order_relaxed)) return;
  const bool has_warned = has_warned_of_untrusted_field_.exchange(true);
  if (has_warned) return;
  context_.log({.level = log_level::warning,
                .message = std::format(
                    "dropped the {} header of a request; set TRUSTED_PROXIES to the addresses of your load balancers, "
                    "or TRUST_FORWARDED (--trust-forwarded) if only they can reach this port. This is logged once.",
                    name)});
}

}  // namespace lastcall::proxy
