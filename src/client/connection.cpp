#include "client/connection.hpp"

#include <sys/epoll.h>

#include <algorithm>
#include <array>
#include <cassert>
#include <cerrno>
#include <utility>

#include "io/timer.hpp"
#include "os/net/socket.hpp"
#include "os/net/socket_features.hpp"

namespace lastcall::http_client {
namespace {

/// Returns false if connecting has failed immediately.
bool begin_connect(int socket, const os::address& address) {
  os::set_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  return ::connect(socket, address.data(), address.size()) == 0 || errno == EINPROGRESS;
}

}  // namespace

connection::connection(event_loop& loop, const os::address& address, descriptor_quota::permit permit,
                       memory_budget& budget)
    : loop_{loop},
      permit_{std::move(permit)},
      socket_{::socket(address.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)},
      registration_{loop.get_poller().register_watcher(*this)},
      write_queue_{budget} {
  assert(loop_.is_current());
  constexpr std::uint32_t events = EPOLLET | EPOLLIN | EPOLLOUT | EPOLLRDHUP;
  const bool has_begun = socket_ && begin_connect(socket_.get(), address) &&
                         loop_.get_poller().update_epoll(EPOLL_CTL_ADD, socket_.get(), events, registration_);
  if (!has_begun) fail_connect(errno);
}

void connection::fail_connect(int error) noexcept {
  connect_error_ = error != 0 ? error : ECONNRESET;
  close();
}

bool connection::advance_handshake() {
  if (is_readable()) read_tls_records(SIZE_MAX);
  if (state_.has_input_failed()) {
    fail_connect(ECONNRESET);
    return false;
  }
  const bool is_complete = tls_->advance_handshake();
  write_queue_.append(tls_->take_output());
  flush_output();
  return is_complete;
}

task<> connection::await_connect(time_point deadline) {
  timer timeout;
  timeout.set(loop_.get_io_context(), deadline, [this] { close(); });
  while (is_connecting()) co_await await_event();
}

void connection::close(std::exception_ptr error) noexcept {
  if (!is_open()) return;
  state_.close();
  loop_.get_poller().unregister_watcher(registration_);
  socket_ = {};
  permit_.reset();
  write_queue_.clear();
  close_error_ = std::move(error);
  reader_.notify();
  notify_writer();
}

void connection::notify_writer() {
  writer_.notify();
  if (writable_waker_) writable_waker_->wake();
}

void connection::on_events(std::uint32_t events) {
  const bool is_hangup = (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR)) != 0;
  const bool has_input = is_hangup || (events & EPOLLIN) != 0;
  if (state_.is_idle()) {
    // The event may refer to bytes that were read before it was delivered.
    if (has_input && has_pending_input()) close();
    return;
  }
  const bool was_connecting = is_connecting();
  if (was_connecting && is_hangup) return fail_connect(os::get_option(socket_.get(), SOL_SOCKET, SO_ERROR));
  if (was_connecting) state_.record_connected();
  if (has_input) state_.record_input_event(is_hangup);
  const bool was_write_blocked = is_write_blocked();
  if (was_write_blocked) flush_output();
  const bool reports_writable = was_write_blocked && wakes_reader_when_writable_ && !is_write_blocked();
  if (!was_connecting && !is_readable() && !reports_writable) return;
  const auto self = shared_from_this();  // The reader may release the last other reference.
  reader_.notify_now();
}

void connection::reset_request_state(bool is_head_request) {
  assert(loop_.is_current());
  state_.begin_request();
  get_parser().begin_response(is_head_request);
  written_bytes_ = 0;
  ++request_count_;
}

void connection::begin_request(std::string_view bytes, bool is_head_request) {
  reset_request_state(is_head_request);
  if (bytes.empty()) return;
  if (tls_) return send(std::string{bytes});
  const auto sent_size = ::send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  if (sent_size < 0 && errno != EAGAIN) return handle_send_error();
  written_bytes_ = static_cast<std::size_t>(std::max<ssize_t>(sent_size, 0));
  if (written_bytes_ < bytes.size()) send(std::string{bytes.substr(written_bytes_)});
}

void connection::begin_batched_request(std::string_view bytes, bool is_head_request) {
  const bool is_deferred = !tls_ && loop_.get_poller().try_defer_to_batch_end(registration_);
  if (!is_deferred) return begin_request(bytes, is_head_request);
  reset_request_state(is_head_request);
  write_queue_.append(std::string{bytes});
}

void connection::send(std::string bytes) {
  if (!state_.can_send()) return;
  if (tls_ && !bytes.empty()) {
    tls_->encrypt(bytes);
    bytes = tls_->take_output();
  }
  write_queue_.append(std::move(bytes));
  flush_output();
}

void connection::shut_down_output() {
  state_.begin_shutdown();
  if (state_.is_fin_pending()) flush_output();
}

void connection::flush_output() {
  const std::size_t queued_bytes = write_queue_.size();
  const bool has_succeeded = write_queue_.write_to(socket_.get());
  written_bytes_ += queued_bytes - write_queue_.size();
  if (!has_succeeded) handle_send_error();
  if (is_write_blocked()) return;
  if (state_.is_fin_pending()) {
    ::shutdown(socket_.get(), SHUT_WR);
    state_.record_fin_sent();
  }
  notify_writer();
}

void connection::handle_send_error() noexcept {
  // The error is EPIPE, and not ECONNRESET, if the server's FIN arrived before its reset.
  state_.record_send_error(errno == EPIPE);
  write_queue_.clear();
}

