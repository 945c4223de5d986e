#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <string_view>

#include <lastcall/core/time.hpp>

#include "os/descriptor.hpp"
#include "os/net/address.hpp"

namespace lastcall::os {

/// A connected socket for one short exchange. Each call blocks, and throws `std::system_error` on a failure or at the
/// deadline.
class blocking_socket {
 public:
  /// Connects to `peer`. Once `cancel_descriptor` is readable, every wait fails with ECANCELED.
  blocking_socket(const address& peer, time_point deadline, int cancel_descriptor = -1);
  /// Adopts `connected`, which must be non-blocking.
  blocking_socket(descriptor connected, time_point deadline) : socket_{std::move(connected)}, deadline_{deadline} {}

  void send(std::string_view bytes) const;
  void half_close() const noexcept;
  /// Passes each chunk to `consume`, until that returns false or the peer closes its end.
  void read_chunks(const std::function<bool(std::string_view)>& consume) const;
  /// Reads until the peer closes its end, and returns the first `max_bytes`.
  [[nodiscard]] std::string read_to_end(std::size_t max_bytes) const;
  /// Returns the user ID of the peer of a Unix socket.
  [[nodiscard]] uid_t get_peer_uid() const;
  void set_deadline(time_point deadline) noexcept { deadline_ = deadline; }

  // These functions are for a protocol, such as TLS, that does its own reads and writes.
  [[nodiscard]] int socket() const noexcept { return socket_.get(); }
  /// Waits for one of the `poll` flags in `events`. `context` is the prefix of the error message.
  void wait_for_events(short events, const std::string& context) const;

 private:
  descriptor socket_;
  time_point deadline_;
  int cancel_descriptor_ = -1;
};

}  // namespace lastcall::os
