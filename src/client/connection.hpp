#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "client/connection_state.hpp"
#include "client/descriptor_quota.hpp"
#include "client/response_reader.hpp"
#include "client/tls_session.hpp"
#include "io/event_loop.hpp"
#include "io/memory_budget.hpp"
#include "io/poller.hpp"
#include "io/splice_pipe.hpp"
#include "io/wakeup.hpp"
#include "io/write_queue.hpp"
#include "os/descriptor.hpp"
#include "os/net/address.hpp"

namespace lastcall::http_client {

/// A non-blocking HTTP/1.1 connection to a server, which carries one request at a time. One coroutine may read from it
/// while another writes. Create it with `std::make_shared`, and use it only on its event loop.
class connection final : poller::watcher, public std::enable_shared_from_this<connection> {
 public:
  /// Begins to connect to `address`, and closes itself if that fails. Queued output is charged to `budget`.
  connection(event_loop& loop, const os::address& address, descriptor_quota::permit permit, memory_budget& budget);
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection() { close(); }

  [[nodiscard]] event_loop& get_event_loop() const noexcept { return loop_; }
  /// Returns the socket, or -1 once the connection is closed. Use it only for queries such as `getsockname`.
  [[nodiscard]] int get_socket() const noexcept { return socket_.get(); }
  [[nodiscard]] bool is_open() const noexcept { return state_.is_open(); }
  [[nodiscard]] bool is_connecting() const noexcept { return state_.is_connecting(); }
  /// Waits until the connection is established or closed. Closes it at `deadline`.
  [[nodiscard]] task<> await_connect(time_point deadline);
  /// Returns the `errno` value with which connecting failed, or 0 if it has not failed or was ended by `close`.
  [[nodiscard]] int get_connect_error() const noexcept { return connect_error_; }
  /// Encrypts all later traffic with `session`. Call `advance_handshake` until it returns true.
  void begin_tls(tls_session session) { tls_ = std::make_unique<tls_session>(std::move(session)); }
  /// Returns true if the TLS handshake is complete. Closes the connection if the server has. Throws `tls_error`.
  [[nodiscard]] bool advance_handshake();
  /// Closes the socket and wakes the reader and the writer. Only the first call has an effect.
  void close(std::exception_ptr error = nullptr) noexcept;
  /// Returns the `error` that was passed to `close`, or null.
  [[nodiscard]] const std::exception_ptr& get_close_error() const noexcept { return close_error_; }

  /// Sends the first `bytes` of a request. Pass any further bytes to `send`, and then call `end_request`.
  void begin_request(std::string_view bytes, bool is_head_request);
  /// As `begin_request`, but may queue `bytes` until the end of the event loop's current batch of events.
  void begin_batched_request(std::string_view bytes, bool is_head_request);
  /// Sends or queues `bytes`. After a send error it discards them, because a response may still be readable.
  void send(std::string bytes);
  /// Works as `send` does, with the content of `pipe` inserted into `bytes` at `offset`. It requires a cleartext
  /// connection for which `can_send()` is true and `is_write_blocked()` is false.
  void send_spliced(std::string bytes, std::size_t offset, splice_pipe& pipe);
  [[nodiscard]] bool can_send() const noexcept { return state_.can_send(); }
  void end_request() noexcept {
    state_.end_request();
    writable_waker_.reset();
  }
  /// Returns the number of requests that have begun, which identifies the current one.
  [[nodiscard]] std::uint64_t get_request_count() const noexcept { return request_count_; }
  /// Allows `send` again after a 101 response.
  void begin_tunnel() noexcept { state_.begin_tunnel(); }
  /// Sends FIN after the queued bytes.
  void shut_down_output();
  [[nodiscard]] bool has_sent_fin() const noexcept { return state_.has_sent_fin(); }
  [[nodiscard]] bool is_write_blocked() const noexcept { return write_queue_.size() > 0; }
  /// Waits until the write queue is empty or the connection is closed.
  [[nodiscard]] task<> await_writable() { return writer_.wait(); }
  /// Wakes `waker` whenever the write queue becomes empty or the connection is closed, until `end_request`.
  void set_writable_waker(poller::waker waker) noexcept { writable_waker_ = waker; }
  /// Makes `await_event` also return when the write queue becomes empty, for one coroutine that reads and writes.
  void wake_reader_when_writable() noexcept { wakes_reader_when_writable_ = true; }

