// The minimum work that an epoll server can do for a request: one recv, one send and almost no parsing. It is a
// baseline, not an HTTP server: it ignores request bodies, and assumes that its responses fit the socket's buffer.

#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <exception>
#include <format>
#include <iostream>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>

#include "../check_syscall.hpp"

namespace {

std::string make_response(std::string_view type, std::string_view body, std::string_view extra_headers = "") {
  return std::format(
      "HTTP/1.1 200 OK\r\nDate: Thu, 01 Jan 2026 00:00:00 GMT\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}\r\n{}",
      type, body.size(), extra_headers, body);
}

int listen_on_loopback(std::uint16_t port) {
  const int listener = check_syscall(::socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), "socket");
  const int enabled = 1;
  check_syscall(::setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &enabled, sizeof enabled), "SO_REUSEADDR");
  // Accepted sockets inherit this, which saves a call for each.
  check_syscall(::setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &enabled, sizeof enabled), "TCP_NODELAY");
  const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
  check_syscall(::bind(listener, reinterpret_cast<const sockaddr*>(&address), sizeof address), "bind");
  check_syscall(::listen(listener, SOMAXCONN), "listen");
  return listener;
}

class floor_server {
 public:
  explicit floor_server(std::uint16_t port) : listener_{listen_on_loopback(port)} { register_descriptor(listener_); }

  [[noreturn]] void run() {
    std::array<epoll_event, 128> events{};
    for (;;) {
      const int count = ::epoll_wait(epoll_, events.data(), events.size(), -1);
      if (count < 0 && errno == EINTR) continue;
      for (const auto& event : std::span{events}.first(static_cast<std::size_t>(check_syscall(count, "epoll_wait")))) {
        if (event.data.fd == listener_) {
          accept_all();
        } else if (!serve_requests(event.data.fd)) {
          ::close(event.data.fd);
        }
      }
    }
  }

 private:
  void register_descriptor(int descriptor) const {
    epoll_event event{.events = EPOLLIN | EPOLLET, .data = {.fd = descriptor}};
    check_syscall(::epoll_ctl(epoll_, EPOLL_CTL_ADD, descriptor, &event), "epoll_ctl");
  }

  void accept_all() const {
    for (int client = 0; (client = ::accept4(listener_, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;)
      register_descriptor(client);
  }

  // Responds to every request of one read. Returns false if the connection should be closed.
  bool serve_requests(int client) {
    const auto received = ::recv(client, input_.data(), input_.size(), 0);
    if (received <= 0) return received < 0 && errno == EAGAIN;

    const std::string_view input{input_.data(), static_cast<std::size_t>(received)};
    const bool should_close = input.ends_with("Connection: close\r\n\r\n");
    output_.clear();
    // Only the method of a benchmark request contains a 'G', so one memchr finds each request.
    for (auto offset = input.find('G'); offset != std::string_view::npos; offset = input.find('G', offset + 1)) {
      output_ += should_close ? closing_text_response_ : select_response(input.substr(offset));
    }
    return ::send(client, output_.data(), output_.size(), MSG_NOSIGNAL) == std::ssize(output_) && !should_close;
  }

  [[nodiscard]] const std::string& select_response(std::string_view request) const {
    if (request.starts_with("GET /j")) return json_response_;
    return request.starts_with("GET /w") ? work_response_ : text_response_;
  }

  int listener_;
  int epoll_ = check_syscall(::epoll_create1(0), "epoll_create1");
  std::array<char, 16384> input_{};
  std::string output_;
  std::string text_response_ = make_response("text/plain; charset=utf-8", "Hello, World!");
  std::string closing_text_response_ =
      make_response("text/plain; charset=utf-8", "Hello, World!", "Connection: close\r\n");
  std::string json_response_ = make_response("application/json", R"({"message":"Hello, World!"})");
  std::string work_response_ = make_response("application/json", R"({"ok":true})");
};

}  // namespace

int main() {
  try {
    const char* port = ::secure_getenv("PORT");
    if (port == nullptr) throw std::runtime_error{"set PORT"};
    floor_server{static_cast<std::uint16_t>(std::stoi(port))}.run();
  } catch (const std::exception& error) {
    std::cerr << "lastcall-floor: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
