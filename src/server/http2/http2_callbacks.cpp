// Binds an HTTP/2 session to nghttp2: its options, its allocator and its callbacks.

#include <algorithm>
#include <array>
#include <limits>
#include <new>
#include <utility>

#include "http/message/syntax.hpp"
#include "server/connection/session_host.hpp"
#include "server/http2/http2_allocator.hpp"
#include "server/http2/http2_session.hpp"
#include "server/limits/allocation_failure.hpp"

namespace lastcall {
namespace {

constexpr std::size_t http2_frame_header_size = 9;
/// The payload of the PING that follows the first GOAWAY.
constexpr std::array<std::uint8_t, 8> goaway_ping_payload{'l', 'a', 's', 't', 'c', 'a', 'l', 'l'};

std::string_view view_frame_bytes(const std::uint8_t* bytes, std::size_t size) noexcept {
  return {reinterpret_cast<const char*>(bytes), size};
}

bool is_message_frame(const nghttp2_frame_hd& header) noexcept {
  return header.type == NGHTTP2_HEADERS || header.type == NGHTTP2_DATA;
}

bool has_end_stream(const nghttp2_frame_hd& header) noexcept {
  return (header.flags & NGHTTP2_FLAG_END_STREAM) != 0;
}

bool is_goaway_ping_ack(const nghttp2_frame& frame) noexcept {
  return frame.hd.type == NGHTTP2_PING && (frame.hd.flags & NGHTTP2_FLAG_ACK) != 0 &&
         std::ranges::equal(frame.ping.opaque_data, goaway_ping_payload);
}

}  // namespace

struct http2_session::callbacks {
  /// Calls `action` with the session, and returns the result for nghttp2. No exception may propagate through nghttp2.
  static int run_callback(void* user_data, auto action) noexcept {
    auto& self = *static_cast<http2_session*>(user_data);
    try {
      action(self);
    } catch (...) {
      record_allocation_failure(self.host_.get_server());
      return NGHTTP2_ERR_CALLBACK_FAILURE;
    }
    return self.allowance_.is_exceeded() && !self.has_failed() ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
  }

  [[gnu::flatten]] static int receive_field(nghttp2_session* /*codec*/, const nghttp2_frame* /*frame*/,
                                            const std::uint8_t* name, std::size_t name_size, const std::uint8_t* value,
                                            std::size_t value_size, std::uint8_t /*flags*/, void* user_data) {
    return run_callback(user_data, [&](http2_session& self) {
      self.on_field(view_frame_bytes(name, name_size), view_frame_bytes(value, value_size));
    });
  }

  /// nghttp2 supplies only the header of a DATA frame, so the payload is copied once, from the stream to the output.
  [[gnu::flatten]] static int send_data_frame(nghttp2_session* /*codec*/, nghttp2_frame* /*frame*/,
                                              const std::uint8_t* header, std::size_t payload_size,
                                              nghttp2_data_source* source, void* user_data) {
    bool must_pause = false;
    const int result = run_callback(user_data, [&](http2_session& self) {
      std::string& output = self.host_.get_output();
      output += view_frame_bytes(header, http2_frame_header_size);
      output += static_cast<http2_stream*>(source->ptr)->take_payload(payload_size);
      must_pause = self.is_output_full();
    });
    return result == 0 && must_pause ? NGHTTP2_ERR_PAUSE : result;
  }

  static void register_all(nghttp2_session_callbacks* table) {
    nghttp2_session_callbacks_set_on_begin_frame_callback(
        table, [](nghttp2_session*, const nghttp2_frame_hd* header, void* user_data) {
          return run_callback(user_data, [&](http2_session& self) { self.on_frame_begin(*header); });
        });
    nghttp2_session_callbacks_set_on_begin_headers_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* user_data) {
          return run_callback(user_data, [&](http2_session& self) { self.on_headers_begin(*frame); });
        });
    nghttp2_session_callbacks_set_on_header_callback(table, receive_field);
    nghttp2_session_callbacks_set_send_data_callback(table, send_data_frame);
    // By default, nghttp2 drops a malformed field and passes on the rest of the request.
    nghttp2_session_callbacks_set_on_invalid_header_callback(
        table,
        [](nghttp2_session*, const nghttp2_frame*, const std::uint8_t*, std::size_t, const std::uint8_t*, std::size_t,
           std::uint8_t, void*) -> int { return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE; });
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(
        table, [](nghttp2_session* codec, std::uint8_t, std::int32_t id, const std::uint8_t* data, std::size_t size,
                  void* user_data) {
          // Only stream windows apply backpressure, so that one slow handler does not block the other streams.
          nghttp2_session_consume_connection(codec, size);
          return run_callback(user_data, [&](http2_session& self) {
            if (http2_stream* const stream = self.find_stream(id)) stream->on_data(view_frame_bytes(data, size));
          });
        });
    nghttp2_session_callbacks_set_on_frame_recv_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* user_data) {
          return run_callback(user_data, [&](http2_session& self) { self.on_frame_received(*frame); });
        });
    nghttp2_session_callbacks_set_on_frame_send_callback(
        table, [](nghttp2_session*, const nghttp2_frame* frame, void* user_data) {
          return run_callback(user_data, [&](http2_session& self) { self.on_frame_sent(*frame); });
        });
    nghttp2_session_callbacks_set_on_stream_close_callback(
        table, [](nghttp2_session*, std::int32_t id, std::uint32_t, void* user_data) {
          return run_callback(user_data, [&](http2_session& self) { self.on_stream_closed(id); });
        });
  }
};

