#pragma once

#include <memory>
#include <stdexcept>
#include <string>

struct ssl_ctx_st;

namespace lastcall {
struct client_tls_options;
}  // namespace lastcall

namespace lastcall::http_client {

/// Reports a failure of TLS, or of its configuration.
class tls_error : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Returns the reason for the calling thread's oldest OpenSSL error, and clears its error queue.
[[nodiscard]] std::string take_openssl_error();

/// The trusted certificates and the client certificate that the TLS sessions of one client share. Thread-safe.
class tls_client_context {
 public:
  /// Reads the files of `options`, or the system's certificates, and so blocks. Throws `tls_error`.
  explicit tls_client_context(const client_tls_options& options);

  [[nodiscard]] ssl_ctx_st* get_ssl_context() const noexcept { return context_.get(); }

 private:
  std::unique_ptr<ssl_ctx_st, void (*)(ssl_ctx_st*)> context_;
};

}  // namespace lastcall::http_client
