// Passes a connection's input to nghttp2, and nghttp2's frames to the connection's output.

#include <algorithm>

#include "server/connection/session_host.hpp"
#include "server/http2/http2_session.hpp"
#include "server/limits/allocation_failure.hpp"

namespace lastcall {

void http2_session::read_frames(std::string_view input) {
  const auto get_queue_size = [this] { return nghttp2_session_get_outbound_queue_size(codec_.get()); };
  const std::size_t previous_queue_size = get_queue_size();
  const auto result =
      nghttp2_session_mem_recv(codec_.get(), reinterpret_cast<const std::uint8_t*>(input.data()), input.size());
  if (result == NGHTTP2_ERR_NOMEM) record_allocation_failure(host_.get_server());
  if (result < 0) {
    mark_failed();
    nghttp2_session_terminate_session(codec_.get(),
                                      allowance_.is_exceeded() ? NGHTTP2_ENHANCE_YOUR_CALM : NGHTTP2_PROTOCOL_ERROR);
    return;
  }
  // Most connection errors only queue a GOAWAY, and nghttp2 does not expose them until that frame has been sent.
  if (get_queue_size() <= previous_queue_size) return;
  for (bool has_written = true; has_written && get_queue_size() > 0;) has_written = write_frame();
}

// Larger writes cost the kernel less for each byte, but whatever the socket does not accept must be queued.
bool http2_session::is_output_full() const noexcept {
  constexpr std::size_t max_batch_size = std::size_t{128} << 10U;
  return host_.is_output_full(std::min(max_batch_size, host_.get_server().buffer_memory->get_stream_capacity()));
}

void http2_session::record_output(std::size_t frame_size) {
  const bool is_response = responses_.record_frame(frame_size);
  if (is_response) host_.mark_response_output();
}

[[gnu::flatten]] bool http2_session::write_frame() {
  if (input_state_ == http2_input_state::broken) return false;
  const std::uint8_t* frame = nullptr;
  const auto result = nghttp2_session_mem_send(codec_.get(), &frame);
  if (result == NGHTTP2_ERR_NOMEM) record_allocation_failure(host_.get_server());
  if (result < 0) {
    // An exceeded allowance fails a callback only once. Every other failure is that of an allocation.
    const bool is_flooded = allowance_.is_exceeded() && !has_failed();
    set_http2_state(input_state_, is_flooded ? http2_input_state::failed : http2_input_state::broken);
  }
  if (result <= 0) return false;
  const auto size = static_cast<std::size_t>(result);
  host_.get_output().append(reinterpret_cast<const char*>(frame), size);
  record_output(size);
  return true;
}

void http2_session::write_frames() {
  // A failed session is not called again, so it must write its GOAWAY even if the output is full.
  for (bool has_written = true; has_written && (has_failed() || !is_output_full());) has_written = write_frame();
  if (responses_.needs_pruning())
    responses_.remove_delivered(host_.get_undelivered_bytes() + host_.get_output().size());
}

}  // namespace lastcall
