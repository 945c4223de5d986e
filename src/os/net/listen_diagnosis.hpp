#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "os/net/address.hpp"
#include "os/process/process_table.hpp"

namespace lastcall::os {

enum class listen_mismatch_kind : std::uint8_t {
  other_host,  ///< The app uses the expected port on another address, such as ::1 or that of $HOSTNAME.
  other_port,  ///< This can be transient: an app might open a metrics or debugger port before its main one.
};

struct listen_mismatch {
  listen_mismatch_kind kind = listen_mismatch_kind::other_port;
  address actual;
  std::string remedy;  ///< One imperative sentence with no final period, for any caller that sets HOST and PORT.
};

/// Explains why connections to `expected` are refused, given the app's `sockets` from `list_listening_sockets`.
/// Returns nullopt if `sockets` is empty, or if one of them accepts connections to `expected`.
std::optional<listen_mismatch> diagnose_listen_address(const address& expected,
                                                       std::span<const listening_socket> sockets);

}  // namespace lastcall::os
