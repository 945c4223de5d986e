#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <vector>

#include <lastcall/client/options.hpp>

#include "client/call/loop_mailbox.hpp"
#include "client/call/url.hpp"
#include "client/call/wait_queue.hpp"
#include "os/net/address.hpp"

namespace lastcall::http_client {

/// One resolution of an origin's host, which concurrent calls share.
struct host_lookup {
  std::string host;
  std::uint16_t port = 0;
  std::vector<os::address> addresses;  ///< It is empty while the lookup is pending, and if it has failed.
  std::string error;
  time_point completed_at = never;
  wait_queue waiters;

  [[nodiscard]] bool is_pending() const noexcept { return completed_at == never; }
};

/// Resolves host names for one event loop. `getaddrinfo` cannot be cancelled, so each lookup runs on a detached thread
/// that neither a call nor a stop waits for. Create it with `std::make_shared`, and use it only on its loop.
class resolver : public std::enable_shared_from_this<resolver> {
 public:
  using resolve_function = decltype(client_options::resolve);

  /// An empty `resolve` selects the system's resolver.
  resolver(std::shared_ptr<loop_mailbox> mailbox, resolve_function resolve)
      : mailbox_{std::move(mailbox)}, resolve_{std::move(resolve)} {}

  /// Returns a lookup for `server`, which is already complete for an IP address or a Unix socket.
  [[nodiscard]] std::shared_ptr<host_lookup> start_lookup(const origin& server);

 private:
  static constexpr std::size_t max_thread_count = 16;

  void start_queued_lookups();
  void start_thread(const std::shared_ptr<host_lookup>& lookup);

  std::shared_ptr<loop_mailbox> mailbox_;
  resolve_function resolve_;
  std::deque<std::weak_ptr<host_lookup>> queued_lookups_;
  std::size_t thread_count_ = 0;
};

}  // namespace lastcall::http_client
