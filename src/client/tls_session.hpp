#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "client/tls_client_context.hpp"

struct ssl_st;

namespace lastcall::http_client {

/// The client side of one TLS connection, with no I/O: the caller moves records between it and the socket. Every
/// function throws `tls_error` if TLS fails.
class tls_session {
 public:
  /// Does not verify the server's certificate, so use it only for a request that contains no secret, as a probe does.
  tls_session();
  /// Verifies the server's certificate for `host`, which is a name or an IP address without brackets. The client
  /// certificate of `context` is offered only if `offers_certificate` is true.
  tls_session(const tls_client_context& context, std::string host, bool offers_certificate);

  /// Buffers `records` that were received from the server, for `advance_handshake` or `decrypt`.
  void add_input(std::string_view records);
  /// Returns and removes the records that must be sent to the server.
  [[nodiscard]] std::string take_output();

  /// Returns true if the handshake is complete, and false if it needs more input.
  [[nodiscard]] bool advance_handshake();
  /// Adds `plaintext` to the output. The handshake must be complete.
  void encrypt(std::string_view plaintext);
  /// Replaces `plaintext` with the content of the next input record, or clears it if no record is complete. Returns
  /// false after `close_notify`.
  [[nodiscard]] bool decrypt_record(std::string& plaintext);
  /// Returns true if received bytes have not been decrypted yet.
  [[nodiscard]] bool has_pending_input() const noexcept;

 private:
  explicit tls_session(ssl_ctx_st* context);

  std::unique_ptr<ssl_st, void (*)(ssl_st*)> ssl_;
};

}  // namespace lastcall::http_client
