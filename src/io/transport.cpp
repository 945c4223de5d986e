#include "io/transport.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <limits>
#include <utility>

#include "io/splice_pipe.hpp"
#include "io/tls/tls_record.hpp"
#include "os/net/socket.hpp"
#include "os/net/socket_features.hpp"

namespace lastcall {
namespace {

// These are OpenSSL's heap usage for one connection, during and after the handshake.
constexpr std::size_t tls_handshake_size = std::size_t{64} << 10U;
constexpr std::size_t tls_connection_size = std::size_t{16} << 10U;

/// Returns the status for a `recv` that has returned `result`, which is 0 or negative.
read_status to_read_status(ssize_t result) noexcept {
  if (result == 0) return read_status::ended;
  return errno == EAGAIN ? read_status::drained : read_status::socket_error;
}

}  // namespace

// The first record stays in the kernel until it is complete, so that a partial record allocates no TLS state.
std::optional<read_status> transport::start_tls(transport_buffers& buffers) {
  tls_record_header header;
  const auto result = ::recv(get_socket(), header.bytes.data(), header.bytes.size(), MSG_PEEK);
  if (result <= 0) return to_read_status(result);
  const bool is_valid_start = header.is_handshake() && header.get_body_size() <= max_tls_plaintext_size;
  if (is_valid_start && os::count_unread_bytes(get_socket()) < header.bytes.size() + header.get_body_size()) {
    return os::has_peer_closed(get_socket()) ? read_status::socket_error : read_status::drained;
  }
  if (buffers.connection_memory.exceeds_hard_limit()) return read_status::deferred;
  // NOLINTNEXTLINE(modernize-make-unique): `tls_channel` is not movable.
  tls_.reset(new tls_state{.channel{*buffers.tls, buffers.encrypted_output},
                           .charge = memory_charge{buffers.connection_memory, tls_handshake_size},
                           .plaintext_queue = write_queue{buffers.buffer_memory}});
  return std::nullopt;
}

read_status transport::read(transport_buffers& buffers, std::string_view& plaintext, std::size_t max_size) {
  if (buffers.tls != nullptr && !tls_) [[unlikely]] {
    if (const auto status = start_tls(buffers)) return *status;
  }
  max_size = std::min({max_size, buffers.socket_input.size(), buffers.buffer_memory.get_stream_capacity()});
  const auto result = ::recv(get_socket(), buffers.socket_input.data(), max_size, 0);
  if (result <= 0) return to_read_status(result);
  plaintext = {buffers.socket_input.data(), static_cast<std::size_t>(result)};
  if (tls_) {
    const tls_channel::status status = tls_->channel.decrypt(plaintext, buffers.decrypted_input, plaintext);
    if (!tls_->channel.is_handshaking()) tls_->charge.set_size(tls_connection_size);
    if (status == tls_channel::status::ended) return read_status::ended;
    if (status == tls_channel::status::failed) return read_status::tls_error;
  }
  // gVisor reports no EPOLLRDHUP, so a FIN may be waiting behind these bytes.
  return std::cmp_equal(result, max_size) || os::is_kernel_emulated() ? read_status::more : read_status::drained;
}

std::size_t transport::get_unread_bytes() const noexcept {
  return os::count_unread_bytes(get_socket()) +
         (tls_ && tls_->channel.has_partial_record() ? max_tls_plaintext_size : 0);
}

void transport::discard_partial_record(transport_buffers& buffers) const noexcept {
  if (buffers.tls == nullptr || tls_) return;
  ::recv(get_socket(), buffers.socket_input.data(), buffers.socket_input.size(), 0);
}

void transport::queue_output(transport_buffers& buffers, std::string chunk) {
  if (!tls_ && !write_queue_) write_queue_ = std::make_unique<write_queue>(buffers.buffer_memory);
  write_queue& queue = tls_ ? tls_->plaintext_queue : *write_queue_;
  queue.append(buffers.output);
  queue.append(std::move(chunk));
  buffers.output.clear();
}

void transport::queue_snapshot(transport_buffers& buffers, file_slice slice) {
  assert(!tls_);
  queue_output(buffers, {});
  write_queue_->append_snapshot(std::move(slice));
}

write_status transport::write(transport_buffers& buffers, bool is_final) {
  if (buffers.spliced_output.pipe != nullptr) [[unlikely]] {
    return send_spliced_bytes(buffers);
  }
  if (!tls_) return send_bytes(buffers, buffers.output);
  if (is_blocked()) {
    queue_output(buffers, {});
  } else {
    tls_->channel.encrypt(buffers.output);
    buffers.output.clear();
  }
  const std::size_t max_batch_size = std::min(std::size_t{128} << 10U, buffers.buffer_memory.get_stream_capacity());
  write_status status = send_bytes(buffers, buffers.encrypted_output);
  while (status != write_status::socket_error && !write_queue_ && tls_->plaintext_queue.size() > 0) {
    tls_->plaintext_queue.consume(max_batch_size, [this](std::string_view chunk) { tls_->channel.encrypt(chunk); });
    status = std::max(status, send_bytes(buffers, buffers.encrypted_output));
  }
  if (!is_final || is_blocked() || status == write_status::socket_error) return status;
  tls_->channel.send_close_notify();
  return std::max(status, send_bytes(buffers, buffers.encrypted_output));
}

write_status transport::send_bytes(transport_buffers& buffers, std::string& bytes) {
  if (bytes.empty() && !write_queue_) return write_status::unchanged;
  count_control_bytes(bytes.size());

  write_status status = write_status::progressed;
  if (write_queue_) {
    write_queue_->append(bytes);
    const std::size_t previous_size = write_queue_->size();
    const bool has_succeeded = write_queue_->write_to(get_socket());
    if (!has_succeeded) {
      status = write_status::socket_error;
    } else if (write_queue_->size() == previous_size) {
      status = write_status::unchanged;
    }
    if (write_queue_->size() == 0) write_queue_.reset();
  } else {
    const auto result = ::send(get_socket(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (result < 0 && errno != EAGAIN) {
      status = write_status::socket_error;
    } else if (std::cmp_less(result, bytes.size())) {
      write_queue_ = std::make_unique<write_queue>(buffers.buffer_memory);
      write_queue_->append(bytes.substr(static_cast<std::size_t>(std::max<ssize_t>(result, 0))));
    }
  }
  bytes.clear();
  return status;
}

[[gnu::noinline]] write_status transport::send_spliced_bytes(transport_buffers& buffers) {
  assert(!tls_ && !is_blocked());
  const auto [pipe, offset] = std::exchange(buffers.spliced_output, {});
  const bool has_succeeded = pipe->write_to(get_socket(), buffers.output, offset);
  if (!has_succeeded) return write_status::socket_error;
  if (buffers.output.empty()) count_control_bytes(0);
  return std::max(write_status::progressed, send_bytes(buffers, buffers.output));
}

// With TLS, a response remains unsent until its last plaintext byte has been encrypted.
void transport::count_control_bytes(std::size_t byte_count) noexcept {
  constexpr std::size_t max_count = std::numeric_limits<std::uint16_t>::max() - 1;  // `half_close` adds 1.
  if (tls_ && byte_count == 0) return;
  const std::size_t count = has_unsent_response_ ? 0 : std::min(trailing_control_bytes_ + byte_count, max_count);
  trailing_control_bytes_ = static_cast<std::uint16_t>(count);
  if (!tls_ || tls_->plaintext_queue.size() == 0) has_unsent_response_ = false;
}

void transport::discard_output() noexcept {
  write_queue_.reset();
  if (tls_) tls_->plaintext_queue.clear();
}

std::size_t transport::get_undelivered_bytes(bool is_tcp) const noexcept {
  // Bytes that have been written to a Unix socket are already in the peer's receive queue.
  const std::size_t outgoing_bytes =
      (is_tcp ? os::count_unacknowledged_bytes(get_socket()) : 0) + (write_queue_ ? write_queue_->size() : 0);
  const std::size_t control_bytes = std::min<std::size_t>(outgoing_bytes, trailing_control_bytes_);
  return outgoing_bytes - control_bytes + (tls_ ? tls_->plaintext_queue.size() : 0);
}

void transport::half_close() noexcept {
  if (is_half_closed_) return;
  is_half_closed_ = true;
  ::shutdown(get_socket(), SHUT_WR);
  ++trailing_control_bytes_;  // The kernel counts a FIN as one byte.
}

}  // namespace lastcall
