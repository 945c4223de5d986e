#include "io/tls/tls_channel.hpp"

#include <new>

#include <openssl/err.h>
#include <openssl/ssl.h>

#include "http/http1/response_writer.hpp"

namespace lastcall {
namespace {

std::string format_plain_http_response() {
  const response rejection = error(400, "this port speaks TLS: use https");
  http::date_cache dates;
  std::string text;
  http::write_head(
      text, rejection,
      {.date = dates.get_date(std::time(nullptr)), .connection = "close", .length = rejection.body().size()});
  return text + rejection.body();
}

}  // namespace

/// Makes OpenSSL read from and write to memory buffers, so that one system call transfers many records.
struct tls_channel::bio_adapter {
  static tls_channel& get_channel(BIO* bio) { return *static_cast<tls_channel*>(BIO_get_data(bio)); }

  static int read(BIO* bio, char* buffer, std::size_t size, std::size_t* count) {
    std::string_view& input = get_channel(bio).encrypted_input_;
    BIO_clear_retry_flags(bio);
    if (input.empty()) BIO_set_retry_read(bio);
    *count = input.copy(buffer, size);
    input.remove_prefix(*count);
    return *count > 0 ? 1 : 0;
  }

  static int write(BIO* bio, const char* bytes, std::size_t size, std::size_t* count) try {
    get_channel(bio).encrypted_output_.append(bytes, *count = size);
    return 1;
  } catch (const std::bad_alloc&) {
    return 0;
  }

  static const BIO_METHOD* get_method() {
    static const BIO_METHOD* const shared_method = [] {
      BIO_METHOD* method = BIO_meth_new(BIO_TYPE_SOURCE_SINK, "lastcall");
      BIO_meth_set_read_ex(method, read);
      BIO_meth_set_write_ex(method, write);
      BIO_meth_set_ctrl(method, [](BIO*, int command, long, void*) { return command == BIO_CTRL_FLUSH ? 1L : 0L; });
      return method;
    }();
    return shared_method;
  }
};

tls_channel::tls_channel(const tls_context& context, std::string& encrypted_output)
    : encrypted_output_{encrypted_output}, ssl_{SSL_new(context.get_ssl_context().get())} {
  BIO* const bio = ssl_ != nullptr ? BIO_new(bio_adapter::get_method()) : nullptr;
  if (bio == nullptr) {
    SSL_free(ssl_);
    throw std::bad_alloc{};
  }
  BIO_set_data(bio, this);
  BIO_set_init(bio, 1);
  SSL_set_bio(ssl_, bio, bio);
  SSL_set_accept_state(ssl_);
}

tls_channel::~tls_channel() {
  SSL_free(ssl_);
}

tls_channel::status tls_channel::decrypt(std::string_view ciphertext, std::string& buffer,
                                         std::string_view& plaintext) {
  plaintext = {};
  if (has_failed_) return status::failed;
  encrypted_input_ = ciphertext;
  BIO_clear_retry_flags(SSL_get_rbio(ssl_));
  if (const std::size_t max_size = ciphertext.size() + SSL3_RT_MAX_PLAIN_LENGTH; buffer.size() < max_size)
    buffer.resize(max_size);
  std::size_t size = 0;
  bool has_succeeded = true;
  for (std::size_t count = 0; has_succeeded && (!encrypted_input_.empty() || SSL_pending(ssl_) > 0);) {
    has_succeeded = SSL_read_ex(ssl_, buffer.data() + size, buffer.size() - size, &count) == 1;
    if (has_succeeded) size += count;
  }
  record_tracker_.advance(ciphertext.substr(0, ciphertext.size() - encrypted_input_.size()));
  plaintext = {buffer.data(), size};
  if (is_handshaking_ && SSL_is_init_finished(ssl_) == 1) complete_handshake();
  // SSL_get_error is not used, because it would report an unrelated error that a handler left in this thread's queue.
  if (has_succeeded || BIO_should_retry(SSL_get_rbio(ssl_))) return status::open;
  const auto reason = ERR_GET_REASON(ERR_peek_last_error());
  ERR_clear_error();
  // A fatal alert also sets SSL_RECEIVED_SHUTDOWN, but the connection is then no longer established.
  if ((SSL_get_shutdown(ssl_) & SSL_RECEIVED_SHUTDOWN) != 0 && SSL_is_init_finished(ssl_) == 1) return status::ended;
  if (is_handshaking_ && reason == SSL_R_HTTP_REQUEST) encrypted_output_ = format_plain_http_response();
  has_failed_ = true;
  return status::failed;
}

void tls_channel::complete_handshake() {
  is_handshaking_ = false;
  const X509* peer_certificate = SSL_get0_peer_certificate(ssl_);
  if (peer_certificate == nullptr) return;
  const std::unique_ptr<BIO, decltype(&BIO_free)> subject{BIO_new(BIO_s_mem()), BIO_free};
  X509_NAME_print_ex(subject.get(), X509_get_subject_name(peer_certificate), 0,
                     XN_FLAG_RFC2253 & ~ASN1_STRFLGS_ESC_MSB);
  char* text = nullptr;
  const auto size = BIO_get_mem_data(subject.get(), &text);
  client_subject_ = std::make_shared<const std::string>(text, text + size);
}

void tls_channel::encrypt(std::string_view plaintext) {
  if (has_failed_ || plaintext.empty()) return;
  std::size_t count = 0;
  const int result = SSL_write_ex(ssl_, plaintext.data(), plaintext.size(), &count);
  if (result == 1) return;
  has_failed_ = true;
  ERR_clear_error();
  throw std::bad_alloc{};  // A write to memory has no other cause of failure.
}

void tls_channel::send_close_notify() {
  if (!has_failed_ && !is_handshaking_ && (SSL_get_shutdown(ssl_) & SSL_SENT_SHUTDOWN) == 0) SSL_shutdown(ssl_);
}

bool tls_channel::has_negotiated_http2() const noexcept {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(ssl_, &name, &size);
  return std::string_view{reinterpret_cast<const char*>(name), size} == "h2";
}

bool tls_channel::has_partial_record() const noexcept {
  return SSL_has_pending(ssl_) == 1 || (!has_failed_ && record_tracker_.has_partial_record());
}

}  // namespace lastcall
