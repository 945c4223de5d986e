// The lifetime of an HTTP/2 stream, and its request.

#include "server/http2/http2_stream.hpp"

#include <algorithm>
#include <utility>

#include "server/connection/session_host.hpp"
#include "server/request/dispatcher.hpp"

namespace lastcall {

http2_stream::http2_stream(http2_stream_context& shared_context, std::int32_t id)
    : context_{shared_context},
      host_{shared_context.host},
      codec_{shared_context.codec},
      exchange_{host_.get_resources().get_dispatcher().open_exchange(host_, this)},
      last_input_at_{host_.now()},
      chunk_charge_{*host_.get_server().buffer_memory},
      id_{id} {
  ++context_.stream_count;
}

http2_stream::~http2_stream() {
  --context_.stream_count;
  if (registration_) host_.get_loop().get_poller().unregister_watcher(*registration_);
  exchange_.close();
}

void http2_stream::mark_ready() noexcept {
  if (!is_linked()) context_.ready_streams.push_back(*this);
}

// The handlers of one connection often return together, and their responses then share one write. A response is neither
// charged nor counted as undelivered until it is submitted, so a large one is not deferred, nor is any during a stop.
void http2_stream::on_suspended_handler_returned() {
  mark_ready();
  const server_context& server = host_.get_server();
  const response* const outgoing = exchange_.get_ready_response();
  const bool is_large = outgoing != nullptr && outgoing->body().size() > memory_budget::min_stream_capacity;
  const bool can_defer = !is_large && !server.buffer_memory->is_constrained() && server.get_phase() < phase::lame_duck;
  if (can_defer && context_.stream_count > 1) return host_.defer_processing();
  host_.schedule_processing();
}

poller::waker http2_stream::get_waker() {
  poller& loop_poller = host_.get_loop().get_poller();
  if (!registration_) registration_ = loop_poller.register_watcher(*this);
  return loop_poller.make_waker(*registration_);
}

// Processing is deferred, so that streams which are woken together share one write.
void http2_stream::on_events(std::uint32_t /*events*/) {
  mark_ready();
  host_.defer_processing();
}

bool http2_stream::on_field(std::string_view name, std::string_view value) {
  auto& parts = exchange_.get_parts();
  if (name == ":scheme") return true;  // `request::secure` depends on the connection instead.
  // An error response to HEAD must have no body either.
  if (name == ":method" && value == "HEAD") parts.method = "HEAD";
  if (has_oversized_fields_) return false;
  std::string& section = receive_state_ == http2_receive_state::head ? parts.head : parts.trailer_section;
  has_oversized_fields_ = !http::append_http2_field(section, name, value, host_.get_server().limits.max_header_bytes);
  return !has_oversized_fields_;
}

void http2_stream::on_headers_end() {
  if (receive_state_ == http2_receive_state::head) set_http2_state(receive_state_, http2_receive_state::body);
  mark_ready();
}

void http2_stream::on_data(std::string_view data) {
  const bool resets_timeout = exchange_.record_body_progress(data.size());
  if (resets_timeout) last_input_at_ = host_.now();
  unreleased_window_bytes_ += data.size();
  received_body_bytes_ += data.size();
  mark_ready();
  if (request_state_ == http2_request_state::discarding) return;
  if (request_state_ != http2_request_state::body || exchange_.get_upload_pipe()) {
    pending_body_ += data;
  } else if (!exceeds_body_limit()) {
    exchange_.get_body_buffer() += data;  // `read_body` charges these bytes to the memory budget.
  }
}

void http2_stream::on_request_end() {
  set_http2_state(receive_state_, http2_receive_state::ended);
  mark_ready();
}

void http2_stream::on_closed() {
  if (is_sending()) --context_.sending_count;
  is_closed_ = true;
  mark_ready();
  if (!has_response_finished()) exchange_.note_client_left();
  exchange_.disconnect();
}

std::size_t http2_stream::get_buffered_bytes() const noexcept {
  std::size_t byte_count = has_response_finished() ? 0 : get_chunk().size();
  if (body_pipe_ != nullptr) byte_count += body_pipe_->size();
  const bool is_owned_by_handler = has_request_ended() && exchange_.is_handling();
  if (is_owned_by_handler) return byte_count;
  const auto& parts = exchange_.get_parts();
  return byte_count + parts.head.size() + parts.trailer_section.size() + pending_body_.size() +
         exchange_.get_pending_body_size();
}

bool http2_stream::is_stalled(time_point since) const noexcept {
  if (send_state_ != http2_send_state::pending) return !is_deferred() && last_output_at_ <= since;
  return !has_request_ended() && unreleased_window_bytes_ == 0 && !expects_continue_ && last_input_at_ <= since;
}

void http2_stream::process_events(bool is_overloaded) {
  if (is_closed_) return;
  process_input(is_overloaded);
  process_output();
}

void http2_stream::process_input(bool is_overloaded) {
  using enum http2_request_state;
  const bool has_head = receive_state_ != http2_receive_state::head;
  if (is_overloaded && has_head && request_state_ <= body && !exchange_.is_handling()) {
    set_http2_state(request_state_, discarding);
    exchange_.reject_as_overloaded();
  }
  if (request_state_ == head && has_head) read_head();
  if (request_state_ == body) read_body();
  if (request_state_ == discarding && !has_request_ended() && unreleased_window_bytes_ > 0) {
    std::string{}.swap(pending_body_);
    nghttp2_session_consume_stream(codec_, id_, std::exchange(unreleased_window_bytes_, 0));
  }
}

void http2_stream::read_head() {
  if (has_oversized_fields_) return reject_request(http::head_too_large);
  const auto head = http::read_http2_head(exchange_.get_parts(), host_.get_server().get_head_limits());
  if (!head) return reject_request(head.error());
  set_http2_state(request_state_, http2_request_state::body);
  expects_continue_ = head->expects_continue && !has_request_ended();
  const bool has_body = !has_request_ended() || received_body_bytes_ > 0;
  exchange_.match_route(has_body, head->content_length, expects_continue_);
}

bool http2_stream::exceeds_body_limit() const noexcept {
  return received_body_bytes_ > exchange_.get_route()->settings.max_body_bytes;
}

void http2_stream::read_body() {
  if (has_oversized_fields_) return reject_request(http::head_too_large);
  if (exceeds_body_limit()) return reject_request(http::body_too_large);
  if (const auto& upload_pipe = exchange_.get_upload_pipe()) {
    upload_pipe->push(std::exchange(pending_body_, {}));
  } else if (unreleased_window_bytes_ > 0) {
    if (!pending_body_.empty()) exchange_.get_body_buffer() += std::exchange(pending_body_, {});
    const bool fits_in_memory = exchange_.charge_request();
    if (!fits_in_memory) return set_http2_state(request_state_, http2_request_state::discarding);
  }
  if (has_request_ended()) {
    set_http2_state(request_state_, http2_request_state::complete);
    http::read_http2_trailers(exchange_.get_parts());
    return exchange_.finish_request();
  }
  release_window();
  if (!has_large_window_ && received_body_bytes_ > 0) enlarge_window();
  if (!exchange_.is_continue_due()) return;
  exchange_.mark_continue_sent();
  expects_continue_ = false;
  last_input_at_ = host_.now();
  submit_interim(context_.fields.make_continue_fields());
}

void http2_stream::reject_request(const http::protocol_error& failure) {
  if (request_state_ != http2_request_state::discarding) {
    set_http2_state(request_state_, http2_request_state::discarding);
    exchange_.reject_request(failure);
  }
  mark_ready();
}

// The window of an upload opens only as its handler reads, which applies backpressure to the client.
void http2_stream::release_window() {
  const auto& upload_pipe = exchange_.get_upload_pipe();
  const std::size_t unread_bytes = upload_pipe ? std::min(unreleased_window_bytes_, upload_pipe->size()) : 0;
  if (unreleased_window_bytes_ == unread_bytes) return;
  nghttp2_session_consume_stream(codec_, id_, unreleased_window_bytes_ - unread_bytes);
  unreleased_window_bytes_ = unread_bytes;
  if (upload_pipe) last_input_at_ = host_.now();
}

// The server must buffer a whole window, so a stream starts with the default of 64 KiB and grows only if memory allows.
void http2_stream::enlarge_window() {
  constexpr std::int32_t large_window_size = 1 << 20;
  memory_budget& budget = *host_.get_server().buffer_memory;
  // A buffered body needs no charge here: it is charged as it arrives, and can still be rejected.
  if (exchange_.get_upload_pipe()) {
    if (budget.is_constrained()) return;
    window_charge_ = memory_charge{budget, large_window_size};
  }
  has_large_window_ = true;
  nghttp2_session_set_local_window_size(codec_, NGHTTP2_FLAG_NONE, id_, large_window_size);
}

void http2_stream::abort_input(const http::protocol_error& failure, bool is_cut) {
  if (is_closed_ || has_request_ended()) return;
  if (has_response_finished()) {
    reset_after_early_response(never);
    return;
  }
  if (is_cut) exchange_.cancel(cancel_reason::cut);
  reject_request(failure);
}

void http2_stream::enforce_timeouts(time_point last_data_sent_at) {
  const limits& configured = host_.get_server().limits;
  const bool is_client_blocked = unreleased_window_bytes_ > 0 || expects_continue_;
  if (!is_client_blocked && host_.now() - last_input_at_ >= configured.body_timeout) {
    abort_input(http::request_timeout, false);
  }
  // A stream with an open window only waits for the other streams, so their progress counts as its own.
  if (nghttp2_session_get_stream_remote_window_size(codec_, id_) > 0) {
    last_output_at_ = std::max(last_output_at_, last_data_sent_at);
  }
  if (!is_deferred() && host_.now() - last_output_at_ >= configured.write_timeout) abort_response();
}

}  // namespace lastcall
