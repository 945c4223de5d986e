#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include <boost/intrusive/list_hook.hpp>

#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>

#include "client/connection.hpp"
#include "proxy/upstream/backend.hpp"
#include "proxy/upstream/origin_tracker.hpp"

namespace lastcall::proxy {

class upstream_pool;

/// Pairs a client's request with a connection to the app. Its destructor returns the connection to the pool.
class upstream_lease
    : public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  /// Creates an empty lease, which converts to false.
  upstream_lease() = default;
  upstream_lease(std::shared_ptr<upstream_pool> pool, std::shared_ptr<http_client::connection> upstream,
                 request& downstream);
  upstream_lease(upstream_lease&& other) noexcept { swap(other); }
  upstream_lease& operator=(upstream_lease other) noexcept {
    swap(other);
    return *this;
  }
  ~upstream_lease();

  explicit operator bool() const noexcept { return upstream_ != nullptr; }
  http_client::connection* operator->() const noexcept { return upstream_.get(); }
  [[nodiscard]] const std::shared_ptr<http_client::connection>& get_upstream() const noexcept { return upstream_; }
  [[nodiscard]] bool is_connected() const noexcept {
    return upstream_ && upstream_->is_open() && !upstream_->is_connecting();
  }
  [[nodiscard]] request& get_downstream() const noexcept { return *downstream_; }
  [[nodiscard]] backend& get_backend() const noexcept;
  [[nodiscard]] const std::shared_ptr<backend>& share_backend() const noexcept;

  /// Makes the event loop prefer other backends for a short time.
  void record_connect_failure() const;
  /// Call this immediately before the request is sent.
  void record_send();
  /// Moves the response head out of the connection's parser, and counts it.
  [[nodiscard]] response take_response_head();

  /// Reads as `http_client::connection::receive` does. If the proxy has closed the connection, it throws the error that
  /// caused the close, or else `stream_closed`. It throws `http::invalid_response` if a crash ended the body.
  void receive(std::string& body, std::size_t max_bytes) const {
    if (!upstream_->is_open()) throw_close_error();
    upstream_->receive(body, max_bytes);
    if (origin_tracker_) throw_if_ended_by_crash();
  }
  /// Reads as `http_client::connection::splice_body` does, and throws as `receive` does.
  void splice_body(splice_pipe& pipe, std::string& tail, std::size_t max_bytes) const {
    upstream_->splice_body(pipe, tail, max_bytes);
    if (origin_tracker_) throw_if_ended_by_crash();
  }
  /// Makes a FIN from the client shut down the output to the app.
  void forward_client_close();

  /// Logs that the app sent no valid response, and returns the error response for the client. If `is_draining()`, it
  /// also cuts the request.
  response report_failure(const http::invalid_response& error);
  /// Logs `reason`, aborts the request and counts it as cut.
  void cut_request(const std::string& reason);
  /// Logs `count` WebSocket messages from `sender` that were not forwarded, and counts them as cut.
  void report_dropped_messages(std::size_t count, std::string_view sender) const;
  /// Logs `count` WebSocket messages that arrived after their client was sent a close frame, and counts them as
  /// rejected.
  void report_rejected_messages(std::size_t count) const;

  /// Marks the response as a stream that the pool may close early. When the pool requests that, and again whenever the
  /// close deadline changes, it calls `callback` and wakes the reader of the connection.
  void on_close_request(std::function<void()> callback);
  [[nodiscard]] bool is_close_requested() const noexcept { return state_ == lease_state::close_requested; }
  /// Returns the time until which the stream may delay a requested close to finish a reply.
  [[nodiscard]] time_point get_close_deadline() const noexcept;
  /// Returns true if the app is retiring or the proxy is stopping.
  [[nodiscard]] bool is_draining() const noexcept;

 private:
  friend upstream_pool;

  /// forwarding -> close_requested (`request_close`), and both of them -> cut (`abort_request`).
  enum class lease_state : std::uint8_t { forwarding, close_requested, cut };

  /// The state in the backend's counters: pending -> succeeded (`take_response_head`), and both of them -> failed.
  enum class outcome : std::uint8_t { pending, succeeded, failed };

  void increment_counter(backend::counter name) const noexcept;
  void record_failure() noexcept;
  void throw_if_ended_by_crash() const;
  void swap(upstream_lease& other) noexcept;
  void request_close();
  void abort_request(response failure);
  void log_failure(std::string message, log_level level = log_level::error) const;
  [[noreturn]] void throw_close_error() const;

  std::shared_ptr<upstream_pool> pool_;
  std::shared_ptr<http_client::connection> upstream_;
  request* downstream_ = nullptr;
  std::function<void()> on_close_request_;
  /// It exists while the response has, or is likely to have, a body that ends with the connection.
  std::unique_ptr<origin_tracker> origin_tracker_;
  time_point sent_at_;
  lease_state state_ = lease_state::forwarding;
  outcome outcome_ = outcome::pending;
};

}  // namespace lastcall::proxy
