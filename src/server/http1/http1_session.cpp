// The reading half of an HTTP/1 session.

#include "server/http1/http1_session.hpp"

#include <algorithm>
#include <utility>

#include "http/http2/fields.hpp"
#include "server/connection/session_host.hpp"
#include "server/http2/http2_session.hpp"
#include "server/request/dispatcher.hpp"

namespace lastcall {

http1_session::~http1_session() {
  if (exchange_ != nullptr) end_request();
}

// A plain request passes through some forty small functions, whose calls would cost as much as their work. All are
// inlined here, so a function of this directory or of server/request that such a request does not call is `noinline`.
[[gnu::flatten]] session::receive_result http1_session::receive(std::string_view input) {
  if (can_switch_to_http2() && !input.empty()) {
    const tls_channel* const tls = host_.get_tls();
    if (tls != nullptr ? tls->has_negotiated_http2() : input.starts_with(http::http2_preface)) {
      return {.next_session = std::make_unique<http2_session>(host_)};
    }
    // "P" and "PR" are parsed as HTTP/1, because a POST counts as work from its first byte.
    const bool is_partial_preface =
        tls == nullptr && input.starts_with("PRI") && http::http2_preface.starts_with(input);
    if (is_partial_preface) {
      if (exchange_ != nullptr) end_request();
      return {};
    }
  }
  const std::size_t input_size = input.size();
  std::unique_ptr<session> successor;
  for (bool has_progressed = true; has_progressed && !successor && !host_.is_closing();) {
    has_progressed = exchange_ != nullptr && write_response(input.size(), successor);
    if (!has_progressed) has_progressed = read_request(input);
  }
  return {.consumed_bytes = input_size - input.size(), .next_session = std::move(successor)};
}

bool http1_session::can_switch_to_http2() const noexcept {
  return responses_.empty() && !has_skipped_empty_line_ && read_state_ <= http1_read_state::head;
}

wait_state http1_session::get_wait_state() const noexcept {
  if (read_state_ == http1_read_state::idle) return wait_state::idle;
  if (read_state_ == http1_read_state::head) return wait_state::head;
  return has_finished_reading() || is_waiting_for_upload_handler() ? wait_state::handler : wait_state::body;
}

// The client is not stalled while the handler has not requested the body, or has not read what has arrived.
bool http1_session::is_waiting_for_upload_handler() const noexcept {
  const byte_pipe* const pipe = exchange_->get_upload_pipe().get();
  if (pipe == nullptr) return false;
  const bool awaits_continue = request_->parser.get_framing().expects_continue && !pipe->has_started();
  return awaits_continue || pipe->size() >= pipe->get_capacity() || is_splice_sink_blocked();
}

bool http1_session::can_accept_input() const noexcept {
  if (read_state_ == http1_read_state::body) return !is_waiting_for_upload_handler();
  if (is_between_requests() && host_.is_paused_for_handoff(0)) return false;
  return !has_finished_reading() && !host_.is_output_full();
}

std::size_t http1_session::get_buffered_bytes() const noexcept {
  if (exchange_ == nullptr) return 0;
  const byte_pipe* const pipe = request_->output.body_pipe;
  return exchange_->get_pending_body_size() + (pipe != nullptr ? pipe->size() : 0);
}

bool http1_session::read_request(std::string_view& input) {
  if (has_finished_reading() || input.empty()) return false;
  if (read_state_ == http1_read_state::body) return read_body(input);
  const bool has_request = read_state_ == http1_read_state::head || begin_request(input);
  return has_request && read_head(input);
}

void http1_session::consume_input(std::string_view& input, std::size_t byte_count) noexcept {
  input.remove_prefix(byte_count);
  reduce_drain_input_limit(byte_count);
}

void http1_session::reduce_drain_input_limit(std::size_t byte_count) noexcept {
  if (drain_input_limit_ != unset_byte_count) [[unlikely]] {
    drain_input_limit_ -= std::min(drain_input_limit_, clamp_byte_count(byte_count));
  }
}

bool http1_session::begin_request(std::string_view& input) {
  // Some clients send an extra CRLF after a body. It does not start a request, so the connection stays idle.
  if (input.front() == '\r' && !has_skipped_empty_line_) {
    if (input.size() == 1) return false;
    has_skipped_empty_line_ = input[1] == '\n';
    if (has_skipped_empty_line_) consume_input(input, 2);
  }
  if (input.empty() || host_.is_output_full() || host_.is_paused_for_handoff(input.size())) return false;
  loop_resources& resources = host_.get_resources();
  const server_context& server = resources.get_server();
  request_ = resources.get_http1_request_pool().acquire();
  request_->output = {};
  if (!responses_.empty() && host_.get_wait_state() == wait_state::idle) {
    server.reuse_intervals->record(host_.now() - host_.get_wait_start(), host_.now());
  }
  exchange_ = &resources.get_dispatcher().open_exchange(host_);
  request_->parser.begin_request(exchange_->get_parts(), server.get_head_limits());
  set_read_state(http1_read_state::head);
  return true;
}

bool http1_session::read_head(std::string_view& input) {
  const auto head_size = request_->parser.read_head(input);
  if (!head_size) {
    // An error response to HEAD must have no body either.
    if (input.starts_with("HEAD ")) exchange_->get_parts().method = "HEAD";
    reject_request(head_size.error());
    return true;
  }
  if (*head_size == 0) return false;
  consume_input(input, *head_size);

  const http::http1_framing& framing = request_->parser.get_framing();
  set_read_state(framing.done ? http1_read_state::complete : http1_read_state::body);
  exchange_->match_route(!framing.done, framing.content_length, framing.expects_continue, input.size());
  if (framing.done) exchange_->finish_request();
  return true;
}

[[gnu::noinline]] bool http1_session::read_body(std::string_view& input) {
  const auto& upload_pipe = exchange_->get_upload_pipe();
  std::string chunk;
  const auto byte_count = request_->parser.read_body(input, exchange_->get_route()->settings.max_body_bytes,
                                                     upload_pipe ? chunk : exchange_->get_body_buffer());
  if (!byte_count) {
    reject_request(byte_count.error());
    return true;
  }
  consume_input(input, *byte_count);
  const bool resets_timeout = exchange_->record_body_progress(*byte_count);
  if (resets_timeout) host_.record_progress();
  if (upload_pipe) {
    upload_pipe->push(std::move(chunk));
  } else {
    exchange_->charge_request();
  }
  if (!request_->parser.get_framing().done) {
    // The parser needs more input, so the loop continues only to write the head of an early response.
    return exchange_->get_ready_response() != nullptr && request_->output.body_pipe == nullptr;
  }
  complete_request();
  return true;
}

void http1_session::complete_request() {
  set_read_state(http1_read_state::complete);
  exchange_->finish_request();
}

[[gnu::cold, gnu::noinline]] void http1_session::reject_request(const http::protocol_error& failure) {
  set_read_state(http1_read_state::failed);
  exchange_->reject_request(failure);
}

void http1_session::abort_input(input_failure reason) {
  if (reason == input_failure::cut) exchange_->cancel(cancel_reason::cut);
  reject_request(to_protocol_error(reason));
}

[[gnu::flatten, gnu::noinline]] void http1_session::end_request() noexcept {
  std::exchange(exchange_, nullptr)->close();
  host_.get_resources().get_http1_request_pool().release(std::move(request_));
  set_read_state(http1_read_state::idle);
  has_skipped_empty_line_ = false;
}

void http1_session::on_peer_closed(bool is_disconnected) {
  has_client_left_ = true;
  if (exchange_ != nullptr) exchange_->note_client_left();
  // The previous call can end the request.
  if (exchange_ != nullptr && is_disconnected) exchange_->disconnect();
}

}  // namespace lastcall
