#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include "io/memory_budget.hpp"
#include "io/timer.hpp"
#include "server/connection/session.hpp"
#include "server/http2/http2_frame_allowance.hpp"
#include "server/http2/http2_response_tracker.hpp"
#include "server/http2/http2_state.hpp"
#include "server/http2/http2_stream.hpp"

namespace lastcall {

/// Implements HTTP/2 on nghttp2. It owns the streams of one connection, and closes gracefully with two GOAWAY frames;
/// see `http2_goaway_state`.
class http2_session final : public session {
 public:
  explicit http2_session(session_host& host);
  ~http2_session() override = default;

  receive_result receive(std::string_view input) override;
  [[nodiscard]] wait_state get_wait_state() const noexcept override;
  [[nodiscard]] bool can_accept_input() const noexcept override;
  [[nodiscard]] std::size_t get_buffered_bytes() const noexcept override;
  [[nodiscard]] bool is_stalled(time_point since) const noexcept override;
  void abort_input(input_failure reason) override;
  void on_peer_closed(bool is_disconnected) override;
  void begin_graceful_close() override;
  void abort_responses() override;
  [[nodiscard]] work_item count_undelivered_responses(std::size_t byte_count) const override;

 private:
  struct callbacks;

  // http2_callbacks.cpp defines these. They handle nghttp2's callbacks.
  [[nodiscard]] nghttp2_session* create_codec();
  void on_frame_begin(const nghttp2_frame_hd& header);
  void on_headers_begin(const nghttp2_frame& frame);
  void on_field(std::string_view name, std::string_view value);
  void on_frame_received(const nghttp2_frame& frame);
  void on_frame_sent(const nghttp2_frame& frame);
  void on_stream_closed(std::int32_t id);
  void charge_frames(std::size_t count = 1) noexcept;

  // http2_session.cpp defines these.
  [[nodiscard]] bool has_failed() const noexcept { return input_state_ >= http2_input_state::failed; }
  void mark_failed() noexcept;
  [[nodiscard]] bool can_run_requests() const noexcept;
  [[nodiscard]] bool is_finished() const noexcept;
  /// Returns null for a stream that was refused or has closed.
  [[nodiscard]] http2_stream* find_stream(std::int32_t id) const noexcept;
  /// Returns null if it refuses the stream.
  http2_stream* open_stream(std::int32_t id);
  void process_ready_streams();
  void remove_closed_streams();
  void start_early_response_timer();
  /// Resets each stream whose request is incomplete, and whose response ended by `deadline`.
  void reset_streams_after_early_responses(time_point deadline);
  void enforce_stream_timeouts();
  void charge_unsent_bodies() noexcept;
  void submit_final_goaway();

  // http2_frames.cpp defines these.
  void read_frames(std::string_view input);
  [[nodiscard]] bool is_output_full() const noexcept;
  void record_output(std::size_t frame_size);
  /// Writes DATA frames, and at most one frame of another type after them. Returns false if it wrote no such frame,
  /// because nghttp2 has none or the DATA frames have filled the output.
  bool write_frame();
  void write_frames();

  session_host& host_;
  memory_charge connection_charge_;
  std::unique_ptr<nghttp2_session, void (*)(nghttp2_session*)> codec_;
  http2_stream_context stream_context_{.host = host_, .codec = codec_.get()};
  http2_stream_list streams_;
  http2_stream* header_block_stream_ = nullptr;  ///< The stream whose header block is arriving, if any.
  timer early_response_timer_;
  http2_response_tracker responses_;
  http2_frame_allowance allowance_;
  time_point last_data_sent_at_;
  time_point next_timeout_check_;
  http2_goaway_state goaway_state_ = http2_goaway_state::none;
  http2_input_state input_state_ = http2_input_state::open;
  bool has_client_left_ = false;
  /// It is false if `abort_input` found no stream. A client that is reading a response sends WINDOW_UPDATE frames.
  bool expects_input_after_close_ = true;
};

}  // namespace lastcall