  /// Reads at most `max_bytes` with one system call, and appends the body bytes among them to `body`. The connection
  /// must be open. Throws `http::invalid_response` if the response is malformed or truncated, and `tls_error` if TLS
  /// fails.
  void receive(std::string& body, std::size_t max_bytes);
  /// Returns true if the body that follows is large enough for `splice_body` to cost less than `receive`.
  [[nodiscard]] bool should_splice_body() noexcept;
  /// Works as `receive` does, but appends the body bytes to `pipe`. `tail` must be empty, and gets any bytes that had
  /// to be copied, which follow those in `pipe`. Requires `should_splice_body()`.
  void splice_body(splice_pipe& pipe, std::string& tail, std::size_t max_bytes);
  [[nodiscard]] bool is_readable() const noexcept { return state_.is_readable(); }
  /// Waits for input, the end of connecting, `wake_reader` or `close`. If input is pending, it only yields.
  [[nodiscard]] task<> await_event();
  void wake_reader() { reader_.notify(); }
  [[nodiscard]] http::http1_response_parser& get_parser() noexcept { return response_reader_.get_parser(); }
  [[nodiscard]] const http::response_framing& get_framing() const noexcept { return response_reader_.get_framing(); }
  [[nodiscard]] bool is_response_complete() const noexcept { return get_framing().done || state_.has_input_ended(); }

  /// After `receive` has thrown, returns true if the server's application provably did not read the request's head.
  [[nodiscard]] bool is_request_unread(bool has_body) const noexcept;
  /// Returns true if a read would return bytes, the end of the input or an error. It makes a system call.
  [[nodiscard]] bool has_pending_input() const noexcept;

  /// Returns when the last response head arrived. The server may have finished that response, and started its
  /// keep-alive timer, at any later time.
  [[nodiscard]] time_point get_head_received_at() const noexcept { return head_received_at_; }
  /// Prepares the connection for another request. Returns false if it cannot carry one.
  [[nodiscard]] bool try_make_idle() noexcept;

 private:
  enum class peer_close : std::uint8_t { none, orderly, reset };

  void on_events(std::uint32_t events) override;
  void reset_request_state(bool is_head_request);
  void flush_output();
  void notify_writer();
  void throw_if_input_failed() const;
  /// Reads `errno`.
  void handle_read_error() noexcept;
  /// Reads `errno`.
  void handle_send_error() noexcept;
  void fail_connect(int error) noexcept;
  void record_orderly_close(bool may_end_body) noexcept;
  std::size_t read_socket(char* buffer, std::size_t size) noexcept;
  void read_unframed_body(std::string& body, std::size_t max_bytes);
  void read_through_parser(std::string& body, std::size_t max_bytes);
  void read_tls_records(std::size_t max_bytes);
  void read_through_tls(std::string& body, std::size_t max_bytes);

  event_loop& loop_;
  descriptor_quota::permit permit_;
  os::descriptor socket_;
  poller::registration registration_;
  wakeup reader_;
  wakeup writer_;
  std::optional<poller::waker> writable_waker_;
  write_queue write_queue_;
  response_reader response_reader_;
  std::exception_ptr close_error_;
  time_point head_received_at_;
  std::unique_ptr<tls_session> tls_;  ///< Null for a cleartext connection.
  std::size_t written_bytes_ = 0;     ///< The bytes of the current request that the kernel has accepted.
  std::uint64_t request_count_ = 0;
  int connect_error_ = 0;
  connection_state state_;
  peer_close peer_close_ = peer_close::none;
  bool wakes_reader_when_writable_ = false;
};

}  // namespace lastcall::http_client
