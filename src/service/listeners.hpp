#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include <lastcall/service/settings.hpp>

#include "os/net/listener.hpp"
#include "os/systemd/service_manager.hpp"

namespace lastcall {

/// The name of the admin socket in `LISTEN_FDNAMES`.
inline constexpr std::string_view admin_socket_name = "admin";

enum class listener_scheme : std::uint8_t {
  automatic,  ///< As the main listener: TLS if the service has a certificate.
  cleartext,
  tls,
};

/// Returns the name that selects `scheme` in `LISTEN_FDNAMES`. An unknown name also selects `automatic`.
constexpr std::string_view get_socket_name(listener_scheme scheme) noexcept {
  if (scheme == listener_scheme::automatic) return "http";
  return scheme == listener_scheme::tls ? "tls" : "cleartext";
}

struct extra_listener {
  std::unique_ptr<os::listener> socket;
  listener_scheme scheme = listener_scheme::automatic;
};

struct listeners {
  std::unique_ptr<os::listener> main;
  std::unique_ptr<os::listener> admin{};  ///< Null if there is no admin port.
  std::vector<extra_listener> extra{};    ///< These serve the same routes as `main`.

  /// Returns `main`, followed by the sockets of `extra`.
  [[nodiscard]] std::vector<os::listener*> list_public() const;
};

/// Adopts the sockets that `manager` passed, and binds the remaining ones that `options` specifies. Throws
/// `std::runtime_error` if a socket cannot be adopted or bound.
listeners open_listeners(const settings& options, const os::service_manager& manager);

}  // namespace lastcall
