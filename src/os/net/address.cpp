#include "os/net/address.hpp"

#include <arpa/inet.h>
#include <netinet/in.h>
#include <sys/un.h>

#include <array>
#include <bit>
#include <charconv>
#include <cstddef>
#include <cstring>
#include <format>
#include <span>

namespace lastcall::os {

std::optional<address> address::parse(std::string_view host, std::uint16_t port) {
  address result;
  const bool has_unix_prefix = host.starts_with("unix:");
  if (has_unix_prefix || (host.contains('/') && !host.contains("://"))) {
    const std::string_view path = host.substr(has_unix_prefix ? 5 : 0);
    auto& unix_address = result.as<sockaddr_un>();
    if (path.empty() || path.size() >= sizeof unix_address.sun_path) return std::nullopt;
    unix_address.sun_family = AF_UNIX;
    path.copy(unix_address.sun_path, path.size());
    if (has_unix_prefix && path.starts_with('@')) unix_address.sun_path[0] = '\0';
    return result;
  }
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const std::string text{host == "localhost" ? "127.0.0.1" : host == "*" ? "::" : host};
  if (in_addr ipv4{}; ::inet_pton(AF_INET, text.c_str(), &ipv4) == 1) {
    result.as<sockaddr_in>() = {.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = ipv4};
  } else if (in6_addr ipv6{}; ::inet_pton(AF_INET6, text.c_str(), &ipv6) == 1) {
    result.as<sockaddr_in6>() = {.sin6_family = AF_INET6, .sin6_port = htons(port), .sin6_addr = ipv6};
  } else {
    return std::nullopt;
  }
  return result;
}

address address::from_socket(int socket) {
  address result;
  socklen_t size = sizeof result.storage_;
  ::getsockname(socket, &result.as<sockaddr>(), &size);
  return result;
}

bool address::is_abstract() const noexcept {
  return family() == AF_UNIX && as<sockaddr_un>().sun_path[0] == '\0';
}

socklen_t address::size() const noexcept {
  // Every byte up to the size is part of an abstract name.
  if (is_abstract()) {
    return static_cast<socklen_t>(offsetof(sockaddr_un, sun_path) + 1 + std::strlen(&as<sockaddr_un>().sun_path[1]));
  }
  if (family() == AF_UNIX) return sizeof(sockaddr_un);
  return family() == AF_INET ? sizeof(sockaddr_in) : sizeof(sockaddr_in6);
}

ip_address address::ip() const noexcept {
  if (family() == AF_INET6) return {.bytes = as<sockaddr_in6>().sin6_addr};
  if (family() != AF_INET) return {};
  return {.bytes = std::bit_cast<in6_addr>(std::array{0U, 0U, htonl(0xffff), as<sockaddr_in>().sin_addr.s_addr})};
}

std::string ip_address::to_text() const {
  std::array<char, INET6_ADDRSTRLEN> text{};
  if (IN6_IS_ADDR_V4MAPPED(&bytes)) {
    // The proxy formats an address for every request, and inet_ntop is slow because it uses printf.
    char* next = text.data();
    for (const std::uint8_t octet : std::span{bytes.s6_addr}.last<4>()) {
      next = std::to_chars(next, next + 3, octet).ptr;
      *next++ = '.';
    }
    next[-1] = '\0';
  } else if (!IN6_IS_ADDR_UNSPECIFIED(&bytes)) {
    ::inet_ntop(AF_INET6, &bytes, text.data(), text.size());
  }
  return text.data();
}

std::string address::host() const {
  if (is_abstract()) return '@' + std::string{&as<sockaddr_un>().sun_path[1]};
  if (family() == AF_UNIX) return as<sockaddr_un>().sun_path;
  const std::string text = ip().to_text();
  return text.empty() ? "::" : text;
}

std::uint16_t address::port() const noexcept {
  if (family() == AF_INET) return ntohs(as<sockaddr_in>().sin_port);
  return family() == AF_INET6 ? ntohs(as<sockaddr_in6>().sin6_port) : 0;
}

std::string address::to_text() const {
  const std::string name = host();
  if (family() == AF_UNIX) return "unix:" + name;
  return name.contains(':') ? std::format("[{}]:{}", name, port()) : std::format("{}:{}", name, port());
}

bool address::is_local() const {
  const std::string name = host();
  return family() == AF_UNIX || name.starts_with("127.") || name == "::1";
}

}  // namespace lastcall::os
