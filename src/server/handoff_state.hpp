#pragma once

#include <atomic>
#include <cstdint>

namespace lastcall {

/// How a server yields to another process under `lastcall run`. The members are independent of each other and of the
/// lifecycle's phase. Every event loop reads them, and is notified after a change to the first two.
struct handoff_state {
  static constexpr const char* crossed_request_name = "request on a closing connection";

  /// A successor takes the cleartext HTTP/1 connections, each at its next request boundary.
  std::atomic<bool> has_successor{false};
  /// Another process serves, and this one accepts nothing unless it is resumed.
  std::atomic<bool> is_standby{false};
  /// A successor may hold descriptors of connections that this process has taken back.
  std::atomic<bool> has_withdrawn_offer{false};
  /// Last call leaves WebSockets and subscriptions open, and `server::close_streams` closes them later.
  std::atomic<bool> keeps_streams{false};
  /// The requests that have crossed the close of an idle connection during the standby.
  std::atomic<std::uint64_t> crossed_request_count{0};
};

}  // namespace lastcall