task<> connection::await_event() {
  if (!is_open()) return [] -> task<> { co_return; }();
  if (is_readable()) loop_.get_poller().post_wakeup(registration_);
  return reader_.wait();
}

std::size_t connection::read_socket(char* buffer, std::size_t size) noexcept {
  const auto byte_count = ::recv(socket_.get(), buffer, size, 0);
  if (byte_count > 0) {
    // gVisor reports no EPOLLRDHUP, so a FIN may be waiting behind these bytes.
    if (std::cmp_less(byte_count, size) && !os::is_kernel_emulated()) state_.record_short_read();
    return static_cast<std::size_t>(byte_count);
  }
  if (byte_count == 0) {
    record_orderly_close(!tls_);  // Anyone on the path can forge a FIN, so only `close_notify` ends a TLS body.
  } else if (errno == EAGAIN) {
    state_.record_read_would_block();
  } else {
    handle_read_error();
  }
  return 0;
}

void connection::handle_read_error() noexcept {
  if (errno == ECONNRESET) peer_close_ = peer_close::reset;
  state_.record_read_error();
}

void connection::record_orderly_close(bool may_end_body) noexcept {
  if (!state_.has_send_consumed_reset()) peer_close_ = peer_close::orderly;
  state_.record_end_of_input(may_end_body && get_framing().ends_with_connection());
}

bool connection::is_request_unread(bool has_body) const noexcept {
  if (get_framing().has_head || response_reader_.has_unparsed_input()) return false;
  if (written_bytes_ == 0) return true;
  // A Unix socket is reset only if it is closed with unread input, which is part of the head unless there is a body.
  if (os::get_option(socket_.get(), SOL_SOCKET, SO_DOMAIN) == AF_UNIX) {
    return peer_close_ == peer_close::reset && !has_body;
  }
  // A FIN acknowledges all that its sender has received. A reset proves nothing, because its ACK field is ignored.
  return peer_close_ == peer_close::orderly && os::count_unacknowledged_bytes(socket_.get()) >= written_bytes_;
}

// The kernel writes directly into `body`, which saves a copy.
void connection::read_unframed_body(std::string& body, std::size_t max_bytes) {
  constexpr std::size_t max_bytes_of_unknown_length = std::size_t{16} << 10U;
  if (!get_framing().length) max_bytes = std::min(max_bytes, max_bytes_of_unknown_length);
  const auto size = static_cast<std::size_t>(std::min<std::uint64_t>(get_parser().get_raw_body_size(), max_bytes));
  const std::size_t offset = body.size();
  body.resize_and_overwrite(offset + size,
                            [&](char* data, std::size_t) { return offset + read_socket(data + offset, size); });
  get_parser().skip_raw_body(body.size() - offset);
}

void connection::read_through_parser(std::string& body, std::size_t max_bytes) {
  std::array<char, std::size_t{64} << 10U> buffer;  // NOLINT(*-member-init): the kernel fills it.
  // Body bytes that are read with the head are copied, so most of a large body should be read later.
  constexpr std::size_t max_bytes_with_head = std::size_t{8} << 10U;
  const std::size_t size = std::min(max_bytes, get_framing().has_head ? buffer.size() : max_bytes_with_head);
  if (!get_framing().has_head) head_received_at_ = loop_.get_poller().now();
  response_reader_.consume({buffer.data(), read_socket(buffer.data(), size)}, body);
}

void connection::read_tls_records(std::size_t max_bytes) {
  std::array<char, std::size_t{32} << 10U> buffer;  // NOLINT(*-member-init): the kernel fills it.
  const std::size_t size = read_socket(buffer.data(), std::min(max_bytes, buffer.size()));
  if (size > 0) tls_->add_input({buffer.data(), size});
}

void connection::read_through_tls(std::string& body, std::size_t max_bytes) {
  if (!get_framing().has_head) head_received_at_ = loop_.get_poller().now();
  read_tls_records(max_bytes);
  for (std::string plaintext; !get_framing().done && tls_->has_pending_input();) {
    if (!tls_->decrypt_record(plaintext)) return record_orderly_close(true);
    if (plaintext.empty()) return;
    response_reader_.consume(plaintext, body);
  }
}

void connection::receive(std::string& body, std::size_t max_bytes) {
  assert(loop_.is_current() && is_open());
  if (tls_) {
    read_through_tls(body, max_bytes);
  } else if (get_parser().get_raw_body_size() > 0) {
    read_unframed_body(body, max_bytes);
  } else {
    read_through_parser(body, max_bytes);
  }
  throw_if_input_failed();
}

void connection::throw_if_input_failed() const {
  if (!state_.has_input_failed()) return;
  throw http::invalid_response{get_framing().has_head ? "the connection ended within the body"
                                                      : "the connection ended before the response head"};
}

bool connection::has_pending_input() const noexcept {
  char byte = 0;
  return ::recv(socket_.get(), &byte, 1, MSG_PEEK) >= 0 || errno != EAGAIN;
}

bool connection::try_make_idle() noexcept {
  const bool is_request_sent = state_.can_become_idle() && !is_write_blocked();
  const bool allows_reuse = get_framing().done && get_framing().keep_alive;
  if (!is_request_sent || !allows_reuse) return false;
  // Bytes after the response would be parsed as the next response. A read that filled its buffer may have left some.
  const bool has_excess_input = response_reader_.has_unparsed_input() || (is_readable() && has_pending_input());
  if (has_excess_input || (tls_ && tls_->has_pending_input())) return false;
  state_.become_idle();
  return true;
}

}  // namespace lastcall::http_client
