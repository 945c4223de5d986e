#pragma once

#include <algorithm>
#include <array>
#include <cassert>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>

#include "server/request/request_statistics.hpp"
#include "server/server_context.hpp"

namespace lastcall {

enum class request_outcome : std::uint8_t {
  pending,   ///< The request has no final response. It is not counted if its client disconnects now.
  finished,  ///< The handler returned, or the server responded to a malformed request.
  failed,    ///< The handler threw or timed out, or its response did not fit in memory.
  rejected,  ///< The request got 503, and its handler never ran.
  cut,       ///< The server aborted the request or its response. The stop report counts it as lost.
};

constexpr bool is_valid_transition(request_outcome from, request_outcome to) noexcept {
  using enum request_outcome;
  constexpr auto transitions = std::to_array<std::pair<request_outcome, request_outcome>>({
      {pending, finished},
      {pending, failed},
      {pending, rejected},
      {pending, cut},
      {finished, failed},  // The response does not fit in memory, or its filter has thrown.
      {finished, cut},     // This and the next two occur when the response cannot be sent.
      {failed, cut},
      {rejected, cut},
  });
  return std::ranges::contains(transitions, std::pair{from, to});
}

/// Records one request in the stop report, the counters, the metrics and the log. Each `target` parameter is the
/// request's route, or null if its head was never parsed.
class request_recorder {
 public:
  /// nginx's status for a request whose client disconnected before the response.
  static constexpr int client_closed_status = 499;

  request_recorder(const server_context& server, request_statistics& statistics, time_point opened_at,
                   std::uint64_t serial) noexcept
      : server_{server}, statistics_{statistics}, opened_at_{opened_at}, serial_{serial} {}

  [[nodiscard]] time_point get_open_time() const noexcept { return opened_at_; }
  /// Returns the value of `request::id`.
  [[nodiscard]] std::string get_request_id(const request& incoming) const;

  [[nodiscard]] request_outcome get_outcome() const noexcept { return outcome_; }
  /// Returns true if the request counts as finished, which includes a failed request.
  [[nodiscard]] bool is_finished() const noexcept {
    return outcome_ == request_outcome::finished || outcome_ == request_outcome::failed;
  }
  void set_outcome(request_outcome outcome) noexcept {
    assert(is_valid_transition(outcome_, outcome));
    outcome_ = outcome;
  }
  /// Sets the outcome to `cut` and reports it at once, because the handler might never return. Repeated calls are
  /// ignored.
  void record_cut(const route* target);
  void log_failure(const request& incoming, const route& target, std::string reason) const;
  /// Logs the message, the type and the nested causes of `failure`.
  void log_failure(const request& incoming, const route& target, const std::exception_ptr& failure) const;

  /// Counts WebSocket messages that never ran, because a drain was closing their connection.
  void count_rejected_messages(std::size_t count) noexcept {
    statistics_.rejected_count.add(static_cast<std::int64_t>(count));
  }
  /// Updates the counts from which a supervisor derives the error rate.
  void count_response(const route* target, int status) noexcept {
    if (target != nullptr && target->is_probe()) return;
    statistics_.response_count.add(1);
    if (status >= 500) statistics_.server_error_count.add(1);
  }
  /// Records `status` and the latency when the head of `outgoing` is sent. With an access log, it also adds the
  /// request id to `outgoing`. Call it only if `server_context::records_requests` is true.
  void record_response(const request& incoming, const route* target, response& outgoing, int status);
  /// Counts the outcome and writes the access log record. Call it once, when the request has ended. The record has the
  /// log fields among `values` and `later_values`.
  void record_end(const request& incoming, const route* target, const detail::request_values& values,
                  const detail::request_values& later_values) noexcept {
    if (is_finished()) statistics_.finished_count.add(1);
    if (outcome_ == request_outcome::failed) statistics_.failed_count.add(1);
    if (outcome_ == request_outcome::rejected) statistics_.rejected_count.add(1);
    if (server_.records_requests()) record_access(incoming, target, values, later_values);
  }

 private:
  void record_status(const route* target, int status);
  void record_access(const request& incoming, const route* target, const detail::request_values& values,
                     const detail::request_values& later_values) noexcept;
  void write_failure(const request& incoming, const route& target, const log_fields& details) const;
  [[nodiscard]] bool needs_access_log(const route* target) const noexcept;

  const server_context& server_;
  request_statistics& statistics_;
  time_point opened_at_;
  std::uint64_t serial_;
  int status_ = 0;  ///< It is 0 until a response has been recorded.
  request_outcome outcome_ = request_outcome::pending;
};

}  // namespace lastcall
