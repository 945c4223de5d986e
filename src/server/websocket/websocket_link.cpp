#include "server/websocket/websocket_link.hpp"

#include <algorithm>
#include <cassert>
#include <utility>

namespace lastcall {

void websocket_link::update_session_state(session_event event) {
  using enum session_state;
  const session_state previous = session_state_;
  if (previous == disconnected) return;
  switch (event) {
    case session_event::changed:
      session_state_ = previous == idle || previous == woken ? woken : processing_with_changes;
      break;
    case session_event::processing_began:
    case session_event::queue_taken:
      session_state_ = processing;
      break;
    case session_event::processing_ended:
      session_state_ = previous == processing_with_changes ? woken : idle;
      break;
    case session_event::disconnected:
      session_state_ = disconnected;
      break;
  }
  if (session_state_ == woken && previous != woken) session_waker_.wake();
}

void websocket_link::advance_input_state(input_state next) noexcept {
  input_state_ = std::max(input_state_, next);
}

void websocket_link::set_memory_budget(memory_budget& budget) {
  const std::scoped_lock lock{mutex_};
  if (session_state_ == session_state::disconnected) return;
  budget_ = &budget;
  send_queue_charge_ = memory_charge{budget, send_queue_bytes_};
}

void websocket_link::begin_processing() {
  assert(is_on_loop_thread());
  const std::scoped_lock lock{mutex_};
  update_session_state(session_event::processing_began);
}

void websocket_link::end_processing() {
  const std::scoped_lock lock{mutex_};
  update_session_state(session_event::processing_ended);
}

bool websocket_link::send_message(message outgoing) {
  const std::scoped_lock lock{mutex_};
  const bool is_closing = session_state_ == session_state::disconnected || close_request_;
  if (is_closing || send_queue_bytes_ >= max_queued_bytes_) return false;
  if (send_queue_bytes_ >= backpressure_bytes && budget_ != nullptr && budget_->exceeds_hard_limit()) return false;
  const std::size_t payload_size = send_queue_.emplace_back(std::move(outgoing)).data.size();
  set_send_queue_bytes(send_queue_bytes_ + payload_size + message_overhead_bytes);
  if (send_queue_.size() == 1) update_session_state(session_event::changed);
  return true;
}

void websocket_link::request_close(close_request requested) {
  const std::scoped_lock lock{mutex_};
  if (close_request_) return;
  close_request_ = std::move(requested);
  update_session_state(session_event::changed);
}

std::optional<websocket_link::close_request> websocket_link::take_send_queue(std::vector<message>& messages) {
  assert(messages.empty());
  const std::scoped_lock lock{mutex_};
  assert(session_state_ != session_state::idle && session_state_ != session_state::woken);
  messages.swap(send_queue_);
  set_send_queue_bytes(0);
  update_session_state(session_event::queue_taken);
  return close_request_;
}

void websocket_link::set_send_queue_bytes(std::size_t byte_count) noexcept {
  send_queue_bytes_.store(byte_count, std::memory_order_release);
  send_queue_charge_.set_size(byte_count);
}

bool websocket_link::has_send_backpressure() const {
  if (get_send_queue_bytes() < std::min(backpressure_bytes, max_queued_bytes_)) return false;
  const std::scoped_lock lock{mutex_};
  return session_state_ != session_state::disconnected;
}

task<std::optional<message>> websocket_link::receive_message() {
  assert(is_on_loop_thread());
  receiver_state_ = std::max(receiver_state_, receiver_state::receiving);
  while (receive_queue_.empty() ? !has_input_ended() : has_send_backpressure()) co_await receiver_.wait();
  const bool is_finished = receive_queue_.empty();
  receiver_state_ = is_finished ? receiver_state::finished : receiver_state::receiving;
  // The session must start the close timer, or may be able to resume reading.
  if (is_finished || !has_receive_capacity()) {
    const std::scoped_lock lock{mutex_};
    update_session_state(session_event::changed);
  }
  if (is_finished) co_return std::nullopt;
  message incoming = std::move(receive_queue_.front());
  receive_queue_.pop_front();
  receive_queue_bytes_ -= incoming.data.size() + message_overhead_bytes;
  co_return incoming;
}

task<bool> websocket_link::wait_until_writable() {
  assert(is_on_loop_thread());
  while (has_send_backpressure()) co_await sender_.wait();
  const std::scoped_lock lock{mutex_};
  co_return !close_request_ && !closing_source_.stop_requested();
}

void websocket_link::push_received_message(message incoming) {
  receive_queue_bytes_ += incoming.data.size() + message_overhead_bytes;
  receive_queue_.push_back(std::move(incoming));
}

void websocket_link::resume_handler() {
  if (has_input_ended() || !receive_queue_.empty()) receiver_.notify_now();
  sender_.notify();
}

void websocket_link::begin_drain() {
  assert(is_on_loop_thread());
  advance_input_state(input_state::draining);
  closing_source_.request_stop();
  const std::scoped_lock lock{mutex_};
  update_session_state(session_event::changed);
}

void websocket_link::disconnect() {
  {
    const std::scoped_lock lock{mutex_};
    update_session_state(session_event::disconnected);
    send_queue_charge_ = {};
  }
  advance_input_state(input_state::disconnected);
  closing_source_.request_stop();
  receiver_.notify();
  sender_.notify();
}

}  // namespace lastcall
