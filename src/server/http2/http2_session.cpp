#include "server/http2/http2_session.hpp"

#include <algorithm>
#include <array>
#include <chrono>
#include <iterator>
#include <utility>

#include "server/connection/session_host.hpp"
#include "server/request/dispatcher.hpp"

namespace lastcall {
namespace {

/// nghttp2's heap use for one session, which is mainly its frame buffer.
constexpr std::size_t http2_connection_size = std::size_t{28} << 10U;
/// The time that a client has to read a response which ended before its request.
constexpr std::chrono::milliseconds early_response_linger{1000};
constexpr std::int32_t connection_window_size = 16 << 20;

}  // namespace

http2_session::http2_session(session_host& host)
    : host_{host},
      connection_charge_{*host.get_server().connection_memory, http2_connection_size},
      codec_{create_codec(), nghttp2_session_del},
      streams_{block_allocator<http2_stream>{host.get_resources().get_block_cache()}},
      allowance_{host.now()} {
  const server_context& server = host.get_server();
  const auto entries = std::to_array<nghttp2_settings_entry>({
      {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, static_cast<std::uint32_t>(server.limits.max_streams)},
  });
  nghttp2_submit_settings(codec_.get(), NGHTTP2_FLAG_NONE, entries.data(), entries.size());
  nghttp2_session_set_local_window_size(codec_.get(), NGHTTP2_FLAG_NONE, 0, connection_window_size);
  if (server.get_phase() >= phase::last_call || server.is_standby()) begin_graceful_close();
}

session::receive_result http2_session::receive(std::string_view input) {
  if (!input.empty() && !has_failed()) read_frames(input);
  if (can_run_requests()) {
    // The connection's timeout restarts whenever its wait state changes, so it might never expire on a busy connection.
    if (host_.now() >= next_timeout_check_) enforce_stream_timeouts();
    process_ready_streams();
  }
  if (!streams_.empty() && host_.get_server().get_phase() >= phase::lame_duck) begin_graceful_close();
  write_frames();
  // A cut waits neither for a WINDOW_UPDATE nor for the rest of a request.
  const bool expects_input = !host_.has_input_ended() && host_.get_server().get_phase() < phase::cut;
  if (stream_context_.sending_count > 0 && !expects_input) {
    for (http2_stream& stream : streams_) stream.abort_if_window_exhausted();
    write_frames();
  }
  if (stream_context_.has_early_response && !expects_input) {
    reset_streams_after_early_responses(never);
    write_frames();
  }
  charge_unsent_bodies();
  remove_closed_streams();
  if (!stream_context_.ready_streams.empty() && can_run_requests()) host_.schedule_processing();
  if (stream_context_.has_early_response) start_early_response_timer();
  if (is_finished()) host_.begin_close(expects_input_after_close_);
  return {.consumed_bytes = input.size()};
}

// No response can be sent after a connection error, so no request may run either.
bool http2_session::can_run_requests() const noexcept {
  return !has_failed() && nghttp2_session_want_read(codec_.get()) != 0;
}

bool http2_session::is_finished() const noexcept {
  if (has_failed()) return true;
  if (nghttp2_session_want_write(codec_.get()) != 0) return false;
  return nghttp2_session_want_read(codec_.get()) == 0 ||
         (input_state_ == http2_input_state::aborted && streams_.empty());
}

void http2_session::mark_failed() noexcept {
  if (!has_failed()) set_http2_state(input_state_, http2_input_state::failed);
}

http2_stream* http2_session::find_stream(std::int32_t id) const noexcept {
  return static_cast<http2_stream*>(nghttp2_session_get_stream_user_data(codec_.get(), id));
}

http2_stream* http2_session::open_stream(std::int32_t id) {
  const std::size_t max_streams = host_.get_server().limits.max_streams;
  if (streams_.size() >= max_streams) remove_closed_streams();
  const admission_policy& admission = host_.get_resources().get_dispatcher().get_admission_policy();
  const bool has_memory =
      streams_.empty() || admission.can_buffer_stream(streams_.back().get_exchange().get_parts().head.size());
  // The final GOAWAY can still be queued, but its last stream id already guarantees that no later stream runs.
  if (streams_.size() >= max_streams || !has_memory || goaway_state_ == http2_goaway_state::final) {
    nghttp2_submit_rst_stream(codec_.get(), NGHTTP2_FLAG_NONE, id, NGHTTP2_REFUSED_STREAM);
    return nullptr;
  }
  http2_stream& stream = streams_.emplace_back(stream_context_, id);
  stream.position = std::prev(streams_.end());
  nghttp2_session_set_stream_user_data(codec_.get(), id, &stream);
  if (has_client_left_) stream.get_exchange().note_client_left();
  return &stream;
}

void http2_session::process_ready_streams() {
  const admission_policy& admission = host_.get_resources().get_dispatcher().get_admission_policy();
  while (!stream_context_.ready_streams.empty()) {
    http2_stream& stream = stream_context_.ready_streams.front();
    stream_context_.ready_streams.pop_front();
    const bool is_overloaded = admission.is_overloaded(streams_.size());
    if (is_overloaded) host_.request_eviction();
    stream.process_events(is_overloaded);
    if (stream.is_removable()) streams_.erase(stream.position);
  }
}

// A stream is marked ready when it closes and again when its handler ends, so only ready streams can be removable.
void http2_session::remove_closed_streams() {
  auto& ready_streams = stream_context_.ready_streams;
  for (auto iterator = ready_streams.begin(); iterator != ready_streams.end();) {
    const http2_stream& stream = *iterator++;
    if (stream.is_removable()) streams_.erase(stream.position);
  }
}

void http2_session::charge_unsent_bodies() noexcept {
  const bool has_uncharged_body = std::exchange(stream_context_.has_uncharged_body, false);
  if (!has_uncharged_body || stream_context_.sending_count == 0) return;
  for (http2_stream& stream : streams_) stream.charge_unsent_body();
}

void http2_session::start_early_response_timer() {
  stream_context_.has_early_response = false;
  if (early_response_timer_.is_set()) return;
  early_response_timer_.repeat(host_.get_loop().get_io_context(), early_response_linger / 4, [this] {
    host_.run_guarded([this] {
      reset_streams_after_early_responses(clock::now() - early_response_linger);
      host_.schedule_processing();
    });
  });
}

void http2_session::reset_streams_after_early_responses(time_point deadline) {
  bool needs_later_check = false;
  for (http2_stream& stream : streams_) needs_later_check |= stream.reset_after_early_response(deadline);
  if (!needs_later_check) early_response_timer_.clear();
}

void http2_session::enforce_stream_timeouts() {
  next_timeout_check_ = host_.now() + host_.get_server().get_stream_check_interval();
  // While the socket's buffer is full, the connection enforces `write_timeout` instead.
  if (host_.is_output_full()) last_data_sent_at_ = host_.now();
  for (http2_stream& stream : streams_) stream.enforce_timeouts(last_data_sent_at_);
}

wait_state http2_session::get_wait_state() const noexcept {
  if (goaway_state_ == http2_goaway_state::announced) return wait_state::close_reply;
  if (header_block_stream_ != nullptr) return wait_state::head;
  return streams_.empty() && goaway_state_ == http2_goaway_state::none ? wait_state::idle : wait_state::streams;
}

// The session reads even while its output is blocked, because a WINDOW_UPDATE or a reset can be what unblocks it.
bool http2_session::can_accept_input() const noexcept {
  constexpr std::size_t max_queued_control_frames = 1000;
  return nghttp2_session_get_outbound_queue_size(codec_.get()) <
         max_queued_control_frames + host_.get_server().limits.max_streams;
}

std::size_t http2_session::get_buffered_bytes() const noexcept {
  std::size_t byte_count = 0;
  for (const http2_stream& stream : streams_) byte_count += stream.get_buffered_bytes();
  return byte_count;
}

bool http2_session::is_stalled(time_point since) const noexcept {
  return std::ranges::all_of(streams_, [since](const http2_stream& stream) { return stream.is_stalled(since); });
}

void http2_session::begin_graceful_close() {
  if (goaway_state_ != http2_goaway_state::none) return;
  set_http2_state(goaway_state_, http2_goaway_state::announced);
  nghttp2_submit_shutdown_notice(codec_.get());
}

void http2_session::submit_final_goaway() {
  if (goaway_state_ == http2_goaway_state::final) return;
  set_http2_state(goaway_state_, http2_goaway_state::final);
  nghttp2_submit_goaway(codec_.get(), NGHTTP2_FLAG_NONE, nghttp2_session_get_last_proc_stream_id(codec_.get()),
                        NGHTTP2_NO_ERROR, nullptr, 0);
}

void http2_session::abort_input(input_failure reason) {
  const bool has_timed_out = reason == input_failure::timeout;
  if (has_timed_out && get_wait_state() == wait_state::streams) return enforce_stream_timeouts();
  // If only the acknowledgement of the PING has timed out, the open streams continue.
  if (!has_timed_out || get_wait_state() == wait_state::head) {
    if (input_state_ == http2_input_state::open) set_http2_state(input_state_, http2_input_state::aborted);
    header_block_stream_ = nullptr;
    for (http2_stream& stream : streams_) stream.abort_input(to_protocol_error(reason), reason == input_failure::cut);
  }
  expects_input_after_close_ = !streams_.empty();
  submit_final_goaway();
}

void http2_session::on_peer_closed(bool is_disconnected) {
  if (has_client_left_ && !is_disconnected) return;
  has_client_left_ = true;
  for (http2_stream& stream : streams_) {
    stream.get_exchange().note_client_left();
    if (is_disconnected) stream.get_exchange().disconnect();
  }
  // A close and a half-close are indistinguishable until the server sends. A closed socket resets at the GOAWAY.
  if (!is_disconnected) begin_graceful_close();
}

void http2_session::abort_responses() {
  for (http2_stream& stream : streams_) stream.abort_response();
}

work_item http2_session::count_undelivered_responses(std::size_t byte_count) const {
  return {.name = "undelivered HTTP/2 response", .count = responses_.count_responses_in_tail(byte_count)};
}

}  // namespace lastcall
