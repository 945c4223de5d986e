#pragma once

// One request on a connection of its own, for threads that have no event loop. It needs a single descriptor, so a
// probe still works when the process is close to its descriptor limit.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/core/time.hpp>
#include <lastcall/http/response.hpp>

#include "client/request_writer.hpp"
#include "client/response_reader.hpp"
#include "client/tls_session.hpp"
#include "os/net/address.hpp"
#include "os/net/blocking_socket.hpp"

namespace lastcall::http_client {

struct request_options {
  os::address address;
  time_point deadline = never;  ///< The deadline for connecting, sending and receiving together.
  int cancel_descriptor = -1;   ///< The request fails with ECANCELED once this descriptor is readable.
  bool uses_tls = false;        ///< The server's certificate is not verified.
  bool discards_body = false;   ///< The response body is read and counted, but not stored.
  /// After the response, continue to read until the server closes the connection.
  bool waits_for_close = false;
};

struct received_response {
  response message;
  std::uint64_t body_size = 0;  ///< Valid even with `request_options::discards_body`.
};

/// A request that has been sent, and whose response has not been read. It may be moved to another thread.
///
/// Its functions throw `std::system_error` if a system call fails, `options.deadline` passes or the request is
/// cancelled, and `std::runtime_error` if TLS fails or the response is missing, truncated or malformed.
class blocking_request {
 public:
  /// Connects and sends `message`. Also throws what `format_request` throws, before it connects.
  blocking_request(const request_message& message, const request_options& options);

  /// Reads the complete response. Call it once.
  [[nodiscard]] received_response receive_response();

 private:
  blocking_request(std::string_view request_bytes, bool is_head_request, const request_options& options);

  void perform_handshake(tls_session& tls);
  /// Parses `bytes` from the socket. Returns false if no more input is needed.
  bool consume_input(std::string_view bytes);
  /// Like `consume_input`, for `bytes` that need no decryption.
  bool consume_plaintext(std::string_view bytes);

  os::blocking_socket stream_;
  std::optional<tls_session> tls_;
  response_reader reader_;
  std::string body_;
  std::uint64_t discarded_size_ = 0;
  bool discards_body_;
  bool waits_for_close_;
};

/// Sends `message` and blocks until the response is complete. Throws as `blocking_request` does.
[[nodiscard]] inline received_response send_request(const request_message& message, const request_options& options) {
  return blocking_request{message, options}.receive_response();
}

}  // namespace lastcall::http_client
