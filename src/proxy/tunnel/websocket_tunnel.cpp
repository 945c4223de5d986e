#include "proxy/tunnel/websocket_tunnel.hpp"

#include <algorithm>
#include <cassert>
#include <chrono>
#include <utility>

#include "http/websocket/frame.hpp"

namespace lastcall::proxy {
namespace {

bool is_close_frame_start(char first_byte) noexcept {
  return static_cast<http::frame_opcode>(static_cast<unsigned char>(first_byte) & 0x0fU) == http::frame_opcode::close;
}

}  // namespace

websocket_tunnel::websocket_tunnel(upstream_lease& lease, std::shared_ptr<byte_pipe> response_pipe,
                                   bool waits_for_reply)
    : lease_{lease},
      pipes_{forwarding::start_tunnel(lease.get_downstream(), std::move(response_pipe),
                                      forwarding::tunnel_protocol::websocket)},
      stall_monitor_{lease, *pipes_->to_client},
      waits_for_reply_{waits_for_reply},
      forwarder_{lease, pipes_->from_client, [this](std::string bytes) { return track_client_bytes(std::move(bytes)); },
                 [this] {
                   has_client_ended_ = true;
                   wake();
                 }} {}

task<> websocket_tunnel::run(std::string chunk) {
  lease_.on_close_request([this] {
    replies_.record_close_request();
    stall_monitor_.start([this] { return clock::now() >= get_reply_deadline(); });
  });
  pipes_->to_client->mark_started();
  try {
    co_await relay_app_messages(std::move(chunk));
    if (state_ == tunnel_state::closing_client) co_await await_close_replies();
  } catch (...) {
    report_dropped_messages();
    throw;
  }
  report_dropped_messages();
}

task<> websocket_tunnel::relay_app_messages(std::string chunk) {
  while (true) {
    const std::optional<std::size_t> boundary = track_app_bytes(chunk);
    const bool is_overdue = boundary && lease_.is_close_requested() && clock::now() >= get_state_deadline();
    const bool must_close_client = upstream_state_ == upstream_state::ended || (is_overdue && !can_close_app());
    if (must_close_client) {
      const bool is_within_message =
          !app_frames_.is_between_messages() && (app_frames_.is_data_frame() || app_frames_.is_between_frames());
      if (is_within_message) ++dropped_app_message_count_;
      chunk.resize(boundary.value_or(chunk.size()));
    } else if (is_overdue) {
      close_app();
    }
    if (!chunk.empty()) co_await write_to_client(std::move(chunk));
    chunk = {};
    if (must_close_client) co_return close_client();

    if (clock::now() >= get_state_end()) {
      if (!can_close_app()) co_return close_client();
      close_app();
    }
    if (const time_point end = get_state_end(); end != never) {
      timer_.set(lease_->get_event_loop().get_io_context(), end, [this] { wake(); });
    }
    co_await lease_->await_event();
    if (!receive_from_app(chunk)) co_return handle_app_disconnect();
  }
}

task<> websocket_tunnel::write_to_client(std::string chunk) {
  pipes_->has_message_bytes = pipes_->has_message_bytes || chunk_has_message_bytes_;
  stall_monitor_.record_write();
  co_await pipes_->to_client->write(std::move(chunk));
  if (!chunk_has_message_bytes_) co_return;
  last_message_at_ = clock::now();
  replies_.record_transfer(std::exchange(last_transfer_at_, last_message_at_), last_message_at_);
}

bool websocket_tunnel::receive_from_app(std::string& chunk) {
  try {
    if (lease_->is_readable()) lease_.receive(chunk, pipes_->to_client->get_capacity());
  } catch (const http::invalid_response&) {
    return false;
  }
  return !lease_->is_response_complete();
}

// Outside a drain, the client sees the disconnect as it would without the proxy.
void websocket_tunnel::handle_app_disconnect() {
  upstream_state_ = upstream_state::ended;
  const bool was_closing = app_frames_.has_close_frame() || client_frames_.has_close_frame() || lease_->has_sent_fin();
  if (state_ == tunnel_state::open && (!lease_.is_draining() || was_closing)) return;
  const bool has_reply_ended = state_ == tunnel_state::closing_app || clock::now() >= replies_.get_reply_end();
  if (app_frames_.is_between_messages() && has_reply_ended) return close_client();
  lease_.cut_request("the app disconnected during a WebSocket reply");
}

std::string websocket_tunnel::track_client_bytes(std::string bytes) {
  const bool is_forwarded = upstream_state_ == upstream_state::open;
  for (std::string_view remaining = bytes; !remaining.empty();) {
    const bool was_between_messages = client_frames_.is_between_messages();
    remaining.remove_prefix(client_frames_.consume_frame(remaining));
    if (!client_frames_.is_data_frame()) continue;
    if (!is_forwarded && was_between_messages) {
      ++(state_ == tunnel_state::closing_client ? rejected_message_count_ : dropped_client_message_count_);
    }
    if (is_forwarded && client_frames_.is_between_messages()) replies_.record_client_message(clock::now());
  }
  if (client_frames_.has_close_frame() && client_frames_.is_between_frames()) has_client_ended_ = true;
  if (lease_.is_close_requested() || state_ != tunnel_state::open) wake();
  if (!is_forwarded) bytes.clear();
  return bytes;
}

std::optional<std::size_t> websocket_tunnel::track_app_bytes(std::string& chunk) {
  const time_point now = clock::now();
  if (!app_frames_.is_between_messages()) replies_.record_transfer(last_transfer_at_, now);
  last_transfer_at_ = now;
  chunk_has_message_bytes_ = false;
  std::optional<std::size_t> boundary;
  if (app_frames_.is_between_messages()) boundary = 0;
  for (std::size_t offset = 0; offset < chunk.size();) {
    // The client must receive code 1001, and the app's reply may have any code.
    if (upstream_state_ == upstream_state::close_sent && app_frames_.is_between_frames() &&
        is_close_frame_start(chunk[offset])) {
      upstream_state_ = upstream_state::ended;
      chunk.resize(offset);
      break;
    }
    const bool was_between_messages = app_frames_.is_between_messages();
    offset += app_frames_.consume_frame(std::string_view{chunk}.substr(offset));
    if (app_frames_.is_between_messages()) boundary = offset;
    if (!app_frames_.is_data_frame()) continue;
    chunk_has_message_bytes_ = true;
    if (state_ == tunnel_state::closing_client && was_between_messages) ++dropped_app_message_count_;
    if (app_frames_.is_between_messages()) replies_.record_app_message(now);
  }
  return boundary;
}

time_point websocket_tunnel::get_reply_deadline() const noexcept {
  return waits_for_reply_ ? lease_.get_close_deadline() : time_point::min();
}

time_point websocket_tunnel::get_state_deadline() const noexcept {
  constexpr std::chrono::milliseconds min_app_close_time{200};
  constexpr std::chrono::milliseconds next_reply_timeout{200};
  if (state_ != tunnel_state::open) {
    return std::max<time_point>(lease_.get_close_deadline(), app_closed_at_ + min_app_close_time);
  }
  // A client that waits for each reply has nothing in transit if the close frame directly follows one.
  const bool awaits_next_reply = !chunk_has_message_bytes_ && replies_.is_client_main_sender(clock::now());
  return awaits_next_reply ? add_saturating(get_reply_deadline(), next_reply_timeout) : get_reply_deadline();
}

time_point websocket_tunnel::get_state_end() const {
  if (!lease_.is_close_requested() || !app_frames_.is_between_messages()) return never;
  if (lease_->is_readable()) return get_state_deadline();
  if (state_ == tunnel_state::closing_app) {
    const time_point silent_since = std::max(app_closed_at_, last_message_at_);
    return std::min(get_state_deadline(), add_saturating(silent_since, replies_.get_close_reply_timeout()));
  }
  const bool is_client_sending = !client_frames_.is_between_messages() || forwarder_.has_pending_bytes();
  return std::min(get_state_deadline(), is_client_sending ? never : replies_.get_reply_end());
}

bool websocket_tunnel::can_send_close_to_app() const {
  return state_ == tunnel_state::open && upstream_state_ == upstream_state::open && !app_frames_.has_close_frame() &&
         client_frames_.is_between_messages() && !forwarder_.has_pending_bytes();
}

bool websocket_tunnel::can_close_app() const {
  return can_send_close_to_app() && !replies_.is_client_main_sender(clock::now());
}

void websocket_tunnel::close_app() {
  assert(state_ == tunnel_state::open);
  state_ = tunnel_state::closing_app;
  upstream_state_ = upstream_state::close_sent;
  app_closed_at_ = clock::now();
  if (has_client_ended_) return;
  std::string frame;
  http::append_client_frame(frame, http::frame_opcode::close, http::format_close_payload(http::close_code::going_away));
  lease_->send(std::move(frame));
}

void websocket_tunnel::close_client() {
  // The app must not run a further message whose reply could not be delivered.
  if (replies_.has_app_sent_since_close_request() && can_send_close_to_app()) close_app();
  state_ = tunnel_state::closing_client;
  if (app_frames_.has_close_frame() && app_frames_.is_between_frames()) return;
  std::string frame;
  http::append_server_frame(frame, http::frame_opcode::close, http::format_close_payload(http::close_code::going_away));
  pipes_->to_client->push(std::move(frame));
}

task<> websocket_tunnel::await_close_replies() {
  timer_.repeat(lease_->get_event_loop().get_io_context(), forwarding::get_close_handshake_timeout(), [this] {
    has_close_timed_out_ = !forwarder_.has_pending_bytes();
    wake();
  });
  while (!has_close_timed_out_ && upstream_state_ != upstream_state::ended) {
    co_await lease_->await_event();
    std::string discarded;
    if (!receive_from_app(discarded)) upstream_state_ = upstream_state::ended;
    track_app_bytes(discarded);
  }
  while (!has_close_timed_out_ && !has_client_ended_) co_await client_wakeup_.wait();
}

void websocket_tunnel::report_dropped_messages() const {
  lease_.report_dropped_messages(dropped_app_message_count_, "the app");
  lease_.report_dropped_messages(dropped_client_message_count_, "the client");
  lease_.report_rejected_messages(rejected_message_count_);
}

void websocket_tunnel::wake() {
  lease_->wake_reader();
  client_wakeup_.notify();
}

}  // namespace lastcall::proxy
