#include "client/tls_session.hpp"

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>

#include "io/tls/pem_file.hpp"

namespace lastcall::http_client {
namespace {

[[noreturn]] void throw_tls_error() {
  throw tls_error{"TLS failed: " + take_openssl_error()};
}

}  // namespace

tls_session::tls_session()
    : tls_session{openssl_ptr<SSL_CTX, ::SSL_CTX_free>{::SSL_CTX_new(::TLS_client_method())}.get()} {}

tls_session::tls_session(const tls_client_context& context, std::string host, bool offers_certificate)
    : tls_session{context.get_ssl_context()} {
  if (!offers_certificate) ::SSL_certs_clear(ssl_.get());
  // SNI must not contain an IP address or a trailing dot (RFC 6066, 3).
  if (::X509_VERIFY_PARAM_set1_ip_asc(::SSL_get0_param(ssl_.get()), host.c_str()) == 1) return;
  if (host.size() > 1 && host.ends_with('.')) host.pop_back();
  ::SSL_set_hostflags(ssl_.get(), X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
  if (::SSL_set1_host(ssl_.get(), host.c_str()) != 1) throw_tls_error();
  if (SSL_set_tlsext_host_name(ssl_.get(), host.data()) != 1) throw_tls_error();
}

tls_session::tls_session(ssl_ctx_st* context) : ssl_{::SSL_new(context), ::SSL_free} {
  if (!ssl_) throw_tls_error();
  ::SSL_set_bio(ssl_.get(), ::BIO_new(::BIO_s_mem()), ::BIO_new(::BIO_s_mem()));
  if (::SSL_get_rbio(ssl_.get()) == nullptr || ::SSL_get_wbio(ssl_.get()) == nullptr) throw_tls_error();
  ::SSL_set_connect_state(ssl_.get());
}

void tls_session::add_input(std::string_view records) {
  std::size_t byte_count = 0;
  if (::BIO_write_ex(::SSL_get_rbio(ssl_.get()), records.data(), records.size(), &byte_count) != 1) throw_tls_error();
}

std::string tls_session::take_output() {
  BIO* const output = ::SSL_get_wbio(ssl_.get());
  std::string records(::BIO_ctrl_pending(output), '\0');
  std::size_t byte_count = 0;
  if (!records.empty() && ::BIO_read_ex(output, records.data(), records.size(), &byte_count) != 1) throw_tls_error();
  return records;
}

bool tls_session::advance_handshake() {
  ::ERR_clear_error();
  const int result = ::SSL_do_handshake(ssl_.get());
  if (result == 1 || ::SSL_get_error(ssl_.get(), result) == SSL_ERROR_WANT_READ) return result == 1;
  const long verify_result = ::SSL_get_verify_result(ssl_.get());
  if (verify_result == X509_V_OK || ::SSL_get_verify_mode(ssl_.get()) == SSL_VERIFY_NONE) throw_tls_error();
  ::ERR_clear_error();
  throw tls_error{std::string{"the server's certificate is invalid: "} +
                  ::X509_verify_cert_error_string(verify_result)};
}

bool tls_session::has_pending_input() const noexcept {
  return ::BIO_ctrl_pending(::SSL_get_rbio(ssl_.get())) > 0 || ::SSL_has_pending(ssl_.get()) == 1;
}

void tls_session::encrypt(std::string_view plaintext) {
  std::size_t byte_count = 0;
  if (::SSL_write_ex(ssl_.get(), plaintext.data(), plaintext.size(), &byte_count) != 1) throw_tls_error();
}

bool tls_session::decrypt_record(std::string& plaintext) {
  constexpr std::size_t max_record_bytes = 16384;
  plaintext.resize(max_record_bytes);
  ::ERR_clear_error();
  std::size_t byte_count = 0;
  const bool has_record = ::SSL_read_ex(ssl_.get(), plaintext.data(), plaintext.size(), &byte_count) == 1;
  plaintext.resize(has_record ? byte_count : 0);
  if (has_record) return true;
  const int error = ::SSL_get_error(ssl_.get(), 0);
  if (error != SSL_ERROR_WANT_READ && error != SSL_ERROR_ZERO_RETURN) throw_tls_error();
  return error == SSL_ERROR_WANT_READ;
}

}  // namespace lastcall::http_client
