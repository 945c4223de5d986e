#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>

#include <lastcall/core/time.hpp>
#include <lastcall/core/work.hpp>

#include "http/message/protocol_error.hpp"
#include "server/connection/wait_state.hpp"

namespace lastcall {

class session_host;

/// The protocol of a connection. A session parses input into requests, serializes responses, and implements the
/// protocol's graceful close. Its `session_host` performs the I/O, enforces the timeouts and closes the socket.
///
/// A session writes output only in `receive`. The host calls `receive` after each call of another non-const method.
class session {
 public:
  /// The time that a client has to reply to a graceful close, or in a drain to close its end, after all its responses
  /// have been delivered.
  static constexpr std::chrono::seconds close_timeout{1};

  /// The reason why the input that a session is waiting for will not be read.
  enum class input_failure : std::uint8_t { timeout, end_of_input, cut, no_memory };

  struct receive_result {
    std::size_t consumed_bytes = 0;         ///< The rest of the input is passed to the next `receive` again.
    std::unique_ptr<session> next_session;  ///< If not null, it replaces this session.
  };

  session() = default;
  session(const session&) = delete;
  session& operator=(const session&) = delete;
  virtual ~session() = default;

  /// Processes `input`, which may be empty, and appends any pending output to the host's buffer.
  virtual receive_result receive(std::string_view input) = 0;
  [[nodiscard]] virtual wait_state get_wait_state() const noexcept = 0;
  /// Returns false to apply backpressure: the host then stops reading from the socket.
  [[nodiscard]] virtual bool can_accept_input() const noexcept = 0;
  /// Returns the size of partly read requests, and of responses that have not been passed to the host.
  [[nodiscard]] virtual std::size_t get_buffered_bytes() const noexcept { return 0; }
  /// Returns true if every stream has been waiting for the client since `since`.
  [[nodiscard]] virtual bool is_stalled(time_point /*since*/) const noexcept { return false; }
  /// Returns true if the session has no state that another process would need in order to continue it.
  [[nodiscard]] virtual bool is_between_requests() const noexcept { return false; }

  // A proxy's cleartext connection calls these two before each read, unless it has input that is not consumed.
  /// Moves the next bytes of a request body from `socket` to their destination, without copying them. Returns as
  /// `splice_pipe::read_from` does; after 0, the host reads the socket itself.
  virtual std::ptrdiff_t splice_input(int /*socket*/) { return 0; }
  /// Returns the maximum size of the host's next read, which leaves bytes in the socket for `splice_input`.
  [[nodiscard]] virtual std::size_t get_max_read_size() const noexcept { return SIZE_MAX; }

  /// Fails the requests that are waiting for input.
  virtual void abort_input(input_failure reason) = 0;
  /// Reports that the client has closed its end. If `is_disconnected` is true, no more output can be sent either.
  virtual void on_peer_closed(bool is_disconnected) = 0;
  /// Tells the client to start no new request, if the protocol can. The host calls it at last call, in a standby,
  /// and when the keep-alive timeout expires.
  virtual void begin_graceful_close() {}
  /// Aborts the responses that have begun and cannot be completed immediately.
  virtual void abort_responses() {}
  /// Returns the responses that are lost if the last `byte_count` bytes of output never arrive. It excludes responses
  /// that have already been reported as cut.
  [[nodiscard]] virtual work_item count_undelivered_responses(std::size_t byte_count) const = 0;

 protected:
  static constexpr http::protocol_error to_protocol_error(input_failure reason) noexcept {
    if (reason == input_failure::no_memory) return http::out_of_memory;
    if (reason == input_failure::timeout) return http::request_timeout;
    return {.reason = "the request is incomplete"};
  }
};

}  // namespace lastcall