nghttp2_session* http2_session::create_codec() {
  nghttp2_session_callbacks* table = nullptr;
  nghttp2_option* options = nullptr;
  nghttp2_session* codec = nullptr;
  const bool has_allocated = nghttp2_session_callbacks_new(&table) == 0 && nghttp2_option_new(&options) == 0;
  if (has_allocated) {
    callbacks::register_all(table);
    nghttp2_option_set_no_auto_window_update(options, 1);
    // Whitespace around a field value is trimmed, as in HTTP/1.
    nghttp2_option_set_no_rfc9113_leading_and_trailing_ws_validation(options, 1);
    // `allowance_` replaces the first two limits. Unlike them, it grows with the useful work of the connection.
    constexpr std::size_t no_limit = std::numeric_limits<std::int32_t>::max();
    nghttp2_option_set_stream_reset_rate_limit(options, no_limit, no_limit);
    nghttp2_option_set_max_continuations(options, no_limit);
    nghttp2_option_set_max_send_header_block_length(options, no_limit);
    nghttp2_mem allocator = make_http2_allocator(host_.get_resources().get_block_cache());
    nghttp2_session_server_new3(&codec, table, this, options, &allocator);
  }
  nghttp2_option_del(options);
  nghttp2_session_callbacks_del(table);
  if (codec == nullptr) throw std::bad_alloc{};
  return codec;
}

void http2_session::charge_frames(std::size_t count) noexcept {
  allowance_.consume_tokens(count, host_.now());
}

void http2_session::on_frame_begin(const nghttp2_frame_hd& header) {
  const bool is_empty_data = header.type == NGHTTP2_DATA && header.length == 0 && !has_end_stream(header);
  if (is_empty_data || (!is_message_frame(header) && header.type != NGHTTP2_WINDOW_UPDATE)) charge_frames();
  // Clients that estimate the bandwidth send PING frames as data flows, so a DATA frame adds a token.
  if (header.type == NGHTTP2_DATA && header.length > 0) allowance_.add_token();
}

void http2_session::on_headers_begin(const nghttp2_frame& frame) {
  const std::int32_t id = frame.hd.stream_id;
  header_block_stream_ = frame.headers.cat == NGHTTP2_HCAT_REQUEST ? open_stream(id) : find_stream(id);
}

void http2_session::on_field(std::string_view name, std::string_view value) {
  // One byte of HPACK can expand to a field of 4 KiB, so a dropped field is charged by its size.
  constexpr std::size_t bytes_per_token = 256;
  const bool is_stored =
      header_block_stream_ != nullptr && header_block_stream_->on_field(name, http::trim_whitespace(value));
  if (!is_stored) charge_frames((name.size() + value.size()) / bytes_per_token);
}

void http2_session::on_frame_received(const nghttp2_frame& frame) {
  if (goaway_state_ == http2_goaway_state::announced && is_goaway_ping_ack(frame)) submit_final_goaway();
  if (!is_message_frame(frame.hd)) return;
  const bool is_headers = frame.hd.type == NGHTTP2_HEADERS;
  http2_stream* const stream =
      is_headers ? std::exchange(header_block_stream_, nullptr) : find_stream(frame.hd.stream_id);
  if (stream == nullptr) return;
  if (is_headers) stream->on_headers_end();
  if (has_end_stream(frame.hd)) stream->on_request_end();
}

void http2_session::on_frame_sent(const nghttp2_frame& frame) {
  // nghttp2 sends a queued PING before any other frame, so the PING is submitted only after the GOAWAY.
  if (frame.hd.type == NGHTTP2_GOAWAY && goaway_state_ == http2_goaway_state::announced) {
    nghttp2_submit_ping(codec_.get(), NGHTTP2_FLAG_NONE, goaway_ping_payload.data());
  }
  if (frame.hd.type == NGHTTP2_RST_STREAM && frame.rst_stream.error_code != NGHTTP2_NO_ERROR) charge_frames();
  if (!is_message_frame(frame.hd)) return;
  responses_.mark_response_frame();
  allowance_.add_token();
  if (http2_stream* const stream = has_end_stream(frame.hd) ? find_stream(frame.hd.stream_id) : nullptr) {
    if (!stream->get_exchange().was_cut()) responses_.mark_response_end();
    stream->on_response_sent();
  }
  if (frame.hd.type != NGHTTP2_DATA) return;
  // `send_data_frame` has already written this frame. Any other frame is written and recorded after this callback.
  last_data_sent_at_ = host_.now();
  record_output(http2_frame_header_size + frame.hd.length);
}

void http2_session::on_stream_closed(std::int32_t id) {
  http2_stream* const stream = find_stream(id);
  if (stream == header_block_stream_) header_block_stream_ = nullptr;
  if (stream != nullptr) stream->on_closed();
}

}  // namespace lastcall
