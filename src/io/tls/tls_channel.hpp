#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "io/tls/tls_context.hpp"
#include "io/tls/tls_record.hpp"

struct ssl_st;

namespace lastcall {

/// The server's side of one TLS connection. It converts between records and plaintext, and performs no I/O.
class tls_channel {
 public:
  enum class status : std::uint8_t { open, ended, failed };

  /// The channel appends all bytes to be sent to `encrypted_output`, which the caller must empty after each call.
  tls_channel(const tls_context& context, std::string& encrypted_output);
  tls_channel(const tls_channel&) = delete;
  tls_channel& operator=(const tls_channel&) = delete;
  ~tls_channel();

  /// Consumes `ciphertext`, decrypts the records that it completes into `buffer`, and sets `plaintext` to the result.
  status decrypt(std::string_view ciphertext, std::string& buffer, std::string_view& plaintext);
  /// Throws `std::bad_alloc` if it fails, after which the channel is unusable.
  void encrypt(std::string_view plaintext);
  /// Does nothing if `close_notify` has already been sent, or if the channel is not established.
  void send_close_notify();

  [[nodiscard]] bool is_handshaking() const noexcept { return is_handshaking_; }
  [[nodiscard]] bool has_negotiated_http2() const noexcept;
  /// Returns true if the input so far ends inside a record.
  [[nodiscard]] bool has_partial_record() const noexcept;
  /// Returns the subject of the client's certificate, or null if there is none.
  [[nodiscard]] const std::shared_ptr<const std::string>& get_client_subject() const noexcept {
    return client_subject_;
  }

 private:
  struct bio_adapter;
  void complete_handshake();

  std::string& encrypted_output_;
  std::string_view encrypted_input_;
  ssl_st* ssl_;
  std::shared_ptr<const std::string> client_subject_;
  tls_record_tracker record_tracker_;
  bool is_handshaking_ = true;
  bool has_failed_ = false;
};

}  // namespace lastcall
