#pragma once

// Runs the proxy in the test's own process, in front of sockets on which the test acts as the app.

#include <poll.h>

#include <array>
#include <cerrno>
#include <format>
#include <future>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "os/log/log_line.hpp"
#include "os/net/socket.hpp"
#include "proxy/frontend.hpp"
#include "support/test_service.hpp"

namespace lastcall::testing {

inline void wait_for_any_socket_event(std::span<pollfd> entries) {
  const auto timeout_ms = static_cast<int>(std::chrono::milliseconds{test_timeout}.count());
  for (int result = 0; result < 1;) {
    result = ::poll(entries.data(), entries.size(), timeout_ms);
    const bool is_interrupted = result < 0 && errno == EINTR;
    if (result < 1 && !is_interrupted) fail_with_timeout("an event on the app's socket");
  }
}

inline void wait_for_socket_event(int socket, short events) {
  pollfd entry{.fd = socket, .events = events};
  wait_for_any_socket_event({&entry, 1});
}

/// The app's end of one connection from the proxy. A call that waits for `test_timeout` fails the test.
class app_connection {
 public:
  explicit app_connection(os::descriptor socket) : socket_{std::move(socket)} {}

  void send(std::string_view bytes) const {
    while (!bytes.empty()) {
      wait_for_socket_event(socket_.get(), POLLOUT);
      const auto byte_count = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
      bytes.remove_prefix(static_cast<std::size_t>(os::check_syscall(static_cast<int>(byte_count), "send")));
    }
  }
  /// Sends as much of `bytes` as the socket accepts without blocking.
  void send_some(std::string_view bytes) const { ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL); }

  std::string read_bytes(std::size_t byte_count) {
    while (buffer_.size() < byte_count) receive_more_or_throw();
    std::string bytes = buffer_.substr(0, byte_count);
    buffer_.erase(0, byte_count);
    return bytes;
  }
  /// Reads through the next empty line, which ends a head, or a chunked body and its trailers.
  std::string read_section() {
    while (!buffer_.contains("\r\n\r\n")) receive_more_or_throw();
    return read_bytes(buffer_.find("\r\n\r\n") + 4);
  }
  /// Reads until the proxy's FIN or reset, and returns the unread bytes.
  std::string read_to_end() {
    while (receive_more()) {
    }
    return std::exchange(buffer_, {});
  }

  void close() { socket_ = {}; }
  void reset() {
    os::reset_on_close(socket_.get());
    close();
  }

 private:
  bool receive_more() {
    std::array<char, 65536> bytes{};
    wait_for_socket_event(socket_.get(), POLLIN);
    const auto byte_count = ::recv(socket_.get(), bytes.data(), bytes.size(), 0);
    if (byte_count > 0) buffer_.append(bytes.data(), static_cast<std::size_t>(byte_count));
    return byte_count > 0;
  }
  void receive_more_or_throw() {
    if (!receive_more()) throw std::runtime_error{"the proxy closed its connection to the app"};
  }

  os::descriptor socket_;
  std::string buffer_;
};

/// A listening socket that stands for one generation of the app.
class scripted_app {
 public:
  explicit scripted_app(std::int64_t generation = 1, std::size_t worker_index = 0)
      : target{std::make_shared<proxy::backend>(generation, listener.get_address(), worker_index)} {}

  [[nodiscard]] app_connection accept() const {
    wait_for_socket_event(listener.get(), POLLIN);
    return app_connection{listener.accept().value().socket};
  }

  os::listener listener{os::address::parse("127.0.0.1", 0).value()};
  std::shared_ptr<proxy::backend> target;
};

/// Both ends of a request whose head the app has read.
struct forwarded_request {
  client downstream;
  app_connection upstream;
  std::string head;
};

class proxy_fixture {
 public:
  /// The default grace period is 5 minutes, so a test fails if a stop waits for its deadline.
  explicit proxy_fixture(const proxy::proxy_settings& proxy_options = {}, settings options = {}) {
    options.threads = options.threads.value_or(1);
    options.grace = options.grace.value_or(5min);
    options.cleanup = options.cleanup.value_or(5s);
    options.lame_duck = 0s;
    listeners sockets{.main = std::make_unique<os::listener>(os::address::parse("127.0.0.1", 0).value()),
                      .admin = std::make_unique<os::listener>(os::address::parse("127.0.0.1", 0).value())};
    port = sockets.main->get_address().port();
    admin_port = sockets.admin->get_address().port();
    frontend = std::make_unique<proxy::frontend>(
        options, proxy_options, std::move(sockets),
        [lines = log](const log_record& record) { lines->add(os::format_log_line(record, os::log_format::json)); },
        [lines = log] { lines->add("the frontend failed"); });
    frontend->set_readiness_error("");
    route_to(app.target);
  }

  /// Returns when the proxy has switched. "released generation N" is added to `log` when `target` has been drained.
  void route_to(const std::shared_ptr<proxy::backend>& target) const {
    const auto on_release = [lines = log, target](void*) {
      if (target) lines->add("released generation " + std::to_string(target->get_generation()));
    };
    proxy::routing_table table;
    if (target) table.serving.push_back({.target = target, .usage_token = std::shared_ptr<void>{nullptr, on_release}});
    set_routes(table);
  }
  /// Returns when the proxy has switched.
  void set_routes(const proxy::routing_table& table) const {
    const auto switched = std::make_shared<std::promise<void>>();
    frontend->set_routes(table, [switched] { switched->set_value(); });
    switched->get_future().wait();
  }
  void retire_app() const { route_to(successor.target); }

  /// Returns when the proxy has processed what was sent to it before this call.
  void synchronize() const {
    client probe{port};
    for (int iteration = 0; iteration < 2; ++iteration) probe.send_request(make_get("/livez"));
    // The loop can dispatch further socket events before the continuations that those have posted. Cutting the
    // requests of an unused backend only passes through the loop's queue, and so waits for one generation of them.
    const auto unused = std::make_shared<proxy::backend>(0, app.listener.get_address());
    for (int generation = 0; generation < 4; ++generation) {
      const auto passed = std::make_shared<std::promise<void>>();
      frontend->cut_requests(unused, "", [passed] { passed->set_value(); });
      passed->get_future().wait();
    }
  }

  /// Sends `request_bytes` on a new connection, and reads their head from the next connection that `app` accepts.
  [[nodiscard]] forwarded_request forward_request(std::string_view request_bytes, int receive_buffer_size = 0) const {
    client downstream{port, "127.0.0.1", receive_buffer_size};
    downstream.send(request_bytes);
    app_connection upstream = app.accept();
    std::string head = upstream.read_section();
    return {.downstream = std::move(downstream), .upstream = std::move(upstream), .head = std::move(head)};
  }

  [[nodiscard]] std::string get_metrics() const { return client{admin_port}.send_request(make_get("/metrics")).body; }

  scripted_app app{1};
  scripted_app successor{2};
  std::shared_ptr<event_log> log = std::make_shared<event_log>();
  std::uint16_t port = 0;
  std::uint16_t admin_port = 0;
  std::unique_ptr<proxy::frontend> frontend;
};

inline constexpr std::string_view ok_response = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok";

inline std::string make_chunk(std::string_view data) {
  return std::format("{:x}\r\n{}\r\n", data.size(), data);
}

}  // namespace lastcall::testing
