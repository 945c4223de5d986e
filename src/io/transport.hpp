#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include "io/memory_budget.hpp"
#include "io/read_status.hpp"
#include "io/tls/tls_channel.hpp"
#include "io/write_queue.hpp"
#include "os/descriptor.hpp"

namespace lastcall {

class splice_pipe;

/// Output that is in a kernel pipe.
struct spliced_bytes {
  splice_pipe* pipe = nullptr;
  std::size_t offset = 0;  ///< Their position in `transport_buffers::output`.
};

/// The buffers and settings that the transports of one event loop share, so that an idle transport holds no buffer.
struct transport_buffers {
  const tls_context* tls = nullptr;  ///< Null for cleartext.
  memory_budget& buffer_memory;      ///< Queued output is charged to it.
  memory_budget& connection_memory;  ///< TLS state is charged to it.
  std::string output;                ///< The plaintext to send. A session appends to it.
  spliced_bytes spliced_output{};
  std::string encrypted_output;
  std::string decrypted_input;
  std::array<char, std::size_t{64} << 10U> socket_input{};
};

/// The result of `transport::write`. When two results are combined, the later enumerator takes precedence.
enum class write_status : std::uint8_t { unchanged, progressed, socket_error };

/// A non-blocking socket, its TLS state if it has any, and the output that the socket has not yet accepted.
class transport {
 public:
  explicit transport(os::descriptor socket) noexcept : socket_{std::move(socket)} {}

  [[nodiscard]] int get_socket() const noexcept { return socket_.get(); }
  /// Returns null for cleartext, and until the first TLS record has arrived.
  [[nodiscard]] const tls_channel* get_tls() const noexcept { return tls_ ? &tls_->channel : nullptr; }

  /// Reads once, and sets `plaintext` to the result, which is valid until the next read that uses `buffers`.
  read_status read(transport_buffers& buffers, std::string_view& plaintext, std::size_t max_size = SIZE_MAX);
  /// Returns an upper bound for the bytes that have arrived and that `read` has not returned.
  [[nodiscard]] std::size_t get_unread_bytes() const noexcept;
  /// Discards an incomplete first TLS record, which `read` leaves in the kernel. It would turn a close into a reset.
  void discard_partial_record(transport_buffers& buffers) const noexcept;

  /// Queues `buffers.output`, and then `slice` for `sendfile`. It requires cleartext and a `file_content::snapshot`.
  void queue_snapshot(transport_buffers& buffers, file_slice slice);
  /// Queues `buffers.output`, and then `chunk` without copying it.
  void queue_output(transport_buffers& buffers, std::string chunk);
  /// Sends the queued output and `buffers.output`, and queues whatever the socket does not accept. If `is_final` is
  /// true, TLS `close_notify` follows the last byte.
  write_status write(transport_buffers& buffers, bool is_final);
  /// Returns true if there is queued output.
  [[nodiscard]] bool is_blocked() const noexcept { return write_queue_ || (tls_ && tls_->plaintext_queue.size() > 0); }
  /// Returns the memory that the queued output occupies.
  [[nodiscard]] std::size_t get_buffered_bytes() const noexcept {
    return (write_queue_ ? write_queue_->get_buffered_bytes() : 0) +
           (tls_ ? tls_->plaintext_queue.get_buffered_bytes() : 0);
  }
  void discard_output() noexcept;

  /// Records that the output so far includes a response or a message. Other output (handshakes, pings, GOAWAY) is
  /// control output: it neither delays a stop nor counts as a loss if the peer is unreachable.
  void mark_response_output() noexcept { has_unsent_response_ = has_sent_response_ = true; }
  /// Returns true if `mark_response_output` has ever been called.
  [[nodiscard]] bool has_sent_response() const noexcept { return has_sent_response_; }
  /// Returns the number of bytes from the first unacknowledged byte to the end of the last response.
  [[nodiscard]] std::size_t get_undelivered_bytes(bool is_tcp) const noexcept;

  /// Sends a FIN, unless it has already been sent.
  void half_close() noexcept;
  void close() noexcept { socket_ = {}; }
  /// Returns the socket without closing it. The transport is closed afterwards.
  [[nodiscard]] os::descriptor release_socket() noexcept { return std::move(socket_); }

 private:
  struct tls_state {
    tls_channel channel;
    memory_charge charge;
    write_queue plaintext_queue;  ///< It is encrypted only as the socket accepts it, so that no body is held twice.
  };

  /// Creates `tls_` and returns nullopt, or returns the status that `read` must report instead.
  std::optional<read_status> start_tls(transport_buffers& buffers);
  /// Sends `write_queue_` and then `bytes`, and clears `bytes`.
  write_status send_bytes(transport_buffers& buffers, std::string& bytes);
  write_status send_spliced_bytes(transport_buffers& buffers);
  void count_control_bytes(std::size_t byte_count) noexcept;

  os::descriptor socket_;
  std::uint16_t trailing_control_bytes_ = 0;  ///< The output since the last response. It saturates.
  bool has_unsent_response_ : 1 = false;
  bool has_sent_response_ : 1 = false;
  bool is_half_closed_ : 1 = false;
  std::unique_ptr<write_queue> write_queue_;  ///< Null while it would be empty.
  std::unique_ptr<tls_state> tls_;
};

}  // namespace lastcall
