#pragma once

#include <poll.h>
#include <sys/socket.h>

#include <cstdint>
#include <format>
#include <future>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/service/client.hpp>

#include "os/descriptor.hpp"
#include "os/net/address.hpp"
#include "os/net/blocking_socket.hpp"
#include "support/process.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {

inline std::string make_loopback_url(std::uint16_t port) {
  return std::format("http://127.0.0.1:{}", port);
}

/// Returns a response with `status`, `body`, its `Content-Length`, and `extra_headers`, whose lines end with CRLF.
inline std::string make_raw_response(int status, std::string_view body, std::string_view extra_headers = "") {
  return std::format("HTTP/1.1 {} X\r\n{}Content-Length: {}\r\n\r\n{}", status, extra_headers, body.size(), body);
}

/// Reads at least the head of one request from `peer`, and returns all bytes that it has read.
inline std::string read_raw_request(const os::blocking_socket& peer) {
  std::string bytes;
  peer.read_chunks([&bytes](std::string_view chunk) { return !bytes.append(chunk).contains("\r\n\r\n"); });
  return bytes;
}

/// A listening socket whose connections the test reads and writes itself.
class scripted_server {
 public:
  explicit scripted_server(std::string_view host = "127.0.0.1", std::uint16_t port = 0)
      : address_{os::address::parse(host, port).value()}, listener_{bind_listener(address_), never} {
    address_ = os::address::from_socket(listener_.socket());
  }

  [[nodiscard]] const os::address& get_address() const { return address_; }
  [[nodiscard]] std::string get_url() const {
    return address_.family() == AF_UNIX ? address_.to_text() : make_loopback_url(address_.port());
  }
  [[nodiscard]] bool has_queued_connection() const { return static_cast<bool>(try_accept()); }

  [[nodiscard]] os::blocking_socket accept_connection() {
    listener_.set_deadline(clock::now() + test_timeout);
    listener_.wait_for_events(POLLIN, "no connection");
    return {try_accept(), clock::now() + test_timeout};
  }

  /// Accepts a connection, sends `response_bytes` after its request, and closes it. Returns the request.
  std::string serve_request(std::string_view response_bytes) {
    const os::blocking_socket peer = accept_connection();
    std::string request_bytes = read_raw_request(peer);
    peer.send(response_bytes);
    return request_bytes;
  }

 private:
  static os::descriptor bind_listener(const os::address& address) {
    os::descriptor listener{::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)};
    os::check_syscall(::bind(listener.get(), address.data(), address.size()), "bind");
    os::check_syscall(::listen(listener.get(), SOMAXCONN), "listen");
    return listener;
  }
  [[nodiscard]] os::descriptor try_accept() const {
    return os::descriptor{::accept4(listener_.socket(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC)};
  }

  os::address address_;
  os::blocking_socket listener_;
};

/// A started service with one client, which the test's threads use through its blocking handle.
struct calling_service {
  explicit calling_service(std::string_view base_url, client_options options = {}, settings overrides = {})
      : app{std::move(overrides)}, api{lastcall::client{app, base_url, std::move(options)}.blocking()} {
    app.start();
  }

  /// Makes a call on another thread, so that the test can act as its server.
  [[nodiscard]] std::future<client_response> start_call(std::string method, std::string url, std::string body = "",
                                                        call_options options = {}) const {
    return std::async(std::launch::async, [=, this] { return api.send(method, url, body, options); });
  }

  test_service app;
  blocking_client api;
};

/// Matches a function that throws an `Error` whose message contains `text`.
template <class Error = upstream_error>
auto throws_with_text(const std::string& text) {
  return ::testing::ThrowsMessage<Error>(HasSubstr(text));
}

/// Returns a function that waits for `pending` and rethrows its exception. A matcher may call it repeatedly.
inline auto make_waiter(std::future<client_response> pending) {
  return [result = pending.share()] { (void)result.get(); };
}

}  // namespace lastcall::testing
