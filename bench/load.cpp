// Generates WebSocket or event load on loopback, cheaply enough that the server is the bottleneck, and prints the
// number of messages received. It can also send requests at a fixed rate, and then prints the 99th percentile of their
// latency in microseconds. It has no timeout of its own, so the caller must apply one.

#include <arpa/inet.h>
#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <exception>
#include <format>
#include <iostream>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "check_syscall.hpp"

namespace {

using std::chrono::steady_clock;

constexpr std::string_view message = "Last call for orders at the bar!";

class connection {
 public:
  explicit connection(std::uint16_t port) {
    const sockaddr_in address{.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    check_syscall(::connect(socket_, reinterpret_cast<const sockaddr*>(&address), sizeof address), "connect");
  }
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection() { ::close(socket_); }

  void send(std::string_view bytes) const {
    check_syscall(::send(socket_, bytes.data(), bytes.size(), MSG_NOSIGNAL), "send");
  }

  /// Discards input up to the end of the first occurrence of `expected`.
  void skip_past(std::string_view expected) {
    while (!input_.contains(expected)) receive();
    input_.erase(0, input_.find(expected) + expected.size());
  }

  void expect_head(int status) {
    skip_past(std::format("HTTP/1.1 {} ", status));
    skip_past("\r\n\r\n");
  }

  /// Like `skip_past`, but returns false instead of waiting.
  bool try_skip_past(std::string_view expected) {
    if (has_input()) receive();
    if (!input_.contains(expected)) return false;
    skip_past(expected);
    return true;
  }

 private:
  [[nodiscard]] bool has_input() const {
    pollfd descriptor{.fd = socket_, .events = POLLIN};
    return check_syscall(::poll(&descriptor, 1, 0), "poll") > 0;
  }

  void receive() {
    // Busy-wait, because the server would be charged the CPU time for waking this process.
    while (!has_input()) {
    }
    static std::array<char, std::size_t{64} << 10U> buffer;
    const auto size = check_syscall(::recv(socket_, buffer.data(), buffer.size(), 0), "recv");
    if (size == 0) throw std::runtime_error{std::format("the server closed a connection after '{}'", input_)};
    input_.append(buffer.data(), size);
  }

  int socket_ = check_syscall(::socket(AF_INET, SOCK_STREAM, 0), "socket");
  std::string input_;
};

struct load_options {
  std::uint16_t port;
  int connection_count;
  std::chrono::milliseconds run_time;

  [[nodiscard]] std::deque<connection> open_connections(std::string_view request, int status) const {
    std::deque<connection> clients;
    for (int count = 0; count < connection_count; ++count) {
      clients.emplace_back(port).send(request);
      clients.back().expect_head(status);
    }
    return clients;
  }

