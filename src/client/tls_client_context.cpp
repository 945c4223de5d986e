#include "client/tls_client_context.hpp"

#include <format>
#include <new>
#include <string_view>
#include <system_error>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include <lastcall/client/options.hpp>

namespace lastcall::http_client {
namespace {

void check_tls_file(int result, std::string_view option, const std::string& path) {
  if (result != 1) throw tls_error{std::format("{} file {} cannot be used: {}", option, path, take_openssl_error())};
}

void load_client_certificate(SSL_CTX* context, const client_tls_options& options) {
  const std::string& key = options.key.empty() ? options.certificate : options.key;
  // OpenSSL's default callback would prompt on the terminal for the passphrase of an encrypted key.
  ::SSL_CTX_set_default_passwd_cb(context, [](char*, int, int, void*) { return -1; });
  check_tls_file(::SSL_CTX_use_certificate_chain_file(context, options.certificate.c_str()), "tls.certificate",
                 options.certificate);
  check_tls_file(::SSL_CTX_use_PrivateKey_file(context, key.c_str(), SSL_FILETYPE_PEM), "tls.key", key);
  check_tls_file(::SSL_CTX_check_private_key(context), "tls.key", key);
}

}  // namespace

std::string take_openssl_error() {
  const unsigned long code = ::ERR_get_error();
  ::ERR_clear_error();
  if (ERR_SYSTEM_ERROR(code)) return std::generic_category().message(ERR_GET_REASON(code));
  const char* const reason = ::ERR_reason_error_string(code);
  return reason != nullptr ? reason : "unknown OpenSSL error";
}

tls_client_context::tls_client_context(const client_tls_options& options)
    : context_{::SSL_CTX_new(::TLS_client_method()), ::SSL_CTX_free} {
  SSL_CTX* const context = context_.get();
  constexpr std::string_view protocols = "\x08http/1.1";
  const auto* const protocol_bytes = reinterpret_cast<const unsigned char*>(protocols.data());
  if (context == nullptr || ::SSL_CTX_set_alpn_protos(context, protocol_bytes, protocols.size()) != 0) {
    throw std::bad_alloc{};
  }
  if (SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION) SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
  ::SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_COMPRESSION);
  SSL_CTX_set_mode(context, SSL_MODE_RELEASE_BUFFERS);
  ::SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);

  ::ERR_clear_error();
  if (options.ca.empty()) {
    check_tls_file(::SSL_CTX_set_default_verify_paths(context), "the system's CA", ::X509_get_default_cert_file());
  } else {
    check_tls_file(::SSL_CTX_load_verify_file(context, options.ca.c_str()), "tls.ca", options.ca);
    // Each certificate in the file is a trust anchor, even if it is not self-signed.
    ::X509_VERIFY_PARAM_set_flags(::SSL_CTX_get0_param(context), X509_V_FLAG_PARTIAL_CHAIN);
  }
  if (!options.certificate.empty()) load_client_certificate(context, options);
}

}  // namespace lastcall::http_client
