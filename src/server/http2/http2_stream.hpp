#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <list>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <boost/intrusive/list.hpp>
#include <nghttp2/nghttp2.h>

#include "http/http2/fields.hpp"
#include "io/block_cache.hpp"
#include "io/file_slice.hpp"
#include "server/http2/http2_state.hpp"
#include "server/request/exchange.hpp"

namespace lastcall {

class http2_stream;
using http2_stream_list = std::list<http2_stream, block_allocator<http2_stream>>;
using http2_ready_hook = boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;

/// Sets `current` to `next_state`, which the state's `is_valid_transition` must allow.
template <class State>
void set_http2_state(State& current, State next_state) noexcept {
  assert(is_valid_transition(current, next_state));
  current = next_state;
}

/// The state that the streams of one connection share with their session.
struct http2_stream_context {
  session_host& host;
  nghttp2_session* codec;
  http::http2_field_list fields;
  /// The streams that have pending work. The session visits only these, so idle streams cost no time.
  boost::intrusive::list<http2_stream, boost::intrusive::base_hook<http2_ready_hook>,
                         boost::intrusive::constant_time_size<false>>
      ready_streams;
  std::size_t stream_count = 0;
  /// The number of open streams in `http2_send_state::sending`.
  std::size_t sending_count = 0;
  /// A stream sets it when it submits a body without charging it. The session clears it; see `charge_unsent_body`.
  bool has_uncharged_body = false;
  /// A stream sets it when its response ends before its request. The session clears it.
  bool has_early_response = false;
};

/// One request on an HTTP/2 connection. nghttp2's callbacks only record what has arrived, and `process_events` acts on
/// it after the whole read. A request that is reset within the same read therefore never runs.
class http2_stream final : public http2_ready_hook, public exchange_observer, poller::watcher {
 public:
  http2_stream(http2_stream_context& shared_context, std::int32_t id);
  http2_stream(const http2_stream&) = delete;
  http2_stream& operator=(const http2_stream&) = delete;
  ~http2_stream();

  void mark_ready() noexcept override;
  void on_suspended_handler_returned() override;
  poller::waker get_waker() override;

  // nghttp2's callbacks call these.
  /// Returns false if the field exceeds `max_header_bytes`, and so is dropped.
  bool on_field(std::string_view name, std::string_view value);
  void on_headers_end();
  void on_data(std::string_view data);
  void on_request_end();
  /// Returns the payload of the DATA frame for which `prepare_data_frame` has returned `size`.
  [[nodiscard]] std::string_view take_payload(std::size_t size);
  void on_response_sent();
  void on_closed();

  /// Passes new input to the exchange, and new output to nghttp2. If `is_overloaded` is true, a request whose handler
  /// has not started gets 503.
  void process_events(bool is_overloaded);
  /// Charges a buffered response body to the memory budget, unless it has been sent. A small body is normally sent in
  /// the `receive` that submits it, and then never writes to the budget, which all event loops share.
  void charge_unsent_body() noexcept;
  [[nodiscard]] std::size_t get_buffered_bytes() const noexcept;
  /// Returns true if only the client can advance the stream, and it has not done so after `since`.
  [[nodiscard]] bool is_stalled(time_point since) const noexcept;
  /// A reset stream remains until its handler ends, so that it still counts against `max_streams`.
  [[nodiscard]] bool is_removable() const noexcept { return is_closed_ && !exchange_.is_handling(); }

  /// Rejects an incomplete request with `failure`. If `is_cut` is true, the request is counted as cut.
  void abort_input(const http::protocol_error& failure, bool is_cut);
  /// Enforces `body_timeout` and `write_timeout`. `last_data_sent_at` is the time at which any stream last sent data.
  void enforce_timeouts(time_point last_data_sent_at);
  /// Resets a response that is being sent. During a stop, the request is counted as cut.
  void abort_response();
  /// Resets a response that waits for a WINDOW_UPDATE. Call it once the client's input has ended, or in a cut.
  void abort_if_window_exhausted();
  /// Resets the stream if its response ended by `deadline` and its request is still incomplete. Returns true if the
  /// response ended after `deadline`, so that a later call is needed.
  bool reset_after_early_response(time_point deadline);
  [[nodiscard]] exchange& get_exchange() const noexcept { return exchange_; }

  http2_stream_list::iterator position;  ///< The stream's node in the session's list.

 private:
  [[nodiscard]] bool has_request_ended() const noexcept { return receive_state_ == http2_receive_state::ended; }
  [[nodiscard]] bool has_response_finished() const noexcept { return send_state_ == http2_send_state::finished; }
  [[nodiscard]] bool is_sending() const noexcept { return send_state_ == http2_send_state::sending && !is_closed_; }
  [[nodiscard]] bool is_deferred() const noexcept { return body_state_ == http2_body_state::deferred; }
  void on_events(std::uint32_t events) override;

  // http2_stream.cpp defines these.
  void process_input(bool is_overloaded);
  void read_head();
  [[nodiscard]] bool exceeds_body_limit() const noexcept;
  void read_body();
  void reject_request(const http::protocol_error& failure);
  void release_window();
  void enlarge_window();

  // http2_response.cpp defines these.
  void process_output();
  [[nodiscard]] std::span<const nghttp2_nv> make_fields(const response& head, std::optional<std::uint64_t> length);
  void submit_interim(std::span<const nghttp2_nv> fields);
  void submit_response(response& outgoing);
  /// Implements nghttp2's `read_callback`. Returns the size of the next payload, which `take_payload` supplies.
  ssize_t prepare_data_frame(std::size_t max_size, std::uint32_t& flags);
  /// Returns the bytes of `file_body_` or of `chunk_`.
  [[nodiscard]] std::string_view get_chunk() const noexcept;
  void finish_sending() noexcept;
  void submit_reset(std::uint32_t error_code);

  http2_stream_context& context_;
  session_host& host_;
  nghttp2_session* codec_;
  exchange& exchange_;
  std::optional<poller::registration> registration_;

  std::string pending_body_;  ///< The request's DATA that has not been passed to the exchange.
  std::uint64_t received_body_bytes_ = 0;
  std::size_t unreleased_window_bytes_ = 0;  ///< The received bytes for which no WINDOW_UPDATE has been granted.
  memory_charge window_charge_;
  time_point last_input_at_;

  byte_pipe* body_pipe_ = nullptr;  ///< It is null unless the response is streamed.
  std::string chunk_;               ///< The part of the response body that is being sent.
  file_slice file_body_;            ///< The body of a file response that is in memory. It replaces `chunk_`.
  std::size_t chunk_offset_ = 0;
  memory_charge chunk_charge_;
  time_point last_output_at_;

  std::int32_t id_;
  http2_receive_state receive_state_ = http2_receive_state::head;
  http2_request_state request_state_ = http2_request_state::head;
  http2_send_state send_state_ = http2_send_state::pending;
  http2_body_state body_state_ = http2_body_state::streaming;
  bool is_closed_ = false;  ///< nghttp2 has closed the stream. The states above then keep their last values.
  bool has_oversized_fields_ = false;
  bool expects_continue_ = false;
  bool has_large_window_ = false;
};

}  // namespace lastcall
