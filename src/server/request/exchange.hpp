#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/intrusive/list_hook.hpp>

#include "http/message/protocol_error.hpp"
#include "io/byte_pipe.hpp"
#include "os/net/address.hpp"
#include "server/request/admission_policy.hpp"
#include "server/request/cancellation_state.hpp"
#include "server/request/handler_runner.hpp"
#include "server/request/request_body.hpp"
#include "server/request/request_recorder.hpp"
#include "server/request/response_state.hpp"

namespace lastcall {

class session_host;
class dispatcher;
class event_loop;
class file_cache;
struct file_slice;

/// A session with concurrent requests attaches an observer to each, so that it visits only those that have changed.
class exchange_observer {
 public:
  /// Reports that the exchange has new work for the session. The connection is processed after this call.
  virtual void mark_ready() noexcept = 0;
  /// Reports that a handler has returned after it suspended. The observer processes the connection, at once or later.
  virtual void on_suspended_handler_returned() = 0;
  /// Returns a waker that calls `mark_ready` and processes the connection.
  virtual poller::waker get_waker() = 0;

 protected:
  ~exchange_observer() = default;
};

/// All that an `exchange` knows about its current request, apart from the parsed message. It is constructed for each
/// request, so no field can leak into the next one.
struct exchange_state {
  exchange_state(dispatcher& owner, detail::request_parts& parts, session_host& request_host,
                 exchange_observer* request_observer) noexcept;

  session_host* host;  ///< It is null once the session has called `exchange::close`.
  exchange_observer* observer;
  const route* matched_route = nullptr;
  std::shared_ptr<const std::string> certificate_subject;
  os::ip_address peer_address;
  bool is_late;                   ///< The request was opened at or after last call.
  bool has_saved_values = false;  ///< `exchange::save_values` has been called.
  int original_error_status = 0;  ///< The status of the last error that was passed to `on_error`.
  request_body body;
  cancellation_state cancellation;
  response_state response;
  request_recorder recorder;
};

/// One request and its response, for any protocol. It connects a session to the route's handler:
///
///   1. The session calls `dispatcher::open_exchange`, parses the head, and calls `match_route`.
///   2. The session fills the `request_body`, and calls `finish_request`.
///   3. The `admission_policy` accepts the request, and the `handler_runner` runs the handler.
///   4. The session takes the response from the `response_state` with `commit_response`, and calls `close`.
///   5. When the handler has ended too, the `request_recorder` counts the request, and the dispatcher recycles the
///      exchange.
///
/// Use it only on its event loop, except for the members of `request` and those marked for the pipeline.
class exchange final
    : public request,
      public boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  explicit exchange(dispatcher& owner);
  exchange(const exchange&) = delete;
  exchange& operator=(const exchange&) = delete;
  ~exchange();

  /// `incoming` is an exchange or a `request_snapshot`.
  static exchange& from_request(const request& incoming) noexcept {
    return static_cast<exchange&>(*detail::get_parts(incoming).origin);
  }

  // A session calls these to read the request.
  [[nodiscard]] detail::request_parts& get_parts() noexcept { return parts_; }
  /// Finds the route for the parsed head. A handler that takes an upload starts now. `received_size` is the number of
  /// bytes that have arrived after the head.
  void match_route(bool has_body, std::uint64_t content_length, bool expects_continue, std::size_t received_size = 0);
  /// Returns null before `match_route`.
  [[nodiscard]] const route* get_route() const noexcept { return state_->matched_route; }
  /// Returns true if the session must send `100 Continue` now, and then call `mark_continue_sent`.
  [[nodiscard]] bool is_continue_due() const;
  void mark_continue_sent() noexcept { state_->body.set_expects_continue(false); }
  /// Returns the string to which the session appends the body, unless there is an upload pipe.
  [[nodiscard]] std::string& get_body_buffer() { return state_->body.get_buffer(); }
  /// Returns null unless the handler takes an upload.
  [[nodiscard]] const std::shared_ptr<byte_pipe>& get_upload_pipe() const noexcept {
    return state_->body.get_upload_pipe();
  }
  /// Returns true if `byte_count` more bytes of the body reset `body_timeout`.
  [[nodiscard]] bool record_body_progress(std::size_t byte_count) noexcept {
    return state_->body.record_progress(byte_count);
  }
  /// Returns the size of the body that has not reached the handler.
  [[nodiscard]] std::size_t get_pending_body_size() const noexcept;
  /// Charges the head and body to the memory budget. If they do not fit, rejects the request and returns false.
  bool charge_request();
  /// Reports that the whole request has been read, and runs the handler unless it has started.
  void finish_request();
  /// Reports that the request cannot be read. `failure` becomes the response or, for a running handler, the exception
  /// that its upload throws.
  void reject_request(const http::protocol_error& failure);
  /// Responds with 503, unless there is a response already. The handler must not be running.
  void reject_as_overloaded();

