#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include <lastcall/core/time.hpp>

#include "os/net/listener.hpp"

namespace lastcall {

/// The state of a cleartext HTTP/1 connection between two requests, apart from its socket. The default values describe
/// a connection that has just been accepted.
struct connection_history {
  /// A connection with more unparsed input serves requests until the rest fits.
  static constexpr std::size_t max_input_size = std::size_t{64} << 10U;

  time_point idle_since = never;
  bool has_sent_response = false;
  std::string input;  ///< Pipelined bytes that have been read from the socket and not parsed.
};

/// A connection that moves between two processes. Neither reads from it meanwhile.
struct transferred_connection {
  os::accepted_socket accepted;
  std::uint64_t listener_id = 0;  ///< The `os::listener::get_id` of the socket that accepted it.
  connection_history history;
};

}  // namespace lastcall
