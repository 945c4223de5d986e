// The delivery of a connection's last output, its part in the drain, and its close. See also close_state.hpp.

#include <cassert>
#include <cerrno>
#include <chrono>
#include <new>

#include "os/net/socket.hpp"
#include "os/net/socket_features.hpp"
#include "server/connection/connection.hpp"
#include "server/connection/connection_set.hpp"
#include "server/limits/allocation_failure.hpp"

namespace lastcall {

std::size_t connection::get_undelivered_bytes() const noexcept {
  const bool is_tcp = get_server().over_tcp;
  const std::size_t byte_count = transport_.get_undelivered_bytes(is_tcp);
  if (byte_count > 0 || !is_tcp || os::get_socket_features().send_queue_size) return byte_count;
  // Without the size of the send queue, only the acknowledgement of the FIN proves that a response has arrived.
  const bool is_unconfirmed = !is_closed() && close_state_.is_closing_cleanly() && transport_.has_sent_response() &&
                              !os::is_close_acknowledged(transport_.get_socket());
  return is_unconfirmed ? 1 : 0;
}

void connection::sample_delivery() noexcept {
  delivery_.add_sample(get_undelivered_bytes(), now());
}

bool connection::has_write_timed_out() const noexcept {
  const bool has_pending_output = !delivery_.is_delivered() || transport_.is_blocked();
  return has_pending_output && delivery_.is_unchanged_for(get_server().limits.write_timeout, now());
}

[[gnu::noinline]] void connection::check_delivery() {
  assert(!is_closed());
  const time_point current_time = resources_.read_clock();
  if (get_wait_state() != wait_state::delivery) delivery_.restart(current_time);
  sample_delivery();
  if (has_write_timed_out()) return close(close_reason::write_timeout);
  if (delivery_.is_delivered()) {
    if (!is_closing()) return get_owner().get_timeouts().enqueue(*this, select_wait_state(), current_time);
    // After a withdrawn offer, a frozen successor can still hold the socket, and a close alone would send no FIN.
    const bool may_be_shared = close_state_.is_closing_cleanly() && get_server().handoff->has_withdrawn_offer;
    if (close_state_.is_closing_idle() || may_be_shared) transport_.half_close();
    if (can_close_after_delivery()) return close(close_reason::delivered);
  }
  if (close_state_.is_closing_cleanly()) transport_.half_close();
  get_owner().schedule_delivery_check(*this);
}

bool connection::can_close_after_delivery() const {
  // Before last call, a client that is still sending has this long to read its last response.
  constexpr std::chrono::seconds linger_timeout_before_drain{5};
  if (close_state_.is_reset_enabled() || input_state_.has_ended()) return true;
  const bool has_read_all_input =
      close_state_.is_closing_idle() ? has_read_crossing_requests() : !close_state_.expects_input();
  const duration linger_timeout =
      get_server().get_phase() < phase::last_call ? linger_timeout_before_drain : session::close_timeout;
  return has_read_all_input || delivery_.is_unchanged_for(linger_timeout, now());
}

// A request that the client sent before it received the FIN arrives ahead of the acknowledgement of that FIN.
bool connection::has_read_crossing_requests() const {
  const bool has_fin_arrived =
      !get_server().over_tcp || peer_address_.is_loopback() || os::is_close_acknowledged(transport_.get_socket());
  return has_fin_arrived && os::count_unread_bytes(transport_.get_socket()) == 0;
}

[[gnu::noinline]] void connection::discard_input(std::string_view input) {
  if (input.empty()) return;
  close_state_.on_input_discarded();
  const bool is_crossing_request =
      close_state_.is_closing_idle() && input.find_first_not_of("\r\n") != std::string_view::npos;
  if (!is_crossing_request) return;
  if (get_server().get_phase() >= phase::lame_duck) {
    get_server().lifecycle.get_work_tracker()->record_cut({.name = handoff_state::crossed_request_name});
  } else {
    ++get_server().handoff->crossed_request_count;
  }
  close_state_.on_crossing_request_counted();
}

void connection::enter_last_call() {
  if (is_closing()) return;
  const wait_state previous_state = session_->get_wait_state();
  session_->begin_graceful_close();
  if (session_->get_wait_state() != previous_state) schedule_processing();
}

void connection::enter_cut() {
  if (is_closed()) return;
  if (transport_.is_blocked()) return finish_cut();
  session_->abort_responses();
  close_state_.begin_cut();
  must_run_session_ = true;
  input_state_.retry_read();
  process();
}

void connection::finish_cut() {
  if (is_closed()) return;
  report_undelivered_responses();
  // The requests behind the lost responses are still parsed, so that the stop report counts them.
  close_state_.begin_discarding_output();
  must_run_session_ = true;
  input_state_.retry_read();
  process();
  close(close_reason::cut);
}

bool connection::has_exceeded_counting_deadline() const noexcept {
  return close_state_.is_discarding_output() && resources_.read_clock() >= get_owner().get_counting_deadline() &&
         (pending_input_ || get_unread_bytes() > 0);
}

[[gnu::cold, gnu::noinline]] void connection::report_undelivered_responses() {
  session_->abort_responses();
  const std::size_t byte_count = get_undelivered_bytes();
  if (byte_count > 0 || close_state_.is_reset_enabled()) os::reset_on_close(transport_.get_socket());
  const bool is_already_reported = close_state_.is_discarding_output();
  if (byte_count == 0 || is_already_reported || get_server().get_phase() < phase::lame_duck) return;
  get_owner().report_lost_responses(session_->count_undelivered_responses(byte_count), finished_during_stop_count_);
}

[[gnu::cold, gnu::noinline]] void connection::abort_out_of_memory() noexcept {
  const connection_set::processing_scope scope{get_owner()};
  close(close_reason::out_of_memory);
}

[[gnu::cold, gnu::noinline]] void connection::close_after_error(int error) {
  // Any other value means that the kernel could not reach the client.
  const bool is_closed_by_peer = error == ECONNRESET || error == EPIPE || error == 0;
  close(is_closed_by_peer ? close_reason::peer_reset : close_reason::socket_error);
}

[[gnu::noinline]] void connection::close(close_reason reason) {
  assert(get_owner().is_in_scope());
  if (is_closed()) return;
  if (must_report_undelivered(reason)) {
    report_undelivered_responses();
  } else if (reason == close_reason::out_of_memory) {
    record_allocation_failure(get_server());
    os::reset_on_close(transport_.get_socket());
  } else if (reason == close_reason::delivered && close_state_.is_reset_enabled()) {
    os::reset_on_close(transport_.get_socket());
  }
  // `session::abort_responses` can process the connection, and so may have closed it.
  if (!is_closed()) close_socket();
}

void connection::close_socket() {
  close_state_.mark_closed();
  get_loop().get_poller().unregister_watcher(registration_);
  transport_.close();
  get_owner().get_timeouts().enqueue(*this, wait_state::deletion, now());
  try {
    session_->on_peer_closed(true);
  } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): the session's destructor also ends its requests.
  }
}

}  // namespace lastcall
