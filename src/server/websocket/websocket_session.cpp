#include "server/websocket/websocket_session.hpp"

#include <algorithm>
#include <utility>

#include "http/websocket/frame.hpp"
#include "io/event_loop.hpp"
#include "os/limits/allocator.hpp"
#include "server/connection/session_host.hpp"
#include "server/server_context.hpp"

namespace lastcall {

/// The estimated memory of an idle WebSocket's session, link and handler.
constexpr std::size_t websocket_connection_size = std::size_t{8} << 10U;

websocket_session::websocket_session(session_host& host, exchange& upgrade, std::shared_ptr<websocket_link> link,
                                     const websocket_options& options)
    : host_{host},
      upgrade_{upgrade},
      codec_{options.max_message_bytes},
      link_{std::move(link)},
      connection_charge_{*host.get_server().connection_memory, websocket_connection_size},
      input_charge_{*host.get_server().buffer_memory} {
  link_->set_memory_budget(*host.get_server().buffer_memory);
  heartbeat_timer_.repeat(upgrade.get_loop().get_io_context(), options.heartbeat, [this] { handle_heartbeat(); });
}

websocket_session::~websocket_session() {
  link_->disconnect();
  upgrade_.close();
}

session::receive_result websocket_session::receive(std::string_view input) {
  const std::size_t input_size = input.size();
  if (input_size > 0) {
    heartbeat_state_ = heartbeat_state::active;
    if (!host_.is_output_full()) host_.record_progress();
  }
  if (is_ping_due_) codec_.write_ping(host_.get_output());
  is_ping_due_ = false;
  link_->begin_processing();
  if (upgrade_.was_cut()) link_->request_close({.code = http::close_code::going_away});
  // Each iteration writes before it reads, so that the handler's replies precede the response to a close frame.
  for (bool should_repeat = true; should_repeat;) {
    const bool wrote_close = write_queued_messages();
    const bool has_new_message = read_message(input);
    if (link_->is_draining()) update_drain(input.size());
    link_->resume_handler();
    should_repeat = wrote_close || has_new_message ||
                    (codec_.is_open() && !host_.is_output_full() && link_->get_send_queue_bytes() > 0);
  }
  update_input_charge();
  // Only a drain rejects messages. Before last call, the handler itself requested the close.
  const std::size_t discarded_count = codec_.take_discarded_count();
  if (host_.get_server().get_phase() >= phase::last_call) upgrade_.count_rejected_messages(discarded_count);
  if (state_ == state::aborted || codec_.is_finished()) {
    const bool input_may_follow = state_ != state::aborted && codec_.get_state() == http::message_codec::state::failed;
    link_->disconnect();
    host_.begin_close(input_may_follow);
  }
  link_->end_processing();
  return {.consumed_bytes = input_size - input.size()};
}

bool websocket_session::write_queued_messages() {
  if (!codec_.is_open() || host_.is_output_full()) return false;
  const auto requested_close = link_->take_send_queue(outgoing_messages_);
  for (message& outgoing : outgoing_messages_) {
    codec_.write_message_head(outgoing, host_.get_output());
    host_.write_payload(std::move(outgoing.data));
  }
  if (!outgoing_messages_.empty()) host_.mark_response_output();
  outgoing_messages_.clear();
  if (!requested_close) return false;
  codec_.write_close(requested_close->code, requested_close->reason, host_.get_output());
  link_->disconnect();
  return true;
}

bool websocket_session::can_read_messages() const noexcept {
  return link_->has_receive_capacity() && !host_.is_output_full();
}

bool websocket_session::read_message(std::string_view& input) {
  // After the server's close frame, the codec discards all input up to the client's, so no limit applies.
  const bool is_limited = !is_close_sent();
  if (is_limited && !can_read_messages()) return false;
  std::string_view readable = is_limited ? input.substr(0, remaining_input_size_) : input;
  const std::size_t readable_size = readable.size();
  auto incoming = codec_.read_message(readable, host_.get_output());
  const std::size_t consumed_size = readable_size - readable.size();
  input.remove_prefix(consumed_size);
  if (is_limited) remaining_input_size_ -= consumed_size;
  needs_input_ = !incoming && !codec_.is_finished();
  if (!incoming) return false;
  link_->push_received_message(std::move(*incoming));
  return true;
}

// Pausing a partial message could deadlock, and there is no 503 after the upgrade, so overload closes with code 1013.
void websocket_session::update_input_charge() {
  const server_context& server = host_.get_server();
  const std::size_t partial_message_size = codec_.get_buffered_size();
  if (partial_message_size > memory_budget::min_stream_capacity &&
      !server.buffer_memory->can_allocate(get_buffered_input_size(), input_charge_.get_bytes())) {
    server.report_memory_shortage();
    codec_.write_close(http::close_code::try_again_later, "the service is overloaded", host_.get_output());
    os::trim_heap_after_free(partial_message_size);
    link_->disconnect();
    host_.begin_close(true);
  }
  input_charge_.set_size(get_buffered_input_size());
}

void websocket_session::update_drain(std::size_t unconsumed_size) {
  if (!codec_.is_open() || state_ == state::aborted) return;
  if (state_ == state::open) {
    state_ = state::delivering_input;
    // A handler may be busy with a message, or may never call receive() again, so it gets half of the remaining time.
    // A retirement lasts far longer than a stop, but a stop can follow it at any time.
    const lifecycle& service_lifecycle = host_.get_server().lifecycle;
    const duration stop_duration = service_lifecycle.get_timing().grace - service_lifecycle.get_timing().cleanup;
    start_close_timer(std::min(service_lifecycle.get_stop_plan().cut_at - clock::now(), stop_duration) / 2);
  }
  if (remaining_input_size_ > 0) {
    remaining_input_size_ = std::min(remaining_input_size_, unconsumed_size + host_.get_unread_bytes());
  }
  if (remaining_input_size_ == 0 && needs_input_) link_->end_input();
  // After receive() returns nullopt, the handler has close_timeout (1 s) to send final messages.
  if (state_ == state::delivering_input && !link_->is_handler_receiving()) {
    state_ = state::awaiting_final_messages;
    start_close_timer(session::close_timeout);
  }
}

void websocket_session::start_close_timer(duration timeout) {
  close_timer_.set(upgrade_.get_loop().get_io_context(), clock::now() + timeout,
                   [this] { link_->request_close({.code = http::close_code::going_away}); });
}

void websocket_session::handle_heartbeat() {
  if (heartbeat_state_ == heartbeat_state::active || is_close_sent()) {
    heartbeat_state_ = heartbeat_state::silent;
    return;
  }
  // While reading is paused, a pong may be waiting in the kernel, so the client cannot time out. If it has
  // disconnected, the ping causes a reset.
  const bool is_reading = can_accept_input();
  if (is_reading && heartbeat_state_ == heartbeat_state::awaiting_pong) {
    state_ = state::aborted;
  } else {
    heartbeat_state_ = is_reading ? heartbeat_state::awaiting_pong : heartbeat_state::silent;
    is_ping_due_ = !host_.is_output_full();
  }
  host_.schedule_processing();
}

wait_state websocket_session::get_wait_state() const noexcept {
  if (is_close_sent()) return wait_state::close_reply;
  return needs_input_ && remaining_input_size_ > 0 ? wait_state::message : wait_state::handler;
}

bool websocket_session::can_accept_input() const noexcept {
  return needs_input_ && (is_close_sent() || (remaining_input_size_ > 0 && can_read_messages()));
}

std::size_t websocket_session::get_buffered_bytes() const noexcept {
  return get_buffered_input_size() + link_->get_send_queue_bytes();
}

void websocket_session::abort_input(input_failure /*reason*/) {
  state_ = state::aborted;
}

void websocket_session::on_peer_closed(bool is_disconnected) {
  upgrade_.note_client_left();
  if (is_disconnected) link_->disconnect();
}

work_item websocket_session::count_undelivered_responses(std::size_t /*byte_count*/) const {
  return {.name = "undelivered messages of " + upgrade_.get_route()->name, .count = upgrade_.was_cut() ? 0U : 1U};
}

}  // namespace lastcall
