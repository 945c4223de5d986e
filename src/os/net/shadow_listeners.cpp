#include "os/net/shadow_listeners.hpp"

#include <net/if.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <cstring>
#include <memory>
#include <new>

#include "os/net/address.hpp"
#include "os/net/socket.hpp"

namespace lastcall::os {
namespace {

/// Returns a socket that is bound to the address of `listener` on one interface, or an invalid descriptor.
descriptor bind_shadow_socket(int listener, const char* interface_name) {
  const address local_address = address::from_socket(listener);
  descriptor shadow{::socket(local_address.family(), SOCK_STREAM | SOCK_CLOEXEC, 0)};
  set_option(shadow.get(), SOL_SOCKET, SO_REUSEADDR, 1);
  if (local_address.family() == AF_INET6) {
    set_option(shadow.get(), IPPROTO_IPV6, IPV6_V6ONLY, get_option(listener, IPPROTO_IPV6, IPV6_V6ONLY));
  }
  const auto name_size = static_cast<socklen_t>(std::strlen(interface_name));
  if (::setsockopt(shadow.get(), SOL_SOCKET, SO_BINDTODEVICE, interface_name, name_size) != 0 ||
      ::bind(shadow.get(), local_address.data(), local_address.size()) != 0) {
    return {};
  }
  return shadow;
}

}  // namespace

std::vector<descriptor> open_shadow_listeners(int listener) noexcept try {
  const std::unique_ptr<struct if_nameindex, decltype(&::if_freenameindex)> interfaces{::if_nameindex(),
                                                                                       &::if_freenameindex};
  std::vector<descriptor> shadows;
  for (const struct if_nameindex* entry = interfaces.get(); entry != nullptr && entry->if_index != 0; ++entry) {
    if (!shadows.emplace_back(bind_shadow_socket(listener, entry->if_name))) return {};
  }
  // A SYN that is processed between these two calls is accepted and then reset, so nothing else may separate them.
  for (const descriptor& shadow : shadows) {
    if (::listen(shadow.get(), 0) != 0 || ::shutdown(shadow.get(), SHUT_RD) != 0) return {};
  }
  return shadows;
} catch (const std::bad_alloc&) {
  return {};
}

}  // namespace lastcall::os