  // A session calls these to send the response.
  /// Returns null until the head can be sent.
  [[nodiscard]] response* get_ready_response() noexcept {
    // While `run_producer` waits for memory, a streamed response has no pipe yet, and would pass for an empty one.
    const bool awaits_producer = is_handling() && is_outcome_pending() && state_->response.get_pipe() == nullptr;
    return awaits_producer ? nullptr : state_->response.get_ready_response();
  }
  /// Returns the value for `Content-Length`, or `nullopt` if it is unknown.
  [[nodiscard]] std::optional<std::uint64_t> get_response_length() const noexcept;
  /// Call it before the head is serialized. Returns the pipe of a streamed body, which is valid until `close`, or null
  /// if the body is in the response.
  [[nodiscard]] byte_pipe* commit_response();
  /// Returns the body of a streamed response if it can be sent without running its producer, and otherwise null.
  /// The result is valid until `close`, and is a snapshot only if `can_send_snapshot` is true.
  [[nodiscard]] const file_slice* find_stored_body() const noexcept;
  [[nodiscard]] bool has_interim_responses() const noexcept {
    return forwarding_ && !forwarding_->interim_responses.empty();
  }
  /// Removes and returns the unsent interim responses. Requires `has_interim_responses`.
  [[nodiscard]] std::vector<response> take_interim_responses() noexcept {
    return std::exchange(forwarding_->interim_responses, {});
  }
  /// Returns the trailers of a streamed response, or null if it has none. They are final once the pipe has ended.
  [[nodiscard]] const header_list* get_response_trailers() const noexcept {
    return forwarding_ && !forwarding_->trailers.empty() ? &forwarding_->trailers : nullptr;
  }
  /// Returns the session that takes over the connection after a 101 response.
  [[nodiscard]] std::unique_ptr<session> make_successor();
  [[nodiscard]] bool cancels_on_disconnect() const noexcept { return state_->cancellation.cancels_on_disconnect(); }
  [[nodiscard]] bool was_cut() const noexcept { return state_->recorder.get_outcome() == request_outcome::cut; }
  void count_rejected_messages(std::size_t count) noexcept { state_->recorder.count_rejected_messages(count); }
  /// Returns true while the middleware, the handler or the producer is running or suspended.
  [[nodiscard]] bool is_handling() const noexcept { return runner_.is_handling(); }
  /// Reports that the client has closed its end. After a half-close it can still receive the response.
  void note_client_left();
  /// Reports that no more bytes can pass in either direction. The handler continues, but its streams fail.
  void disconnect();
  /// Reports that the server will not send the rest of the response. During a stop, the request is counted as cut.
  void abandon_response();
  /// Detaches the session, with or without a response. The caller must not use the exchange afterwards.
  void close() noexcept;

  // The dispatcher calls these.
  void open(session_host& host, exchange_observer* observer) noexcept;
  /// Cancels the request, unless it is already cancelled for a reason at least as severe. If `replacement` is not
  /// null, it is sent instead of the default response to a cancellation.
  void cancel(cancel_reason reason, response* replacement = nullptr);
  /// Ends a subscription or a WebSocket with the closing message of its protocol.
  void close_gracefully();
  /// Returns true if a part of the response body has yet to pass through its filter.
  [[nodiscard]] bool is_filtering() const;

