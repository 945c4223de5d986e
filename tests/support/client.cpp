#include "support/client.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cerrno>
#include <csignal>
#include <cstring>
#include <format>
#include <system_error>

#include <openssl/err.h>
#include <openssl/ssl.h>

namespace lastcall::testing {
namespace {

/// The number of bytes of a request or a response that an error message quotes.
constexpr std::size_t max_quoted_bytes = 120;

struct socket_address {
  sockaddr_storage storage{};
  socklen_t size = 0;
};

socket_address make_socket_address(std::string_view host, std::uint16_t port) {
  socket_address address;
  if (host.contains('/')) {
    sockaddr_un local{.sun_family = AF_UNIX};
    host.copy(local.sun_path, sizeof local.sun_path - 1);
    address.size = sizeof local;
    std::memcpy(&address.storage, &local, address.size);
    return address;
  }
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* result = nullptr;
  if (::getaddrinfo(std::string{host}.c_str(), std::to_string(port).c_str(), &hints, &result) != 0) {
    throw std::invalid_argument{std::format("host {:?} is neither an IP address nor a socket path", host)};
  }
  address.size = result->ai_addrlen;
  std::memcpy(&address.storage, result->ai_addr, address.size);
  ::freeaddrinfo(result);
  return address;
}

template <class Value>
void set_socket_option(int socket, int level, int option, const Value& value) {
  ::setsockopt(socket, level, option, &value, sizeof value);
}

/// Calls `operation` again for as long as it fails with EINTR. Linux never restarts a call on a socket with a timeout.
template <class Operation>
ssize_t retry_on_interrupt(Operation operation) {
  while (true) {
    errno = 0;
    ERR_clear_error();
    const ssize_t result = operation();
    if (result >= 0 || errno != EINTR) return result;
  }
}

}  // namespace

std::string http_response::get_header(const std::string& name) const {
  const auto field = headers.find(name);
  return field == headers.end() ? "" : field->second;
}

std::string make_get(std::string_view target, std::string_view extra_headers) {
  return std::format("GET {} HTTP/1.1\r\nHost: test\r\n{}\r\n", target, extra_headers);
}

std::string make_post(std::string_view target, std::string_view body, std::string_view extra_headers) {
  return std::format("POST {} HTTP/1.1\r\nHost: test\r\nContent-Length: {}\r\n{}\r\n{}", target, body.size(),
                     extra_headers, body);
}

client::owned_socket::~owned_socket() {
  if (descriptor >= 0) ::close(descriptor);
}

client::client(std::uint16_t port, std::string_view host, int receive_buffer_size) {
  const socket_address address = make_socket_address(host, port);
  socket_.descriptor = ::socket(address.storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
  if (get_socket() < 0) throw std::system_error{errno, std::generic_category(), "socket"};
  const timeval timeout{.tv_sec = test_timeout.count()};
  set_socket_option(get_socket(), SOL_SOCKET, SO_RCVTIMEO, timeout);
  set_socket_option(get_socket(), SOL_SOCKET, SO_SNDTIMEO, timeout);
  set_socket_option(get_socket(), IPPROTO_TCP, TCP_NODELAY, 1);
  if (receive_buffer_size > 0) set_socket_option(get_socket(), SOL_SOCKET, SO_RCVBUF, receive_buffer_size);
  const auto* peer = reinterpret_cast<const sockaddr*>(&address.storage);
  if (retry_on_interrupt([&] { return ::connect(get_socket(), peer, address.size); }) == 0) return;
  const int error = errno;
  const std::string operation = std::format("connect to {} port {}", host, port);
  if (error == EINPROGRESS || error == EALREADY || error == EAGAIN) fail_with_timeout(operation);
  throw std::system_error{error, std::generic_category(), operation};
}

void client::throw_io_error(std::string_view operation, int error) const {
  if (error == EAGAIN) {
    fail_with_timeout(std::format("{}; the last send began with {:?}, and the {} unparsed bytes begin with {:?}",
                                  operation, last_sent_, input_.size(), input_.substr(0, max_quoted_bytes)));
  }
  if (tls_ || error == ECONNRESET || error == EPIPE) {
    throw connection_closed_error{close_kind::reset,
                                  std::format("the server aborted the connection during {}", operation)};
  }
  throw std::system_error{error, std::generic_category(), std::string{operation}};
}

client& client::start_tls(const tls_client_options& options) {
  (void)std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes without MSG_NOSIGNAL.
  const std::shared_ptr<SSL_CTX> context{SSL_CTX_new(TLS_client_method()), SSL_CTX_free};
  SSL_CTX_set_security_level(context.get(), 0);
  SSL_CTX_set_min_proto_version(context.get(), TLS1_VERSION);
  SSL_CTX_set_max_proto_version(context.get(), options.max_version);
  SSL_CTX_set_alpn_protos(context.get(), reinterpret_cast<const unsigned char*>(options.alpn_protocols.data()),
                          static_cast<unsigned>(options.alpn_protocols.size()));
  if (!options.certificate.empty()) {
    SSL_CTX_use_certificate_chain_file(context.get(), options.certificate.c_str());
    SSL_CTX_use_PrivateKey_file(context.get(), options.key.c_str(), SSL_FILETYPE_PEM);
  }
  tls_.reset(SSL_new(context.get()), SSL_free);
  SSL_set_fd(tls_.get(), get_socket());
  if (retry_on_interrupt([this] { return SSL_connect(tls_.get()); }) != 1) throw_io_error("the TLS handshake", errno);
  return *this;
}

std::string client::get_certificate_subject() const {
  std::array<char, 256> subject{};
  return X509_NAME_oneline(X509_get_subject_name(SSL_get0_peer_certificate(tls_.get())), subject.data(),
                           subject.size());
}

std::string client::get_alpn_protocol() const {
  const unsigned char* name = nullptr;
  unsigned size = 0;
  SSL_get0_alpn_selected(tls_.get(), &name, &size);
  return {name, name + size};
}

void client::send(std::string_view bytes) {
  last_sent_ = bytes.substr(0, max_quoted_bytes);
  while (!bytes.empty()) {
    const ssize_t sent_bytes = retry_on_interrupt([&] {
      return tls_ ? SSL_write(tls_.get(), bytes.data(), static_cast<int>(bytes.size()))
                  : ::send(get_socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    });
    if (sent_bytes <= 0) throw_io_error("a send", errno);
    bytes.remove_prefix(sent_bytes);
  }
}

std::size_t client::send_some(std::string_view bytes) const {
  return std::max<ssize_t>(::send(get_socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT), 0);
}

void client::half_close() const {
  if (::shutdown(get_socket(), SHUT_WR) != 0) throw std::system_error{errno, std::generic_category(), "shutdown"};
}

void client::reset() {
  set_socket_option(get_socket(), SOL_SOCKET, SO_LINGER, linger{.l_onoff = 1, .l_linger = 0});
  close();
}

void client::receive_more() {
  std::array<char, 65536> buffer;  // NOLINT(*-member-init)
  const ssize_t received_bytes = retry_on_interrupt([&] {
    return tls_ ? SSL_read(tls_.get(), buffer.data(), buffer.size())
                : ::recv(get_socket(), buffer.data(), buffer.size(), 0);
  });
  if (received_bytes > 0) {
    input_.append(buffer.data(), received_bytes);
    return;
  }
  const int error = errno;
  const bool is_orderly =
      tls_ ? SSL_get_error(tls_.get(), static_cast<int>(received_bytes)) == SSL_ERROR_ZERO_RETURN : received_bytes == 0;
  if (is_orderly) throw connection_closed_error{close_kind::orderly, "the server closed the connection"};
  throw_io_error("a read", error);
}

std::string client::read_bytes(std::size_t byte_count) {
  while (input_.size() < byte_count) receive_more();
  std::string bytes = input_.substr(0, byte_count);
  input_.erase(0, byte_count);
  return bytes;
}

std::string client::read_line() {
  while (!input_.contains("\r\n")) receive_more();
  std::string line = read_bytes(input_.find("\r\n"));
  read_bytes(2);
  return line;
}

std::string client::read_chunk() {
  std::string chunk = read_bytes(std::stoul(read_line(), nullptr, 16));
  if (read_bytes(2) != "\r\n") {
    throw std::runtime_error{std::format("no CRLF follows a chunk of {} bytes", chunk.size())};
  }
  return chunk;
}

http_response client::read_head() {
  const std::string status_line = read_line();
  if (!status_line.starts_with("HTTP/1.1 ")) {
    throw std::runtime_error{"expected a status line, but received: " + status_line.substr(0, max_quoted_bytes)};
  }
  http_response head{.status = std::stoi(status_line.substr(9, 3))};
  for (std::string line = read_line(); !line.empty(); line = read_line()) {
    std::string name = line.substr(0, line.find(": "));
    for (char& character : name) character = static_cast<char>(std::tolower(static_cast<unsigned char>(character)));
    std::string& value = head.headers[name];
    value += (value.empty() ? "" : ", ") + line.substr(name.size() + 2);
  }
  return head;
}

http_response client::read_response() {
  http_response received = read_head();
  if (received.get_header("transfer-encoding") == "chunked") {
    for (std::string chunk = read_chunk(); !chunk.empty(); chunk = read_chunk()) received.body += chunk;
  } else if (received.headers.contains("content-length")) {
    received.body = read_bytes(std::stoul(received.get_header("content-length")));
  }
  return received;
}

http_response client::send_request(std::string_view bytes) {
  send(bytes);
  return read_response();
}

close_kind client::read_until_closed() {
  try {
    while (true) receive_more();
  } catch (const connection_closed_error& error) {
    return error.get_kind();
  }
}

bool client::has_input() const {
  pollfd request{.fd = get_socket(), .events = POLLIN};
  return !input_.empty() || ::poll(&request, 1, 0) == 1;
}

bool is_connection_refused(std::uint16_t port) {
  try {
    const client probe{port};
    return false;
  } catch (const std::system_error& error) {
    return error.code() == std::errc::connection_refused;
  }
}

}  // namespace lastcall::testing
