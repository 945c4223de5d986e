// The response of an HTTP/2 stream.

#include <algorithm>
#include <ctime>
#include <new>
#include <utility>

#include "http/http1/response_writer.hpp"
#include "server/connection/session_host.hpp"
#include "server/http2/http2_stream.hpp"
#include "server/limits/allocation_failure.hpp"

namespace lastcall {

void http2_stream::process_output() {
  if (send_state_ == http2_send_state::pending) {
    if (exchange_.has_interim_responses()) [[unlikely]] {
      for (const response& interim : exchange_.take_interim_responses()) {
        submit_interim(make_fields(interim, std::nullopt));
      }
    }
    if (response* const outgoing = exchange_.get_ready_response()) submit_response(*outgoing);
  } else if (body_pipe_ != nullptr && body_pipe_->get_status() == byte_pipe::status::broken) {
    submit_reset(NGHTTP2_INTERNAL_ERROR);
  } else if (is_deferred() && (body_pipe_->size() > 0 || body_pipe_->get_status() == byte_pipe::status::ended)) {
    set_http2_state(body_state_, http2_body_state::streaming);
    last_output_at_ = host_.now();
    nghttp2_session_resume_data(codec_, id_);
  }
}

std::span<const nghttp2_nv> http2_stream::make_fields(const response& head, std::optional<std::uint64_t> length) {
  const std::string_view date = host_.get_resources().get_date_cache().get_date(std::time(nullptr));
  return context_.fields.make_response_fields(head, date, length);
}

void http2_stream::submit_interim(std::span<const nghttp2_nv> fields) {
  nghttp2_submit_headers(codec_, NGHTTP2_FLAG_NONE, id_, nullptr, fields.data(), fields.size(), nullptr);
}

void http2_stream::submit_response(response& outgoing) {
  set_http2_state(send_state_, http2_send_state::sending);
  ++context_.sending_count;
  last_output_at_ = host_.now();
  body_pipe_ = exchange_.commit_response();
  const auto fields = make_fields(outgoing, exchange_.get_response_length());
  if (exchange_.method() != "HEAD" && http::may_have_body(outgoing.status())) {
    chunk_ = std::move(outgoing.body());
    if (const auto* const slice = outgoing.is_streamed() ? exchange_.find_stored_body() : nullptr) file_body_ = *slice;
  }
  if (body_pipe_ == nullptr) set_http2_state(body_state_, http2_body_state::last_chunk);
  // This limit bounds both the uncharged bytes and the session's scan for them, whatever `max_streams` is.
  constexpr std::size_t max_uncharged_streams = 128;
  const std::size_t body_size = get_chunk().size();
  if (body_size > memory_budget::min_stream_capacity || context_.stream_count > max_uncharged_streams) {
    chunk_charge_.set_size(body_size);
  } else if (body_size >= memory_budget::min_charge) {
    context_.has_uncharged_body = true;
  }

  const nghttp2_data_provider provider{
      .source = {.ptr = this},
      .read_callback = [](nghttp2_session*, std::int32_t, std::uint8_t*, std::size_t max_size, std::uint32_t* flags,
                          nghttp2_data_source* source, void*) -> ssize_t {
        auto& self = *static_cast<http2_stream*>(source->ptr);
        try {
          return self.prepare_data_frame(max_size, *flags);
        } catch (const std::bad_alloc&) {
          record_allocation_failure(self.host_.get_server());
          return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
        }
      }};
  const bool has_body = body_pipe_ != nullptr || !get_chunk().empty();
  const int result = nghttp2_submit_response(codec_, id_, fields.data(), fields.size(), has_body ? &provider : nullptr);
  if (result != 0) submit_reset(NGHTTP2_INTERNAL_ERROR);
}

void http2_stream::charge_unsent_body() noexcept {
  if (is_sending() && body_pipe_ == nullptr) chunk_charge_.set_size(get_chunk().size());
}

ssize_t http2_stream::prepare_data_frame(std::size_t max_size, std::uint32_t& flags) {
  using enum http2_body_state;
  last_output_at_ = host_.now();
  if (chunk_offset_ == get_chunk().size() && body_state_ != last_chunk) {
    chunk_offset_ = 0;
    const byte_pipe::status status = body_pipe_->take(chunk_);
    chunk_charge_.set_size(chunk_.capacity());
    if (status == byte_pipe::status::ended) {
      set_http2_state(body_state_, last_chunk);
    } else if (get_chunk().empty()) {
      set_http2_state(body_state_, deferred);
      return NGHTTP2_ERR_DEFERRED;
    }
  }
  const std::size_t byte_count = std::min(max_size, get_chunk().size() - chunk_offset_);
  flags |= NGHTTP2_DATA_FLAG_NO_COPY;
  if (body_state_ == last_chunk && chunk_offset_ + byte_count == get_chunk().size()) {
    flags |= NGHTTP2_DATA_FLAG_EOF;
    if (const header_list* const trailers = exchange_.get_response_trailers()) {
      const auto fields = context_.fields.make_trailer_fields(*trailers);
      const int result = nghttp2_submit_trailer(codec_, id_, fields.data(), fields.size());
      if (result == 0) flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    }
  }
  return static_cast<ssize_t>(byte_count);
}

std::string_view http2_stream::take_payload(std::size_t size) {
  assert(chunk_offset_ + size <= get_chunk().size());
  return get_chunk().substr(std::exchange(chunk_offset_, chunk_offset_ + size), size);
}

std::string_view http2_stream::get_chunk() const noexcept {
  if (!file_body_.content) return chunk_;
  return std::string_view{file_body_.content->bytes}.substr(file_body_.offset, file_body_.size);
}

void http2_stream::finish_sending() noexcept {
  if (is_sending()) --context_.sending_count;
  if (!has_response_finished()) set_http2_state(send_state_, http2_send_state::finished);
}

void http2_stream::on_response_sent() {
  finish_sending();
  clear_for_reuse(chunk_);
  file_body_ = {};
  chunk_charge_.set_size(0);
  if (has_request_ended()) return;
  // RFC 9113, section 8.1 allows a reset now, but some clients then drop the response. So the rest of the request is
  // discarded until the session calls `reset_after_early_response`.
  context_.has_early_response = true;
  set_http2_state(request_state_, http2_request_state::discarding);
  mark_ready();
}

bool http2_stream::reset_after_early_response(time_point deadline) {
  if (!has_response_finished() || has_request_ended() || is_closed_) return false;
  if (last_output_at_ > deadline) return true;
  nghttp2_submit_rst_stream(codec_, NGHTTP2_FLAG_NONE, id_, NGHTTP2_NO_ERROR);
  return false;
}

void http2_stream::submit_reset(std::uint32_t error_code) {
  if (has_response_finished()) return;
  finish_sending();
  nghttp2_submit_rst_stream(codec_, NGHTTP2_FLAG_NONE, id_, error_code);
}

void http2_stream::abort_if_window_exhausted() {
  if (!is_sending() || (get_chunk().empty() && body_pipe_ == nullptr)) return;
  const bool has_window = nghttp2_session_get_stream_remote_window_size(codec_, id_) > 0 &&
                          nghttp2_session_get_remote_window_size(codec_) > 0;
  if (has_window) return;
  if (!host_.has_input_ended()) return abort_response();  // The client is still there, so the response counts as cut.
  // If the response headers are still queued, the reset cancels them too.
  submit_reset(NGHTTP2_CANCEL);
  exchange_.disconnect();
}

void http2_stream::abort_response() {
  if (!is_sending()) return;
  submit_reset(NGHTTP2_CANCEL);
  exchange_.abandon_response();
}

}  // namespace lastcall
