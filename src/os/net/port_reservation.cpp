#include "os/net/port_reservation.hpp"

#include <format>
#include <fstream>
#include <random>

#include "os/descriptor.hpp"

namespace lastcall::os {
namespace {

/// Returns a random port above the ephemeral range, or 0, which lets the kernel select one, if too few exist.
std::uint16_t select_candidate_port() {
  constexpr int max_port = 65535;
  constexpr int min_candidate_count = 1000;
  int first_ephemeral_port = 0;
  int last_ephemeral_port = max_port;
  std::ifstream{"/proc/sys/net/ipv4/ip_local_port_range"} >> first_ephemeral_port >> last_ephemeral_port;
  if (max_port - last_ephemeral_port < min_candidate_count) return 0;
  std::random_device random_source;
  return static_cast<std::uint16_t>(std::uniform_int_distribution{last_ephemeral_port + 1, max_port}(random_source));
}

/// Binds a temporary socket to `port`, and returns its address. Throws `std::system_error` if the port is in use.
address test_bind(std::uint16_t port) {
  // Omit SO_REUSEADDR, because the process that will use the port may not set it.
  const descriptor probe{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  const address requested = address::parse("127.0.0.1", port).value();
  check_syscall(::bind(probe.get(), requested.data(), requested.size()), "cannot find a free port");
  return address::from_socket(probe.get());
}

}  // namespace

port_reservation::port_reservation() {
  constexpr int max_random_attempts = 50;
  for (int attempt_count = 0; !lock_; ++attempt_count) {
    try {
      const std::uint16_t port = attempt_count < max_random_attempts ? select_candidate_port() : 0;
      address_ = port != 0 ? address::parse("127.0.0.1", port).value() : test_bind(0);
      // An abstract socket name has the same scope as a port, and is released when its process exits.
      const std::string name = std::format("unix:@lastcall/claim/{}", address_.port());
      auto lock = std::make_unique<listener>(address::parse(name, 0).value());
      test_bind(address_.port());
      lock_ = std::move(lock);
    } catch (const std::system_error&) {
      if (attempt_count > max_random_attempts) throw;
    }
  }
}

// Only a wildcard listener prevents binding the same port on another loopback address.
bool is_bound_to_wildcard(std::uint16_t port) {
  const address other = address::parse("127.0.0.2", port).value();
  const descriptor probe{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  return ::bind(probe.get(), other.data(), other.size()) != 0 && errno == EADDRINUSE;
}

}  // namespace lastcall::os