  // The pipeline calls these, on the event loop or on a blocking pool.
  /// Throws if the request has been cancelled, in which case the handler must not run.
  void begin_handler();
  /// Calls `handler.plain`, and converts an exception to a response.
  [[nodiscard]] response call_handler(const detail::handler& handler);
  /// Returns the response for the current exception. Call it only inside a `catch` block.
  [[nodiscard]] response make_exception_response() const;

  // The pipeline calls these only on the event loop.
  /// Has the effect of `begin_handler`, and costs less.
  void begin_handler_on_loop();
  /// Returns false once the request has its final response, which can be one that the server sent for the handler.
  [[nodiscard]] bool is_outcome_pending() const noexcept {
    return state_->recorder.get_outcome() == request_outcome::pending;
  }
  /// Copies the list of values that middleware has set, because the handler can modify it on another thread.
  void save_values() {
    state_->has_saved_values = true;
    if (!values_.empty()) saved_values_ = values_;
  }
  /// Applies `on_error` to `outgoing` if it is an error that has not been through it.
  void shape_error(request& incoming, response& outgoing) {
    if (outgoing.get_error_info() != nullptr) [[unlikely]] {
      apply_error_handler(incoming, outgoing);
    }
  }

  // A proxy's handler calls these.
  /// Cancels the handler when the connection is lost. Unlike `cancel_on_leave`, it ignores a half-close.
  void cancel_on_disconnect() noexcept { state_->cancellation.enable_cancel_on_disconnect(); }
  /// Sends a 1xx response before the final response. An HTTP/1.0 client gets none.
  void send_interim(response interim);
  /// Sets the trailers of a streamed response that has no length. Call it before the pipe ends.
  void set_response_trailers(header_list trailers);
  /// Calls `callback` once when the client closes or half-closes, or at once if it has. Null removes the callback.
  void on_client_close(std::function<void()> callback);
  /// These two describe the connection, whatever a trusted proxy states.
  [[nodiscard]] os::ip_address get_connection_peer() const noexcept { return state_->peer_address; }
  [[nodiscard]] bool is_tls_connection() const noexcept { return server_.tls != nullptr; }
  /// Cancels the request and counts it as cut. The client gets `replacement`, unless a response has begun.
  void cut(response replacement) { cancel(cancel_reason::cut, &replacement); }

  // `lastcall::file` calls these, on any thread.
  /// Returns null on a thread other than the event loop.
  [[nodiscard]] file_cache* get_file_cache() const;
  /// Returns true if the body goes to the socket with no encryption and no framing, as `sendfile` requires.
  [[nodiscard]] bool can_send_snapshot() const noexcept { return parts_.version < 20 && !is_tls_connection(); }

  // A producer calls these while it runs.
  /// Returns a pipe that is charged to the server's memory budget, and wakes this request's session.
  [[nodiscard]] std::shared_ptr<byte_pipe> make_pipe(byte_pipe::direction pipe_direction,
                                                     std::optional<std::uint64_t> length = {});
  [[nodiscard]] memory_budget& get_memory_budget() const noexcept { return *server_.buffer_memory; }
  /// Makes the session process this request, at once or in a later iteration of the event loop.
  void notify_session();
  [[nodiscard]] event_loop& get_loop() const noexcept;
  /// Requires that the session has not called `close`.
  [[nodiscard]] session_host& get_host() const noexcept { return *state_->host; }
  [[nodiscard]] bool was_committed() const noexcept { return state_->response.is_committed(); }
  [[nodiscard]] response& get_response() noexcept { return state_->response.get_response(); }
  /// Makes the drain call `callback` at last call, instead of cancelling the producer.
  void on_graceful_close(std::function<void()> callback);
  /// Transfers the connection to the result of `factory` once the head has been sent. A lost connection then calls
  /// `on_disconnect`, instead of cancelling the producer.
  void switch_protocol(session_factory factory, std::function<void()> on_disconnect);

