#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "support/timeout.hpp"

struct ssl_st;

namespace lastcall::testing {

/// A response as the test client received it.
struct http_response {
  int status = 0;
  std::map<std::string, std::string> headers;  ///< The keys are lower-case. Repeated fields are joined with ", ".
  std::string body;

  /// Returns the value of the header with the lower-case `name`, or "" if there is none.
  [[nodiscard]] std::string get_header(const std::string& name) const;
  [[nodiscard]] bool has_connection_close() const { return get_header("connection") == "close"; }
};

/// Each returns the bytes of an HTTP/1.1 request. Every line of `extra_headers` must end with CRLF.
std::string make_get(std::string_view target, std::string_view extra_headers = "");
std::string make_post(std::string_view target, std::string_view body, std::string_view extra_headers = "");

struct tls_client_options {
  std::string alpn_protocols;  ///< In wire format: a length byte precedes each name.
  std::string certificate;     ///< The path of the client certificate, or "" for none.
  std::string key;             ///< The path of its private key.
  int max_version = 0;         ///< An OpenSSL constant such as TLS1_2_VERSION, or 0 for no limit.
};

/// How the server ended a connection.
enum class close_kind : std::uint8_t {
  orderly,  ///< With a FIN, or with `close_notify` over TLS.
  reset,    ///< With an RST, or without `close_notify` over TLS.
};

/// Thrown when the server closes or resets the connection before a read, a write or a TLS handshake has completed.
class connection_closed_error : public std::runtime_error {
 public:
  connection_closed_error(close_kind kind, const std::string& message) : std::runtime_error{message}, kind_{kind} {}

  [[nodiscard]] close_kind get_kind() const { return kind_; }

 private:
  close_kind kind_;
};

/// A strict, blocking HTTP/1.1 client that shares no code with the library and never retries.
///
/// A call throws `connection_closed_error` if the server ends the connection, `test_timeout_error` if it makes no
/// progress for `test_timeout`, and `std::runtime_error` if the response is malformed.
class client {
 public:
  /// Connects to `host`, which is an IP address or the path of a Unix socket. A positive `receive_buffer_size` sets
  /// SO_RCVBUF. Throws `std::system_error` if the connection fails.
  explicit client(std::uint16_t port, std::string_view host = "127.0.0.1", int receive_buffer_size = 0);

  /// Performs the TLS handshake without verifying the server. All later calls except `send_some` use TLS.
  client& start_tls(const tls_client_options& options = {});
  /// Returns the subject of the server's certificate, such as "/CN=name".
  [[nodiscard]] std::string get_certificate_subject() const;
  /// Returns the protocol that ALPN selected, or "" if there is none.
  [[nodiscard]] std::string get_alpn_protocol() const;

  /// Sends all of `bytes`.
  void send(std::string_view bytes);
  /// Sends as much of `bytes` as the socket accepts without blocking, and returns that count (0 after an error).
  std::size_t send_some(std::string_view bytes) const;
  /// Sends a FIN. The client can still read.
  void half_close() const;
  void close() { socket_ = {}; }
  /// Closes the connection with an RST.
  void reset();

  /// Reads the status line and the headers of the next response, and leaves its body unread.
  http_response read_head();
  /// Reads the next response, with its chunked or `Content-Length` body.
  http_response read_response();
  /// Sends `bytes`, and reads one response.
  http_response send_request(std::string_view bytes);
  std::string read_bytes(std::size_t byte_count);
  /// Reads through the next CRLF, and returns the text before it.
  std::string read_line();
  /// Reads the next chunk of a chunked body. Returns "" for the last chunk.
  std::string read_chunk();

  /// Reads until the server ends the connection. The bytes remain in `get_buffered_input()` and can still be parsed.
  close_kind read_until_closed();
  /// Reads until the server ends the connection. Returns true if the close was orderly and no unparsed byte remains.
  bool read_clean_eof() { return read_until_closed() == close_kind::orderly && input_.empty(); }
  /// Returns the bytes that have been received but not parsed.
  [[nodiscard]] const std::string& get_buffered_input() const { return input_; }
  /// Returns true if a read would not block, because bytes or the end of the connection have arrived.
  [[nodiscard]] bool has_input() const;
  [[nodiscard]] int get_socket() const { return socket_.descriptor; }

 private:
  struct owned_socket {
    owned_socket() = default;
    owned_socket(owned_socket&& other) noexcept : descriptor{std::exchange(other.descriptor, -1)} {}
    owned_socket& operator=(owned_socket&& other) noexcept {
      std::swap(descriptor, other.descriptor);
      return *this;
    }
    ~owned_socket();

    int descriptor = -1;
  };

  /// Blocks until it has appended at least one byte to `input_`.
  void receive_more();
  /// Throws the exception that stands for the errno value `error` of `operation`.
  [[noreturn]] void throw_io_error(std::string_view operation, int error) const;

  owned_socket socket_;
  std::shared_ptr<ssl_st> tls_;
  std::string input_;
  std::string last_sent_;  ///< The start of the last `send`, which identifies the request in a timeout message.
};

/// Connects to the loopback `port` once, and returns true if that fails with ECONNREFUSED.
bool is_connection_refused(std::uint16_t port);

}  // namespace lastcall::testing
