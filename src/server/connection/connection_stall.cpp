// The detection and eviction of clients that make no progress, while memory or descriptors are scarce.

#include <chrono>

#include "os/net/socket.hpp"
#include "server/connection/connection.hpp"
#include "server/connection/connection_set.hpp"

namespace lastcall {

std::size_t connection::measure_stalled_bytes(duration stall_time) {
  const wait_state current_state = get_wait_state();
  if (is_closed() || current_state == wait_state::handler) return 0;
  const std::size_t buffered_bytes = session_->get_buffered_bytes() + transport_.get_buffered_bytes() +
                                     (pending_input_ ? pending_input_->bytes.capacity() : 0);
  if (buffered_bytes < memory_budget::min_charge) return 0;

  // Input that arrived while the event loop was busy counts as progress.
  const bool is_write_blocked = current_state == wait_state::writable;
  if (!is_write_blocked && session_->can_accept_input() && os::count_unread_bytes(transport_.get_socket()) > 0)
    return 0;

  const time_point stall_start = now() - stall_time;
  const bool is_awaiting_input = !is_write_blocked && current_state != wait_state::streams;
  if (is_awaiting_input) return get_wait_start() <= stall_start ? buffered_bytes : 0;

  sample_delivery();
  const bool is_output_stalled = has_write_timed_out() || delivery_.is_unchanged_for(stall_time, now());
  return is_output_stalled && (is_write_blocked || session_->is_stalled(stall_start)) ? buffered_bytes : 0;
}

void connection::request_eviction() {
  get_owner().request_eviction();
}

void connection::evict() {
  const bool has_incomplete_request = get_wait_state() == wait_state::head || get_wait_state() == wait_state::body;
  if (has_incomplete_request) {
    abort_input(session::input_failure::timeout);
    process();
  }
  close(close_reason::evicted);
}

void connection::evict_if_stalled() {
  constexpr std::chrono::seconds min_stream_stall_time{1};
  const bool is_still_waiting = confirm_still_waiting();
  if (!is_still_waiting) return;
  if (get_wait_state() == wait_state::streams && !session_->is_stalled(now() - min_stream_stall_time)) return;
  if (get_wait_state() == wait_state::writable) {
    const std::uint32_t previous_sample = delivery_.get_last_sample();
    sample_delivery();
    if (delivery_.get_last_sample() != previous_sample && !has_write_timed_out()) return;
  }
  evict();
}

bool connection::is_lingering() const noexcept {
  return is_closing() && !is_closed() && delivery_.is_delivered() &&
         delivery_.is_unchanged_for(session::close_timeout, now());
}

}  // namespace lastcall
