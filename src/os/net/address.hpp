#pragma once

#include <netinet/in.h>
#include <sys/socket.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace lastcall::os {

/// An IPv4 or IPv6 address in 16 bytes, small enough to store for every connection.
struct ip_address {
  in6_addr bytes{};

  /// Returns the address as text, or an empty string for a peer that has no IP address.
  [[nodiscard]] std::string to_text() const;
  [[nodiscard]] bool is_loopback() const noexcept {
    return IN6_IS_ADDR_LOOPBACK(&bytes) || (IN6_IS_ADDR_V4MAPPED(&bytes) && bytes.s6_addr[12] == 127);
  }
};

/// An IPv4, IPv6 or Unix socket address.
class address {
 public:
  /// Parses `host`, which is an IP address (IPv6 with or without brackets), `localhost`, `*` for all addresses, or a
  /// Unix socket path. A path contains a slash or follows `unix:`, and `unix:@name` is an abstract socket. Returns
  /// nullopt for anything else; host names are not resolved.
  static std::optional<address> parse(std::string_view host, std::uint16_t port);
  /// Returns the local address to which `socket` is bound.
  static address from_socket(int socket);

  [[nodiscard]] int family() const noexcept { return storage_.ss_family; }
  [[nodiscard]] const sockaddr* data() const noexcept { return &as<sockaddr>(); }
  [[nodiscard]] sockaddr* data() noexcept { return &as<sockaddr>(); }
  [[nodiscard]] socklen_t size() const noexcept;
  [[nodiscard]] ip_address ip() const noexcept;

  /// Returns the IP address or the socket path.
  [[nodiscard]] std::string host() const;
  [[nodiscard]] std::uint16_t port() const noexcept;
  /// Returns text such as "127.0.0.1:80", "[::1]:80" or "unix:/run/app.sock".
  [[nodiscard]] std::string to_text() const;
  /// Returns true for a loopback address or a Unix socket.
  [[nodiscard]] bool is_local() const;

 private:
  [[nodiscard]] bool is_abstract() const noexcept;

  template <class SocketAddress>
  [[nodiscard]] SocketAddress& as() noexcept {
    return reinterpret_cast<SocketAddress&>(storage_);
  }
  template <class SocketAddress>
  [[nodiscard]] const SocketAddress& as() const noexcept {
    return reinterpret_cast<const SocketAddress&>(storage_);
  }

  sockaddr_storage storage_{};
};

}  // namespace lastcall::os
