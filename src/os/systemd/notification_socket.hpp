#pragma once

#include <sys/types.h>

#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "os/descriptor.hpp"
#include "os/net/address.hpp"

namespace lastcall::os {

/// One datagram of systemd's notification protocol.
struct notification {
  pid_t sender = 0;
  pid_t session = 0;  ///< The sender's session leader, or the sender itself if it has exited.
  address reply_address;
  std::string text;
};

/// The socket to which children send notifications. It has no file, so it works on a read-only file system.
/// It is thread-safe, and never blocks.
class notification_socket {
 public:
  notification_socket();

  [[nodiscard]] int get() const noexcept { return socket_.get(); }
  /// Returns the value for `NOTIFY_SOCKET`.
  [[nodiscard]] std::string get_name() const;

  /// Queues the waiting datagrams, except those from outside the children's sessions. Returns true if any is queued.
  bool read_available();
  /// Returns, in order, every notification that was sent before this call and has not been returned yet.
  [[nodiscard]] std::vector<notification> take_all();
  /// Sends `text` with duplicates of `descriptors`. Returns false on failure.
  [[nodiscard]] bool send_reply(const address& child, std::string_view text,
                                std::span<const int> descriptors = {}) const noexcept;

 private:
  descriptor socket_;
  std::mutex mutex_;
  std::vector<notification> queue_;
};

}  // namespace lastcall::os
