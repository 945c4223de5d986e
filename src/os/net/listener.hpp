#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <expected>
#include <optional>
#include <vector>

#include "os/descriptor.hpp"
#include "os/net/address.hpp"

namespace lastcall::os {

struct accepted_socket {
  descriptor socket;
  ip_address peer;
};

/// A non-blocking listening socket.
class listener {
 public:
  /// Binds to `local_address` and listens. It replaces a Unix socket file that has no listener. Throws
  /// `std::system_error`, with the address in its message, on failure.
  explicit listener(const address& local_address);
  /// Adopts a socket that another process also holds. Throws if it is not a listening stream socket.
  explicit listener(descriptor inherited);
  listener(const listener&) = delete;
  listener& operator=(const listener&) = delete;
  ~listener();

  [[nodiscard]] int get() const noexcept { return socket_.get(); }
  /// Returns the bound address, with the actual port if port 0 was requested.
  [[nodiscard]] const address& get_address() const noexcept { return address_; }
  /// Returns the inode number of the socket, which is the same in every process that holds it.
  [[nodiscard]] std::uint64_t get_id() const noexcept { return id_; }

  /// Returns true if another process also holds the socket and will serve its queue. A shared socket must not be
  /// fenced.
  [[nodiscard]] bool is_shared() const noexcept { return is_shared_; }
  /// Marks the socket as no longer shared. Call it once the other processes have closed their descriptors.
  void take_ownership() noexcept;
  /// Closes this process's descriptor, and leaves a Unix socket's file in place until the destructor.
  void close_descriptor() noexcept { socket_ = {}; }

  /// Returns the next connection as a non-blocking socket, or `errno`.
  [[nodiscard]] std::expected<accepted_socket, int> accept() const noexcept;

  /// Makes the kernel refuse new connections. Queued connections and handshakes in progress can still be accepted,
  /// whereas closing the socket would reset them. Returns false if the system does not support this.
  bool fence() noexcept;

  /// Returns how many connections wait to be accepted, or nullopt for a Unix socket or a kernel that does not report
  /// it.
  [[nodiscard]] std::optional<std::size_t> get_queue_length() const noexcept;
  /// Like `get_queue_length`, but returns 0 if the length is unknown.
  [[nodiscard]] std::size_t count_queued_connections() const noexcept { return get_queue_length().value_or(0); }
  /// Accepts and resets the connections that wait, and returns their count. It works on every kind of socket.
  std::size_t reset_queued_connections() const noexcept;  // NOLINT(modernize-use-nodiscard)

 private:
  void remove_socket_file() noexcept;

  std::vector<descriptor> shadow_listeners_;  ///< The fence under gVisor, which must outlive `socket_`.
  descriptor socket_;
  address address_;
  std::uint64_t id_ = 0;
  ino_t socket_inode_ = 0;  ///< The Unix socket file that this object must remove, or 0.
  bool is_shared_ = false;
};

}  // namespace lastcall::os
