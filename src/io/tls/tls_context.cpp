#include "io/tls/tls_context.hpp"

#include <format>
#include <fstream>
#include <sstream>
#include <stdexcept>
#include <system_error>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "io/tls/pem_file.hpp"

namespace lastcall {
namespace {

/// This prefix, followed by the error message, replaces the contents of a file that cannot be read.
constexpr std::string_view read_error_prefix{"\0unreadable", 11};

struct pem_file {
  std::string_view setting;
  const std::string& path;
  std::string_view text;

  [[noreturn]] void reject_file(std::string_view problem) const {
    ERR_clear_error();
    throw std::runtime_error{std::format("{} file {} {}", setting, path, problem)};
  }

  void check_result(long result) const {
    const char* reason = ERR_reason_error_string(ERR_peek_last_error());
    if (result != 1) reject_file(std::format("cannot be used: {}", reason != nullptr ? reason : "OpenSSL rejects it"));
  }

  [[nodiscard]] pem_contents parse_blocks() const {
    if (text.starts_with(read_error_prefix))
      reject_file(std::format("cannot be read: {}", text.substr(read_error_prefix.size())));
    try {
      return parse_pem(text);
    } catch (const std::invalid_argument& error) {
      reject_file(error.what());
    }
  }

  [[nodiscard]] auto read_certificates() const {
    auto certificates = parse_blocks().certificates;
    if (certificates.empty()) reject_file("holds no certificate in PEM format");
    return certificates;
  }

  [[nodiscard]] auto read_private_key() const {
    auto keys = parse_blocks().private_keys;
    if (keys.empty()) reject_file("holds no private key in PEM format");
    if (keys.size() > 1) reject_file(std::format("holds {} private keys; keep only the certificate's", keys.size()));
    return std::move(keys.front());
  }
};

int select_alpn_protocol(SSL* /*connection*/, const unsigned char** selected, unsigned char* size,
                         const unsigned char* offered, unsigned offered_size, void* /*context*/) {
  static constexpr std::string_view supported_protocols = "\x02h2\x08http/1.1\x08http/1.0";
  const int result = SSL_select_next_proto(const_cast<unsigned char**>(selected), size,
                                           reinterpret_cast<const unsigned char*>(supported_protocols.data()),
                                           supported_protocols.size(), offered, offered_size);
  return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

/// Returns the list of the system's TLS 1.2 ciphers that HTTP/2 allows.
std::string list_http2_ciphers(const SSL_CTX* ssl_context) {
  std::string names;
  const auto* const allowed = SSL_CTX_get_ciphers(ssl_context);
  for (int index = 0; index < sk_SSL_CIPHER_num(allowed); ++index) {
    const SSL_CIPHER* cipher = sk_SSL_CIPHER_value(allowed, index);
    if (SSL_CIPHER_get_kx_nid(cipher) == NID_kx_ecdhe && SSL_CIPHER_is_aead(cipher) == 1) {
      names.append(SSL_CIPHER_get_name(cipher)) += ':';
    }
  }
  return names;
}

// A new context has the system's policy, which this function only restricts.
void set_policy(SSL_CTX* ssl_context) {
  const std::string ciphers = list_http2_ciphers(ssl_context);
  if (!ciphers.empty()) SSL_CTX_set_cipher_list(ssl_context, ciphers.c_str());
  const long min_version = ciphers.empty() ? TLS1_3_VERSION : TLS1_2_VERSION;
  if (SSL_CTX_get_min_proto_version(ssl_context) < min_version) SSL_CTX_set_min_proto_version(ssl_context, min_version);
  SSL_CTX_set_options(ssl_context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(ssl_context, SSL_MODE_RELEASE_BUFFERS);
  SSL_CTX_set_session_cache_mode(ssl_context, SSL_SESS_CACHE_OFF);  // Session tickets need no lock or memory.
  SSL_CTX_set_num_tickets(ssl_context, 1);
  SSL_CTX_set_session_id_context(ssl_context, reinterpret_cast<const unsigned char*>("lastcall"), 8);
  SSL_CTX_set_alpn_select_cb(ssl_context, select_alpn_protocol, nullptr);
}

}  // namespace

tls_context::tls_context(tls_settings files)
    : files_{std::move(files)}, last_contents_{read_files()}, ssl_context_{build_ssl_context(last_contents_)} {}

tls_context::file_contents tls_context::read_files() const {
  const auto read = [](const std::string& path) {
    if (path.empty()) return std::string{};
    std::ifstream source{path, std::ios::binary};
    if (!source) return std::string{read_error_prefix} + std::generic_category().message(errno);
    return (std::ostringstream{} << source.rdbuf()).str();
  };
  return {read(files_.certificate), read(files_.key), read(files_.client_ca)};
}

std::shared_ptr<SSL_CTX> tls_context::build_ssl_context(const file_contents& pem) const {
  const pem_file chain{.setting = "TLS_CERT", .path = files_.certificate, .text = pem[0]};
  const pem_file key{.setting = "TLS_KEY", .path = files_.key, .text = pem[1]};
  const pem_file authorities{.setting = "TLS_CLIENT_CA", .path = files_.client_ca, .text = pem[2]};
  std::shared_ptr<SSL_CTX> ssl_context{SSL_CTX_new(TLS_server_method()), SSL_CTX_free};
  if (!ssl_context) throw std::bad_alloc{};
  set_policy(ssl_context.get());

  const auto certificates = chain.read_certificates();
  const auto private_key = key.read_private_key();
  if (X509_check_private_key(certificates.front().get(), private_key.get()) != 1) {
    key.reject_file(std::format("is not the key of the first certificate in {}", files_.certificate));
  }
  for (const auto& certificate : certificates) {
    chain.check_result(&certificate == &certificates.front()
                           ? SSL_CTX_use_certificate(ssl_context.get(), certificate.get())
                           : SSL_CTX_add1_chain_cert(ssl_context.get(), certificate.get()));
  }
  key.check_result(SSL_CTX_use_PrivateKey(ssl_context.get(), private_key.get()));
  if (files_.client_ca.empty()) return ssl_context;

  for (const auto& certificate : authorities.read_certificates()) {
    authorities.check_result(X509_STORE_add_cert(SSL_CTX_get_cert_store(ssl_context.get()), certificate.get()));
    authorities.check_result(SSL_CTX_add_client_CA(ssl_context.get(), certificate.get()));
  }
  // Each certificate in TLS_CLIENT_CA is a trust anchor, even if it is not self-signed.
  authorities.check_result(
      X509_VERIFY_PARAM_set_flags(SSL_CTX_get0_param(ssl_context.get()), X509_V_FLAG_PARTIAL_CHAIN));
  SSL_CTX_set_verify(ssl_context.get(),
                     SSL_VERIFY_PEER | (files_.client_optional ? 0 : SSL_VERIFY_FAIL_IF_NO_PEER_CERT), nullptr);
  return ssl_context;
}

bool tls_context::reload() {
  if (file_contents new_contents = read_files(); new_contents != last_contents_) {
    last_contents_ = std::move(new_contents);
    failure_count_ = 0;
  } else if (failure_count_ != 1) {
    return false;
  }
  try {
    auto new_context = build_ssl_context(last_contents_);
    const std::scoped_lock lock{mutex_};
    ssl_context_.swap(new_context);
    return true;
  } catch (const std::runtime_error&) {
    ++failure_count_;
    if (failure_count_ == 2) throw;
    return false;
  }
}

std::shared_ptr<SSL_CTX> tls_context::get_ssl_context() const {
  const std::scoped_lock lock{mutex_};
  return ssl_context_;
}

}  // namespace lastcall
