// Cancels an exchange: notifies its handler, and selects the response that its client gets.

#include <cassert>
#include <exception>
#include <new>

#include "server/connection/session_host.hpp"
#include "server/limits/allocation_failure.hpp"
#include "server/request/dispatcher.hpp"
#include "server/request/exchange.hpp"
#include "server/sse/subscription.hpp"

namespace lastcall {

void exchange::cancel(cancel_reason reason, response* replacement) {
  assert(get_loop().is_current_or_stopped());
  if (reason <= state_->cancellation.get_reason()) return;
  if (!is_handling() && !is_outcome_pending()) {
    if (reason == cancel_reason::cut && is_filtering()) cut_filtered_response();
    return;
  }
  if (!is_handling() && reason < cancel_reason::budget) {
    // The request is still being read. If admission rejects it now, the rest need not be read.
    if (state_->host == nullptr) return;
    const bool is_admitted = admit_request();
    if (!is_admitted) notify_session();
    return;
  }
  state_->cancellation.cancel(reason);
  const bool responds_now = reason >= cancel_reason::timeout && is_outcome_pending();
  try {
    apply_cancellation(reason, responds_now, replacement);
  } catch (const std::bad_alloc&) {
    // The handler must still be cancelled. Its own response then replaces the one that could not be allocated.
    record_allocation_failure(server_);
  }
  if (state_->observer != nullptr) state_->observer->mark_ready();
  // `request_stop` can end the handler and destroy this exchange, so no member is used after it.
  auto* const host = responds_now ? state_->host : nullptr;
  if (is_handling()) runner_.request_stop();
  if (host != nullptr) host->schedule_processing();
}

void exchange::apply_cancellation(cancel_reason reason, bool responds_now, response* replacement) {
  fail_streams();
  bool is_rejected = false;
  if (responds_now && state_->response.get_pipe() == nullptr) {
    response outgoing = replacement != nullptr ? std::move(*replacement) : make_cancellation_response();
    is_rejected = outgoing.status() == 503;
    set_server_response(std::move(outgoing));
  }
  request_recorder& recorder = state_->recorder;
  if (reason >= cancel_reason::budget) {
    recorder.record_cut(get_route());
  } else if (responds_now) {
    recorder.set_outcome(is_rejected ? request_outcome::rejected : request_outcome::failed);
    recorder.log_failure(*this, *get_route(), "timed out after " + to_text(get_route()->settings.timeout));
  }
}

// A 503 always means that no handler ran, so the client can safely resend the request.
response exchange::make_unavailable_response(std::string_view reason) const {
  const route* const target = get_route();
  const bool is_event_source =
      target != nullptr && (target->kind == detail::route_kind::subscription ||
                            (server_.is_proxy && method() == "GET" && header("Accept") == "text/event-stream"));
  // A browser's EventSource never reconnects after a 503.
  if (is_event_source) return make_reconnect_response();
  return error(503, reason).set_header("Retry-After", "1");
}

response exchange::make_cancellation_response() const {
  const cancel_reason reason = get_cancel_reason();
  const bool has_timed_out = reason == cancel_reason::timeout;
  if (!state_->cancellation.has_handler_started() || get_route()->is_long_lived()) {
    return make_unavailable_response(has_timed_out ? "the service is overloaded" : "the service is stopping");
  }
  if (has_timed_out) return error(504, "the request timed out");
  if (reason == cancel_reason::client_left) return error(500, "the request was cancelled");
  return error(500, "the service stopped during the request");
}

void exchange::on_handler_suspended() {
  cancellation_state& cancellation = state_->cancellation;
  if (const time_point deadline = cancellation.get_timeout_deadline(); deadline != never) {
    cancellation.get_timer().set(get_loop().get_io_context(), deadline, [this] { cancel(cancel_reason::timeout); });
  }
  if (cancellation.has_client_left() && get_route()->settings.cancel_on_leave) cancel(cancel_reason::client_left);
}

void exchange::close_gracefully() {
  producer_hooks* const hooks = state_->response.get_hooks();
  if (is_handling() && hooks != nullptr && hooks->on_graceful_close) {
    std::exchange(hooks->on_graceful_close, nullptr)();
  } else {
    cancel(cancel_reason::last_call);
  }
}

void exchange::note_client_left() {
  state_->cancellation.mark_client_left();
  if (forwarding_ && forwarding_->on_client_close) std::exchange(forwarding_->on_client_close, nullptr)();
  if (is_handling() && get_route()->settings.cancel_on_leave) cancel(cancel_reason::client_left);
}

[[gnu::noinline]] void exchange::disconnect() {
  if (state_->cancellation.is_disconnected()) return;
  state_->cancellation.mark_disconnected();
  const producer_hooks* const hooks = state_->response.get_hooks();
  if (hooks != nullptr && hooks->on_disconnect) {
    hooks->on_disconnect();
  } else if (state_->response.get_pipe() != nullptr || cancels_on_disconnect()) {
    cancel(cancel_reason::client_left);
  } else if (get_upload_pipe()) {
    get_upload_pipe()->fail(std::make_exception_ptr(http_error{400, "the request is incomplete"}));
  }
}

void exchange::abandon_response() {
  assert(was_committed());
  if (server_.get_phase() >= phase::lame_duck) state_->recorder.record_cut(get_route());
  disconnect();
}

bool exchange::client_left() const noexcept {
  if (state_->cancellation.has_client_left()) return true;
  // A plain handler blocks the event loop, which then cannot see the close, so the socket is queried.
  return dispatcher_.is_on_loop_thread() && state_->host != nullptr && state_->host->has_peer_closed();
}

cancel_reason exchange::get_cancel_reason() const noexcept {
  cancel_reason reason = state_->cancellation.get_reason();
  if (reason == cancel_reason::none) reason = state_->cancellation.get_due_reason(server_, *get_route());
  if (reason != cancel_reason::none) return reason;
  return get_route()->settings.cancel_on_leave && client_left() ? cancel_reason::client_left : cancel_reason::none;
}

duration exchange::time_left() const {
  return cancelled() ? duration::zero() : state_->cancellation.get_time_left(server_, *get_route());
}

}  // namespace lastcall
