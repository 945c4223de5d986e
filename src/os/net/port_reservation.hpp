#pragma once

#include <memory>

#include "os/net/address.hpp"
#include "os/net/listener.hpp"

namespace lastcall::os {

/// Reserves a loopback port for another process, which may be slow to bind it. The port is above the kernel's ephemeral
/// range where possible, and no other reservation gets it while this one exists.
class port_reservation {
 public:
  /// Throws `std::system_error` if no port is free.
  port_reservation();

  [[nodiscard]] const address& get_address() const noexcept { return address_; }

 private:
  address address_;
  std::unique_ptr<listener> lock_;
};

/// Returns true if the listener on 127.0.0.1:`port` is bound to the wildcard address.
bool is_bound_to_wildcard(std::uint16_t port);

}  // namespace lastcall::os
