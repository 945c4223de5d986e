// The selection of a connection's wait state, and the handling of its timeout.

#include <algorithm>
#include <chrono>

#include "os/net/socket.hpp"
#include "server/connection/connection.hpp"
#include "server/connection/connection_set.hpp"

namespace lastcall {

wait_state connection::select_wait_state() const noexcept {
  if (transport_.is_blocked()) return wait_state::writable;
  const wait_state session_state = session_->get_wait_state();
  if (session_state != wait_state::idle || get_server().tls == nullptr) return session_state;
  if (input_state_.is_awaiting_memory()) return wait_state::memory;
  if (get_tls() == nullptr || get_tls()->is_handshaking()) return wait_state::handshake;
  return get_tls()->has_partial_record() ? wait_state::head : wait_state::idle;
}

void connection::update_timeout() {
  const time_point current_time = resources_.read_clock();
  const wait_state next_state = select_wait_state();
  // Progress does not restart these two timeouts.
  const bool must_restart = has_progress_ && next_state != wait_state::streams && next_state != wait_state::close_reply;
  has_progress_ = false;
  if (is_closing() && next_state != wait_state::writable) return check_delivery();

  // An idle connection whose last response is unacknowledged stays in `delivery`.
  const bool is_unchanged =
      next_state == get_wait_state() || (next_state == wait_state::idle && get_wait_state() == wait_state::delivery);
  if (!must_restart && is_unchanged) return;
  if (next_state == wait_state::writable || next_state == wait_state::close_reply) {
    sample_delivery();
    delivery_.restart(current_time);
  }
  get_owner().get_timeouts().enqueue(*this, next_state, current_time);
}

bool connection::confirm_still_waiting() {
  const wait_state previous_state = get_wait_state();
  const time_point previous_start = get_wait_start();
  // The awaited input may have arrived while the event loop was busy.
  input_state_.retry_read();
  process();
  if (is_closed() || get_wait_state() != previous_state || get_wait_start() != previous_start) return false;
  get_owner().get_timeouts().enqueue(*this, previous_state, now());
  return true;
}

void connection::on_timeout() {
  const wait_state expired_state = get_wait_state();
  if (expired_state == wait_state::delivery) {
    check_delivery();
    if (!is_closing() && get_server().is_handing_off()) schedule_processing();
    return;
  }
  const bool is_still_waiting = confirm_still_waiting();
  if (!is_still_waiting) return;
  if (expired_state == wait_state::memory) return get_owner().shed_connections(1);
  if (expired_state == wait_state::idle || expired_state == wait_state::handshake) return on_idle_timeout();
  // The kernel reports a socket as writable only when much of its buffer is free, and a GOAWAY or a close frame can be
  // queued behind responses. In both cases the client may be reading although no event has occurred.
  if (expired_state == wait_state::writable || expired_state == wait_state::close_reply) {
    sample_delivery();
    if (has_write_timed_out()) return close(close_reason::write_timeout);
    if (expired_state == wait_state::writable || !delivery_.is_delivered()) return;
  }
  abort_input(session::input_failure::timeout);
  process();
}

void connection::on_idle_timeout() {
  const server_context& server = get_server();
  if (server.over_tcp) {
    if (get_undelivered_bytes() > 0) return check_delivery();
    const bool is_handshake_timeout =
        get_wait_state() == wait_state::handshake && server.get_phase() < phase::last_call;
    if (!is_handshake_timeout && may_have_request_in_transit()) return;
  }
  transport_.discard_partial_record(resources_.get_buffers());
  abort_input(session::input_failure::timeout);
  if (server.is_closing_connections()) close_state_.mark_idle_close();
  process();
}

bool connection::may_have_request_in_transit() const {
  using std::chrono::microseconds;
  constexpr microseconds max_round_trip = std::chrono::seconds{1};
  const tcp_info info = os::get_tcp_info(transport_.get_socket());
  if (info.tcpi_snd_mss == 0) return false;  // gVisor leaves this field and the times below at zero.
  const microseconds round_trip = std::min(microseconds{info.tcpi_rtt}, max_round_trip);
  const std::chrono::milliseconds time_since_last_send{info.tcpi_last_data_sent};
  // A slow download can end long after the last write, and its client is then as likely to send again as any other.
  if (time_since_last_send < get_owner().get_idle_grace() / 2) return true;
  // A client that sends its next request immediately needs one round trip, or three if a segment is lost.
  return !peer_address_.is_loopback() && time_since_last_send < round_trip * 3;
}

}  // namespace lastcall