  /// Repeats `run_round`, in which each connection receives one message, and returns the total message count.
  [[nodiscard]] std::int64_t repeat_round(const auto& run_round) const {
    std::int64_t message_count = 0;
    for (const auto end = steady_clock::now() + run_time; steady_clock::now() < end; message_count += connection_count)
      run_round();
    return message_count;
  }
};

/// Returns a frame whose payload repeats `message` up to `payload_size` bytes.
std::string encode_text_frame(std::size_t payload_size, std::string_view mask) {
  std::string frame{'\x81'};
  const auto append_length = [&](std::size_t length_code, unsigned extended_bit_count) {
    frame += static_cast<char>(length_code | (mask.empty() ? 0U : 0x80U));
    for (unsigned shift = extended_bit_count; shift > 0; shift -= 8)
      frame += static_cast<char>(payload_size >> (shift - 8));
  };
  if (payload_size < 126) {
    append_length(payload_size, 0);
  } else if (payload_size <= UINT16_MAX) {
    append_length(126, 16);
  } else {
    append_length(127, 64);
  }
  frame += mask;
  for (std::size_t index = 0; index < payload_size; ++index) {
    frame += static_cast<char>(message[index % message.size()] ^ (mask.empty() ? 0 : mask[index % mask.size()]));
  }
  return frame;
}

std::int64_t run_echo(const load_options& options, std::size_t payload_size) {
  auto clients = options.open_connections(
      "GET /ws HTTP/1.1\r\nHost: 127.0.0.1\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
      "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: dGhlIHNhbXBsZSBub25jZQ==\r\n\r\n",
      101);
  const std::string sent = encode_text_frame(payload_size, "mask");
  const std::string echoed = encode_text_frame(payload_size, "");
  for (const connection& client : clients) client.send(sent);
  const auto message_count = options.repeat_round([&] {
    for (connection& client : clients) {
      client.skip_past(echoed);
      client.send(sent);
    }
  });
  for (connection& client : clients) client.skip_past(echoed);
  return message_count + options.connection_count;
}

/// Each event reaches every subscriber before the next is posted, so no server can send two in one write.
std::int64_t run_fan_out(const load_options& options) {
  auto clients = options.open_connections("GET /news HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n", 200);
  connection publisher{options.port};
  const std::string post =
      std::format("POST /news HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: {}\r\n\r\n{}", message.size(), message);
  const std::string event = std::format("data: {}\n\n", message);
  return options.repeat_round([&] {
    publisher.send(post);
    publisher.expect_head(200);
    for (connection& client : clients) client.skip_past(event);
  });
}

/// Measures latency from the time at which each request was due, so that a stall also counts for the requests that it
/// delayed.
std::int64_t measure_latency(const load_options& options, int requests_per_second) {
  constexpr std::string_view request = "GET /plaintext HTTP/1.1\r\nHost: 127.0.0.1\r\n\r\n";
  constexpr std::string_view expected_body = "Hello, World!";
  auto clients = options.open_connections(request, 200);
  for (connection& client : clients) client.skip_past(expected_body);
  const auto count = static_cast<std::size_t>(options.run_time.count() * requests_per_second / 1000);
  const auto get_due_time = [requests_per_second, start = steady_clock::now()](std::size_t index) {
    return start + std::chrono::nanoseconds{std::chrono::seconds{index}} / requests_per_second;
  };
  std::vector<steady_clock::duration> latencies;
  for (std::size_t sent = 0; latencies.size() < count;) {
    if (sent < count && sent - latencies.size() < clients.size() && steady_clock::now() >= get_due_time(sent)) {
      clients[sent++ % clients.size()].send(request);
    }
    if (latencies.size() < sent && clients[latencies.size() % clients.size()].try_skip_past(expected_body)) {
      latencies.push_back(steady_clock::now() - get_due_time(latencies.size()));
    }
  }
  std::ranges::sort(latencies);
  return std::chrono::round<std::chrono::microseconds>(latencies.at(count * 99 / 100)).count();
}

std::int64_t run_mode(const std::vector<std::string>& arguments) {
  const std::string mode = arguments.empty() ? "" : arguments[0];
  const bool has_parameter = mode == "echo" || mode == "latency";
  if ((!has_parameter && mode != "fan-out") || arguments.size() != (has_parameter ? 5U : 4U)) {
    throw std::runtime_error{
        "expected echo PORT CONNECTIONS MS BYTES, fan-out PORT CONNECTIONS MS, or latency PORT CONNECTIONS MS RATE"};
  }
  const load_options options{.port = static_cast<std::uint16_t>(std::stoi(arguments[1])),
                             .connection_count = std::stoi(arguments[2]),
                             .run_time = std::chrono::milliseconds{std::stoi(arguments[3])}};
  if (mode == "echo") return run_echo(options, std::stoul(arguments[4]));
  if (mode == "latency") return measure_latency(options, std::stoi(arguments[4]));
  return run_fan_out(options);
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::cout << run_mode({argv + 1, argv + argc}) << '\n';
  } catch (const std::exception& error) {
    std::cerr << "lastcall-load: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
