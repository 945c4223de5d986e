#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "client/response_reader.hpp"
#include "drill/clients/client_connection.hpp"
#include "drill/options.hpp"

namespace lastcall::drill {

/// The part of a request that `http1_client::send_request` sends.
enum class request_part : std::uint8_t { whole, half_of_head, all_but_last_byte };

/// An HTTP/1.1 client that sends one request at a time and never retries. It reuses its connection if it can.
class http1_client : public client_connection {
 public:
  http1_client(simulated_network& network, request_message request);

  /// Starts a request and sends `part` of it. The previous request must have ended.
  void send_request(request_part part = request_part::whole);
  /// Sends the bytes that `send_request` withheld. Returns false if there are none, or if the request has ended.
  bool send_remainder();
  /// Declares that the request will never be completed. A missing or failed response then is not a loss, and the client
  /// keeps the connection open whatever it receives.
  void mark_stalled() noexcept { mode_ = client_mode::stalled; }
  /// Keeps the current connection, or a new one, open without sending. `get_request` then describes the idle period.
  void hold_idle();

  /// Returns the record of the latest request. Requires an earlier `send_request` or `hold_idle`.
  [[nodiscard]] const request_record& get_request() const noexcept { return *record_; }
  [[nodiscard]] bool has_pending_request() const noexcept { return record_ != nullptr && record_->is_pending(); }
  [[nodiscard]] bool has_response_head() const noexcept { return reader_.get_framing().has_head; }
  /// Returns true if the response has no length and no chunks, so that only a close can end it.
  [[nodiscard]] bool is_response_close_delimited() const noexcept {
    return !reader_.get_framing().done && reader_.get_framing().ends_with_connection();
  }
  [[nodiscard]] bool has_reused_connection() const noexcept { return reuse_count_ > 0; }

 protected:
  /// Ends the pending request, whose response is complete.
  void complete_response();
  [[nodiscard]] const response& get_response_head() const noexcept { return response_head_; }

 private:
  /// A client starts in `normal`, and can change once, with `mark_stalled` or `hold_idle`.
  enum class client_mode : std::uint8_t { normal, stalled, idle };

  /// Receives each chunk of the response body, or of the stream after a 101.
  virtual void handle_body(std::string_view /*chunk*/) {}
  /// Returns an `end_reason` if a response that is complete for HTTP is a loss for the protocol in its body.
  [[nodiscard]] virtual std::optional<std::string> get_body_error() const { return std::nullopt; }
  /// Is called after the outcome of a request has been recorded.
  virtual void handle_request_end() {}

  void handle_input(std::string_view bytes) final;
  void handle_disconnect(disconnect_cause cause) final;
  void send_on_new_connection();
  void end_request(request_outcome outcome, std::string_view reason);
  [[nodiscard]] std::size_t get_part_size(request_part part) const noexcept;
  [[nodiscard]] std::uint64_t get_written_request_size() const noexcept { return get_written_size() - request_offset_; }
  [[nodiscard]] bool is_expecting_response() const noexcept;
  [[nodiscard]] bool can_reuse_connection() const noexcept;

  const bool is_head_request_;
  const bool uses_keep_alive_;
  const std::string request_bytes_;
  const int client_index_ = network_.add_client();
  client_mode mode_ = client_mode::normal;
  http_client::response_reader reader_;
  response response_head_;
  request_record* record_ = nullptr;
  std::size_t sent_size_ = 0;         ///< The size of the prefix of `request_bytes_` that is written or in transit.
  std::uint64_t request_offset_ = 0;  ///< The position of the latest request in the connection's output.
  /// When the latest request is due at the service. It is empty for the first request on a connection.
  std::optional<time_point> arrival_time_;
  int reuse_count_ = 0;
};

}  // namespace lastcall::drill
