#pragma once

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "client/call/active_call.hpp"
#include "client/call/outgoing_request.hpp"

namespace lastcall::http_client {

/// Gives a call an established connection to its request's current origin. Nothing has been sent when connecting fails,
/// so it tries every address, and repeats that with exponential backoff for `client_options::retry_timeout`.
class connector {
 public:
  connector(active_call& owner, const outgoing_request& outgoing) noexcept : call_{owner}, request_{outgoing} {}

  /// Gives the call an idle connection. Returns false if there is none, or if earlier calls are waiting for one.
  [[nodiscard]] bool try_reuse_connection();
  /// Gives the call a new connection. If `may_reuse` is true, one that becomes idle during a wait also serves.
  [[nodiscard]] task<> connect(bool may_reuse);
  /// Waits for the next backoff delay. Fails the call with `cause` once the retry timeout has expired.
  [[nodiscard]] task<> wait_before_retry(std::string cause);
  /// Returns true if the call's latest connection has carried an earlier request.
  [[nodiscard]] bool is_connection_reused() const noexcept { return is_connection_reused_; }

 private:
  enum class round_result : std::uint8_t { connected, failed, timed_out };

  bool try_take_idle_connection(const std::shared_ptr<origin_state>& state);
  bool try_open_connection(const std::shared_ptr<origin_state>& state, const os::address& address);
  /// Returns a complete lookup, from the cache if that is younger than `max_age`.
  task<std::shared_ptr<host_lookup>> resolve_origin(std::shared_ptr<origin_state> state, duration max_age);
  /// Tries each address once, for at most `attempt_timeout` if there are several, and sets `last_error_`.
  task<round_result> try_addresses(std::shared_ptr<origin_state> state, std::shared_ptr<host_lookup> lookup,
                                   duration attempt_timeout, bool may_reuse);
  /// Waits until the loop may open a connection, and gives the call one that is connecting, closed or reused.
  task<> acquire_connection(std::shared_ptr<origin_state> state, os::address address, bool may_reuse);
  /// The connection is closed afterwards if the server has closed it during the handshake.
  task<> perform_handshake();

  active_call& call_;
  const outgoing_request& request_;
  std::string last_error_;
  time_point retry_deadline_ = never;
  duration retry_delay_ = std::chrono::milliseconds{5};
  bool is_connection_reused_ = false;
};

}  // namespace lastcall::http_client
