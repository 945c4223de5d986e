#include "drill/clients/client_connection.hpp"

#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <array>
#include <cassert>
#include <cerrno>
#include <utility>

#include "os/descriptor.hpp"
#include "os/net/socket.hpp"

namespace lastcall::drill {

void client_connection::open(std::string initial_bytes) {
  close();
  const os::address& address = network_.service_address;
  socket_.assign(os::check_syscall(::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0),
                                   "cannot create a client socket"));
  os::set_option(socket_.native_handle(), IPPROTO_TCP, TCP_NODELAY, 1);
  state_ = socket_state::connecting;
  output_ = std::move(initial_bytes);
  written_size_ = 0;
  if (::connect(socket_.native_handle(), address.data(), address.size()) != 0 && errno != EINPROGRESS) {
    if (errno == ECONNREFUSED) return disconnect(disconnect_cause::refused);
    os::check_syscall(-1, "cannot connect to " + address.to_text());
  }

  const std::uint64_t generation = generation_;
  process_io();
  if (generation != generation_) return;
  start_wait(socket_type::wait_read);
  if (is_write_blocked()) start_wait(socket_type::wait_write);
}

// Asio only reports readiness. The system calls are made here, because the outcome of a request depends on their order
// and on their exact errors.
void client_connection::start_wait(socket_type::wait_type wait_type) {
  socket_.async_wait(wait_type, [this, wait_type, generation = generation_](const boost::system::error_code& error) {
    if (error || generation != generation_) return;
    process_io();
    if (generation != generation_) return;
    if (wait_type == socket_type::wait_read || is_write_blocked()) start_wait(wait_type);
  });
}

void client_connection::process_io() {
  assert(is_open());
  const std::uint64_t generation = generation_;
  if (is_connecting()) finish_handshake();
  if (is_connecting() || generation != generation_) return;
  read_available();
  if (generation == generation_) flush_output();
}

void client_connection::finish_handshake() {
  const int socket = socket_.native_handle();
  pollfd readiness{.fd = socket, .events = POLLIN | POLLOUT};
  if (::poll(&readiness, 1, 0) != 1) return;
  // If nothing listens, the kernel can pick the service's port as the local port, and connect the socket to itself.
  const bool is_self_connected = os::address::from_socket(socket).port() == network_.service_address.port();
  if (is_self_connected) os::reset_on_close(socket);
  if (is_self_connected || os::get_option(socket, SOL_SOCKET, SO_ERROR) != 0) {
    return disconnect(disconnect_cause::refused);
  }
  state_ = socket_state::connected;
}

void client_connection::read_available() {
  // The limit keeps an unbounded response from starving the other clients.
  constexpr int max_read_count = 16;
  std::array<char, std::size_t{64} << 10U> buffer;
  const std::uint64_t generation = generation_;
  for (int read_count = 0; read_count < max_read_count && is_open() && generation == generation_; ++read_count) {
    const auto size = ::recv(socket_.native_handle(), buffer.data(), buffer.size(), 0);
    if (size < 0 && errno == EAGAIN) return;
    if (size <= 0) {
      const bool is_reset = size < 0 || state_ == socket_state::write_failed;
      return disconnect(is_reset ? disconnect_cause::peer_reset : disconnect_cause::peer_closed);
    }
    handle_input({buffer.data(), static_cast<std::size_t>(size)});
  }
}

void client_connection::flush_output() {
  if (output_.empty()) return;
  const auto size = ::send(socket_.native_handle(), output_.data(), output_.size(), MSG_NOSIGNAL);
  if (size >= 0) {
    written_size_ += static_cast<std::uint64_t>(size);
    output_.erase(0, static_cast<std::size_t>(size));
  } else if (errno != EAGAIN) {
    // A response may have arrived before the reset, so `read_available` reports the disconnect.
    state_ = socket_state::write_failed;
    output_.clear();
  }
}

void client_connection::enqueue_delayed(std::optional<std::string> bytes) {
  if (!is_open()) return;
  delay_queue_.push_back({.due_time = clock::now() + network_.round_trip_time, .bytes = std::move(bytes)});
  if (delay_queue_.size() == 1) start_delay_timer();
}

void client_connection::start_delay_timer() {
  delay_timer_.set(network_.io, delay_queue_.front().due_time, [this] { release_delayed_output(); });
}

void client_connection::release_delayed_output() {
  const std::uint64_t generation = generation_;
  const time_point now = clock::now();
  const bool was_write_blocked = is_write_blocked();
  while (!delay_queue_.empty() && delay_queue_.front().due_time <= now) {
    const std::optional<std::string> bytes = std::move(delay_queue_.front().bytes);
    delay_queue_.pop_front();
    if (!bytes) return abort();
    output_ += *bytes;
    process_io();
    if (generation != generation_) return;
  }
  if (!delay_queue_.empty()) start_delay_timer();
  if (!was_write_blocked && is_write_blocked()) start_wait(socket_type::wait_write);
}

void client_connection::close() noexcept {
  boost::system::error_code ignored_error;
  socket_.close(ignored_error);
  state_ = socket_state::closed;
  delay_timer_.clear();
  delay_queue_.clear();
  output_.clear();
  ++generation_;
}

void client_connection::abort() {
  if (is_open()) disconnect(is_connecting() ? disconnect_cause::refused : disconnect_cause::aborted);
}

void client_connection::disconnect(disconnect_cause cause) {
  close();
  handle_disconnect(cause);
}

std::string_view client_connection::get_loss_reason(disconnect_cause cause, bool has_response_started) noexcept {
  if (cause == disconnect_cause::aborted) {
    return has_response_started ? end_reason::deadline_during_response : end_reason::deadline_before_response;
  }
  if (has_response_started) return end_reason::truncated_response;
  return cause == disconnect_cause::peer_reset ? end_reason::reset_before_response : end_reason::closed_before_response;
}

}  // namespace lastcall::drill