  [[nodiscard]] std::string_view pattern() const noexcept override { return get_route()->pattern; }
  [[nodiscard]] std::string peer() const override;
  [[nodiscard]] std::string id() const override { return state_->recorder.get_request_id(*this); }
  [[nodiscard]] bool secure() const noexcept override;
  [[nodiscard]] std::string_view client_certificate() const noexcept override;
  [[nodiscard]] bool client_left() const noexcept override;
  [[nodiscard]] bool cancelled() const noexcept override { return get_cancel_reason() != cancel_reason::none; }
  [[nodiscard]] std::stop_token stop_token() const noexcept override { return runner_.get_stop_token(); }
  [[nodiscard]] duration time_left() const override;

 private:
  friend class handler_runner;

  /// What only a proxy adds to a request. Its allocation is retained for the next request.
  struct forwarding_state {
    std::vector<response> interim_responses;
    header_list trailers;
    std::function<void()> on_client_close;
  };

  // The runner calls these, and uses no data member.
  [[nodiscard]] bool has_response() const noexcept { return state_->response.has_response(); }
  void set_response(response&& value) noexcept { state_->response.set_response(std::move(value)); }
  void run_plain_handler();
  [[nodiscard]] bool needs_producer() const noexcept;
  task<> run_producer();
  /// Records the exception of the producer. Call it only inside a `catch` block.
  void set_producer_failure();
  /// Sets the outcome from the response that the handler returned.
  void classify_response();
  void on_handler_suspended();
  void on_handler_returned() noexcept;
  void on_suspended_handler_returned();
  void on_runner_idle() noexcept;
  void abort_out_of_memory() noexcept;
  [[nodiscard]] bool is_reusable() const noexcept;
  /// Can destroy the exchange.
  void recycle_if_unused() noexcept;

  // exchange.cpp defines these.
  void start_handler();
  void release_user_objects() noexcept;
  void clear_parts() noexcept;

  // exchange_error.cpp defines these.
  [[nodiscard]] const route_group* find_group() const;
  void apply_error_handler(request& incoming, response& outgoing);
  /// Sets a response that has not come through the pipeline, and passes it through `on_error`, response middleware and
  /// the CORS policy.
  void set_server_response(response&& value);
  void run_layer(const detail::after_middleware& layer, request& incoming);
  void classify_error_response();
  void replace_oversized_response();

  // exchange_filter.cpp defines these.
  void filter_buffered_body();
  void filter_server_response();
  void attach_filter(byte_pipe& pipe, std::unique_ptr<body_filter> filter);
  void record_filter_failure(const std::exception_ptr& failure);
  void cut_filtered_response();

  // exchange_admission.cpp defines these. The first two reject the request if they return false.
  bool admit_request();
  bool admit_memory_use();
  void apply_rejection(admission_decision decision);
  void reject_for_memory();

  // exchange_cancel.cpp defines these.
  [[nodiscard]] cancel_reason get_cancel_reason() const noexcept;
  void apply_cancellation(cancel_reason reason, bool responds_now, response* replacement);
  [[nodiscard]] response make_unavailable_response(std::string_view reason) const;
  [[nodiscard]] response make_cancellation_response() const;

  // exchange_stream.cpp defines these.
  [[nodiscard]] bool must_delay_producer() const noexcept;
  [[nodiscard]] poller::waker get_session_waker();
  void fail_streams();
  forwarding_state& get_forwarding_state();

  dispatcher& dispatcher_;
  const server_context& server_;
  std::optional<exchange_state> state_;  ///< It is empty while the exchange is in the dispatcher's pool.
  std::unique_ptr<forwarding_state> forwarding_;
  detail::request_values saved_values_;
  detail::request_values snapshot_values_;  ///< The values that were set on a `request_snapshot`.
  handler_runner runner_{*this};
};

}  // namespace lastcall
