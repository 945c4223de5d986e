#pragma once

#include <cassert>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "http/http1/request_parser.hpp"
#include "http/http1/response_writer.hpp"
#include "server/connection/session.hpp"
#include "server/http1/http1_response_tracker.hpp"
#include "server/http1/http1_state.hpp"
#include "server/request/exchange.hpp"

namespace lastcall {

/// The progress of one HTTP/1 response. One assignment resets it for each request.
struct http1_write_state {
  byte_pipe* body_pipe = nullptr;  ///< It is set once the head of a streamed response has been written.
  http1_probe_state probe = http1_probe_state::none;
  bool is_chunked = false;
  bool is_last = false;            ///< The connection closes after this response.
  bool has_deferred_head = false;  ///< The head has waited once for buffered input to be parsed.
};

/// What an HTTP/1 session needs only during a request. It is pooled, so that an idle connection does not hold it.
struct http1_request {
  http::http1_parser parser;
  http1_write_state output;
};

/// Implements HTTP/1.0 and HTTP/1.1: it runs one request at a time, and closes gracefully with `Connection: close` on
/// the last response. Every connection starts with this session. The HTTP/2 preface or a 101 response replaces it.
class http1_session final : public session {
 public:
  /// `has_inherited_response` is true if a previous process has sent a response on the connection.
  explicit http1_session(session_host& host, bool has_inherited_response = false) noexcept : host_{host} {
    if (has_inherited_response) responses_.add_inherited_response();
  }
  ~http1_session() override;

  receive_result receive(std::string_view input) override;
  [[nodiscard]] wait_state get_wait_state() const noexcept override;
  [[nodiscard]] bool can_accept_input() const noexcept override;
  [[nodiscard]] std::size_t get_buffered_bytes() const noexcept override;
  [[nodiscard]] bool is_between_requests() const noexcept override { return read_state_ == http1_read_state::idle; }
  std::ptrdiff_t splice_input(int socket) override;
  [[nodiscard]] std::size_t get_max_read_size() const noexcept override;
  void abort_input(input_failure reason) override;
  void on_peer_closed(bool is_disconnected) override;
  [[nodiscard]] work_item count_undelivered_responses(std::size_t byte_count) const override {
    return responses_.count_responses_in_tail(byte_count);
  }

 private:
  void set_read_state(http1_read_state next_state) noexcept {
    assert(is_valid_transition(read_state_, next_state));
    read_state_ = next_state;
  }
  void set_probe_state(http1_probe_state next_state) noexcept {
    assert(is_valid_transition(request_->output.probe, next_state));
    request_->output.probe = next_state;
  }
  /// Returns true if the session will parse no more of the current request.
  [[nodiscard]] bool has_finished_reading() const noexcept {
    return read_state_ == http1_read_state::complete || read_state_ == http1_read_state::failed;
  }

  // http1_session.cpp defines these. A function that takes `input` removes the bytes that it consumes, and returns
  // false if it can do nothing more with the rest.
  [[nodiscard]] bool can_switch_to_http2() const noexcept;
  [[nodiscard]] bool is_waiting_for_upload_handler() const noexcept;
  bool read_request(std::string_view& input);
  bool begin_request(std::string_view& input);
  bool read_head(std::string_view& input);
  bool read_body(std::string_view& input);
  void consume_input(std::string_view& input, std::size_t byte_count) noexcept;
  void reduce_drain_input_limit(std::size_t byte_count) noexcept;
  void complete_request();
  void reject_request(const http::protocol_error& failure);
  void end_request() noexcept;

  // http1_response.cpp defines these. `pending_input` is the size of the input that has not been parsed.
  /// Returns true if the response is complete. After a 101 response, it sets `successor`.
  bool write_response(std::size_t pending_input, std::unique_ptr<session>& successor);
  void write_interim_output();
  [[nodiscard]] bool must_defer_head(std::size_t pending_input) const noexcept;
  void update_drain_input_limit(std::size_t pending_input);
  [[nodiscard]] bool must_close_after(const response& outgoing) const noexcept;
  void write_final_head(response& outgoing, std::size_t pending_input);
  void write_status_and_headers(const response& head, http::generated_fields fields);
  void complete_status_probe(std::size_t status_line_offset);
  void write_complete_body(response& outgoing);
  void write_body_bytes(std::string&& bytes);
  /// Returns true if the stream has ended or failed.
  bool write_stream(std::size_t pending_input);
  void write_chunk(std::string&& chunk);
  /// These two write the framing around `size` bytes of a streamed body, if it is chunked.
  void begin_chunk(std::size_t size);
  void end_chunk();
  void abort_stream(std::size_t pending_input);
  void end_response(std::size_t pending_input);

  // http1_splice.cpp defines these.
  /// Returns null unless the next body bytes are to be spliced.
  [[nodiscard]] splice_sink* find_splice_sink() const noexcept;
  [[nodiscard]] bool is_splice_sink_blocked() const noexcept;
  void write_spliced_chunk();

  session_host& host_;
  exchange* exchange_ = nullptr;  ///< It is null while `read_state_` is `idle`, and after a 101 response.
  std::unique_ptr<http1_request> request_;
  http1_response_tracker responses_;
  /// In a drain, the unparsed part of the input that had arrived when the first response was written.
  std::uint32_t drain_input_limit_ = unset_byte_count;
  http1_read_state read_state_ = http1_read_state::idle;
  bool has_skipped_empty_line_ = false;
  bool has_client_left_ = false;
};

}  // namespace lastcall
