#pragma once

#include <cstddef>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include <boost/intrusive/list.hpp>

#include "client/call/client_config.hpp"
#include "client/call/loop_mailbox.hpp"
#include "client/call/resolver.hpp"
#include "client/call/wait_queue.hpp"
#include "client/connection_pool.hpp"
#include "client/descriptor_quota.hpp"
#include "io/event_loop.hpp"
#include "io/timer.hpp"

namespace lastcall::http_client {

class active_call;

/// What one event loop knows about one origin.
struct origin_state {
  std::optional<connection_pool> pool;  ///< It is reset when the client closes.
  std::shared_ptr<host_lookup> lookup;  ///< The latest lookup, or null.
  std::size_t preferred_index = 0;      ///< The index of the address that last accepted a connection.
  std::size_t call_count = 0;           ///< The number of calls that hold a connection.
};

/// The part of a client that belongs to one event loop: its pools, its resolver and its running calls. Unless a method
/// is marked thread-safe, call it only on that loop. After `close`, any thread may destroy it.
class loop_client {
 public:
  loop_client(event_loop& loop, std::shared_ptr<client_config> config, client_host host, std::size_t max_connections);
  loop_client(const loop_client&) = delete;
  loop_client& operator=(const loop_client&) = delete;
  ~loop_client();

  /// Thread-safe. It returns false on every thread once the loop has been destroyed.
  [[nodiscard]] bool is_on_current_loop() const noexcept { return event_loop::get_current() == &loop_; }
  /// Thread-safe.
  [[nodiscard]] loop_mailbox& get_mailbox() const noexcept { return *mailbox_; }
  [[nodiscard]] event_loop& get_loop() const noexcept { return loop_; }
  [[nodiscard]] client_config& get_config() const noexcept { return *config_; }
  [[nodiscard]] const client_host& get_host() const noexcept { return host_; }
  [[nodiscard]] resolver& get_resolver() const noexcept { return *resolver_; }
  /// Returns the calls that wait because the loop has its maximum number of connections.
  [[nodiscard]] wait_queue& get_connection_waiters() noexcept { return connection_waiters_; }
  /// Returns an empty buffer that all calls share. Do not use it across a suspension.
  [[nodiscard]] std::string& get_scratch_buffer() noexcept {
    scratch_buffer_.clear();
    return scratch_buffer_;
  }

  /// Connections that present the client certificate are pooled apart from those that do not.
  [[nodiscard]] const std::shared_ptr<origin_state>& get_origin_state(const origin& server, bool has_credentials);
  /// Closes the idle connections of one origin. Returns false if there are none.
  bool close_some_idle_connections() noexcept;

  /// Adds `started`, which removes itself. Throws `std::logic_error` after `close`.
  void add_call(active_call& started);
  /// Ensures that the calls are checked for timeouts at `deadline`. Calls share one timer, which is set only if
  /// `deadline` precedes its expiry, so most calls cause no timer operation.
  void watch_deadline(time_point deadline) {
    if (deadline < timer_expiry_) set_timer(deadline);
  }
  /// Records all unfinished calls as cut, and lets them continue.
  void record_calls_as_cut();
  /// Aborts all calls and closes all connections. It may be called repeatedly, and after the loop has stopped.
  void close();

 private:
  void set_timer(time_point expiry);
  void expire_calls();
  void remove_unused_origins();

  event_loop& loop_;
  std::shared_ptr<client_config> config_;
  client_host host_;
  std::shared_ptr<loop_mailbox> mailbox_;
  std::shared_ptr<resolver> resolver_;
  descriptor_quota quota_;
  /// The key is `origin::text`, followed by a space for connections with no credentials.
  std::map<std::string, std::shared_ptr<origin_state>> origins_;
  std::size_t origin_sweep_size_ = 0;  ///< The size of `origins_` at which unused entries are next removed.
  wait_queue connection_waiters_;
  boost::intrusive::list<active_call, boost::intrusive::constant_time_size<false>,
                         boost::intrusive::base_hook<unlinking_hook>>
      calls_;
  timer timer_;
  time_point timer_expiry_ = never;
  std::string scratch_buffer_;
  bool is_closed_ = false;
};

}  // namespace lastcall::http_client
