#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <string>

#include <lastcall/io/tls_settings.hpp>

struct ssl_ctx_st;

namespace lastcall {

/// The certificate and policy for new TLS connections: TLS 1.2 or later, with ALPN for HTTP/2 and HTTP/1.1. A stricter
/// OpenSSL configuration of the system takes precedence.
class tls_context {
 public:
  /// Throws `std::runtime_error` that names the file if one is missing or malformed, or if the key does not match.
  explicit tls_context(tls_settings files);

  /// Reads the files again. If they have changed, it uses them for new connections and returns true. If they are
  /// invalid, the previous ones stay in use. It throws only on the second call that reads the same invalid contents,
  /// because the first call may have seen a replacement in progress.
  bool reload();

  /// Returns the OpenSSL context for a new connection. Thread-safe.
  [[nodiscard]] std::shared_ptr<ssl_ctx_st> get_ssl_context() const;

 private:
  /// The texts of the certificate, key and client CA files, in that order.
  using file_contents = std::array<std::string, 3>;

  [[nodiscard]] file_contents read_files() const;
  [[nodiscard]] std::shared_ptr<ssl_ctx_st> build_ssl_context(const file_contents& pem) const;

  tls_settings files_;
  file_contents last_contents_;
  int failure_count_ = 0;  ///< The number of failed attempts to load `last_contents_`.
  mutable std::mutex mutex_;
  std::shared_ptr<ssl_ctx_st> ssl_context_;
};

}  // namespace lastcall
