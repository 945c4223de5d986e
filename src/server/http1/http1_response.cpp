// The writing half of an HTTP/1 session.

#include <algorithm>
#include <ctime>
#include <utility>

#include "http/http1/response_writer.hpp"
#include "server/connection/session_host.hpp"
#include "server/http1/http1_session.hpp"

namespace lastcall {
namespace {

/// Unparsed input of at most this size can be the extra CRLF after a body, so it does not count as a request.
constexpr std::size_t crlf_size = 2;

/// Returns the value for the `Connection` header, or an empty string to omit the header.
std::string_view select_connection_header(int status, bool is_last, bool is_http10) noexcept {
  if (status == 101) return "Upgrade";
  if (status == 426 && !is_http10) return is_last ? "Upgrade, close" : "Upgrade";
  if (is_last) return "close";
  return is_http10 ? std::string_view{"keep-alive"} : std::string_view{};
}

}  // namespace

bool http1_session::write_response(std::size_t pending_input, std::unique_ptr<session>& successor) {
  http1_write_state& output = request_->output;
  if (output.body_pipe == nullptr) {
    if (read_state_ == http1_read_state::body || has_client_left_ || exchange_->has_interim_responses()) {
      write_interim_output();
    }
    response* const outgoing = exchange_->get_ready_response();
    if (outgoing == nullptr) return false;
    if (must_defer_head(pending_input)) {
      output.has_deferred_head = true;
      return false;
    }
    write_final_head(*outgoing, pending_input);
    if (outgoing->status() == 101) {
      successor = exchange_->make_successor();
      exchange_ = nullptr;  // The successor closes the exchange.
      return true;
    }
    const bool has_buffered_body =
        output.body_pipe == nullptr && exchange_->method() != "HEAD" && http::may_have_body(outgoing->status());
    if (has_buffered_body) write_complete_body(*outgoing);
  }
  const bool is_complete = output.body_pipe == nullptr || write_stream(pending_input);
  if (is_complete) end_response(pending_input);
  return is_complete;
}

// If the body of a rejected request is already buffered, it is parsed first. The connection then stays open, and the
// pipelined requests behind it get responses too.
bool http1_session::must_defer_head(std::size_t pending_input) const noexcept {
  if (read_state_ != http1_read_state::body || pending_input == 0 || request_->output.has_deferred_head) return false;
  return !exchange_->get_upload_pipe() || !exchange_->is_handling();
}

[[gnu::noinline]] void http1_session::write_interim_output() {
  std::string& buffer = host_.get_output();
  if (read_state_ == http1_read_state::body && exchange_->is_continue_due()) {
    exchange_->mark_continue_sent();
    const std::size_t offset = buffer.size();
    buffer += http::continue_response;
    complete_status_probe(offset);
  }
  if (exchange_->has_interim_responses()) [[unlikely]] {
    if (host_.is_output_full()) return;
    for (const response& interim : exchange_->take_interim_responses()) write_status_and_headers(interim, {});
  }
  const bool needs_probe = has_client_left_ && request_->output.probe == http1_probe_state::none &&
                           exchange_->cancels_on_disconnect() && exchange_->get_ready_response() == nullptr;
  if (needs_probe) {
    set_probe_state(http1_probe_state::status_byte_sent);
    buffer += 'H';
  }
}

[[gnu::always_inline]] inline void http1_session::write_status_and_headers(const response& head,
                                                                           http::generated_fields fields) {
  fields.date = host_.get_resources().get_date_cache().get_date(std::time(nullptr));
  std::string& buffer = host_.get_output();
  const std::size_t offset = buffer.size();
  http::write_head(buffer, head, fields);
  complete_status_probe(offset);
}

// Removes the first byte of a status line if the probe has already sent it.
void http1_session::complete_status_probe(std::size_t status_line_offset) {
  if (request_->output.probe != http1_probe_state::status_byte_sent) [[likely]] {
    return;
  }
  set_probe_state(http1_probe_state::none);
  host_.get_output().erase(status_line_offset, 1);
}

bool http1_session::must_close_after(const response& outgoing) const noexcept {
  if (read_state_ == http1_read_state::failed) return true;
  if (!request_->parser.get_framing().keep_alive || outgoing.closes_connection()) return true;
  // A buffered response ends at once, so the rest of an incomplete request will not be read.
  return read_state_ != http1_read_state::complete && request_->output.body_pipe == nullptr;
}

// A drain serves the requests that had arrived by its first response. The limit never grows, so a client that keeps
// sending still gets a last response.
[[gnu::cold, gnu::noinline]] void http1_session::update_drain_input_limit(std::size_t pending_input) {
  drain_input_limit_ = std::min(drain_input_limit_, clamp_byte_count(pending_input + host_.get_unread_bytes()));
}

void http1_session::write_final_head(response& outgoing, std::size_t pending_input) {
  http1_write_state& output = request_->output;
  const auto length = exchange_->get_response_length();
  const bool is_http10 = request_->parser.get_framing().is_http10;
  output.body_pipe = exchange_->commit_response();
  output.is_chunked = !length && !is_http10;
  const bool is_close_delimited = !length && is_http10;
  output.is_last = is_close_delimited || must_close_after(outgoing);
  const server_context& server = host_.get_server();
  if (!server.is_closing_connections() || server.is_handing_off()) {
    drain_input_limit_ = unset_byte_count;  // The limit of a standby that has been resumed must not apply to a stop.
  } else if (!output.is_last) {
    update_drain_input_limit(pending_input);
    output.is_last = drain_input_limit_ <= crlf_size;
  }

  const std::size_t offset = host_.get_output().size();
  write_status_and_headers(outgoing,
                           {.connection = select_connection_header(outgoing.status(), output.is_last, is_http10),
                            .length = length,
                            .chunked = output.is_chunked});
  host_.mark_response_output();
  responses_.begin_response(exchange_->get_route(), host_.get_output().size() - offset);
}

void http1_session::write_complete_body(response& outgoing) {
  const file_slice* const slice = outgoing.is_streamed() ? exchange_->find_stored_body() : nullptr;
  if (slice == nullptr) return write_body_bytes(std::move(outgoing.body()));
  responses_.add_bytes(slice->size);
  if (slice->content->snapshot) return host_.queue_snapshot(*slice);
  host_.get_output().append(slice->content->bytes, slice->offset, slice->size);
}

void http1_session::write_body_bytes(std::string&& bytes) {
  responses_.add_bytes(bytes.size());
  host_.write_payload(std::move(bytes));
}

[[gnu::noinline]] bool http1_session::write_stream(std::size_t pending_input) {
  const http1_write_state& output = request_->output;
  if (host_.is_output_full() && output.body_pipe->get_status() != byte_pipe::status::broken) return false;
  std::string chunk;
  const byte_pipe::status status = output.body_pipe->take(chunk);
  if (status == byte_pipe::status::broken) {
    abort_stream(pending_input);
    return true;
  }
  const bool has_ended = status == byte_pipe::status::ended;
  if (!chunk.empty() || has_ended) host_.mark_response_output();
  if (!chunk.empty()) write_chunk(std::move(chunk));
  if (output.body_pipe->has_offer()) write_spliced_chunk();
  if (!output.is_chunked) return has_ended;
  if (has_ended) {
    const header_list* const trailers = exchange_->get_response_trailers();
    write_body_bytes(std::string{"0\r\n"}.append(trailers != nullptr ? trailers->get_field_lines() : "") + "\r\n");
  } else if (has_client_left_ && output.probe == http1_probe_state::none) {
    set_probe_state(http1_probe_state::chunk_digit_sent);
    write_body_bytes("0");
  }
  return has_ended;
}

void http1_session::write_chunk(std::string&& chunk) {
  begin_chunk(chunk.size());
  write_body_bytes(std::move(chunk));
  end_chunk();
}

void http1_session::begin_chunk(std::size_t size) {
  if (!request_->output.is_chunked) return;
  std::string& buffer = host_.get_output();
  const std::size_t offset = buffer.size();
  http::write_chunk_size(buffer, size);
  responses_.add_bytes(buffer.size() - offset + crlf_size);
}

void http1_session::end_chunk() {
  if (!request_->output.is_chunked) return;
  host_.get_output() += "\r\n";
  if (request_->output.probe == http1_probe_state::chunk_digit_sent) set_probe_state(http1_probe_state::finished);
}

void http1_session::abort_stream(std::size_t pending_input) {
  http1_write_state& output = request_->output;
  // Content-Length or chunked framing shows the client that the body is truncated. Otherwise only a reset can.
  if (!output.is_chunked && request_->parser.get_framing().is_http10) host_.enable_reset_on_close();
  // Some clients would parse a trailing '0' as the last chunk.
  if (output.probe == http1_probe_state::chunk_digit_sent) write_body_bytes("1\r\n");
  const server_context& server = host_.get_server();
  const bool loses_pipelined_requests = !output.is_last && has_finished_reading() &&
                                        server.get_phase() >= phase::lame_duck &&
                                        pending_input + host_.get_unread_bytes() > crlf_size;
  if (loses_pipelined_requests)
    server.lifecycle.get_work_tracker()->record_cut({.name = "requests behind a broken stream"});
  output.is_last = true;
}

void http1_session::end_response(std::size_t pending_input) {
  responses_.end_response(exchange_->was_cut());
  const bool has_unread_body = read_state_ != http1_read_state::complete;
  if (request_->output.is_last || has_unread_body) host_.begin_close(has_unread_body || pending_input > crlf_size);
  end_request();
}

}  // namespace lastcall
