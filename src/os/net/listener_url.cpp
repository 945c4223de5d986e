#include "os/net/listener_url.hpp"

#include <cstdint>
#include <format>
#include <optional>

#include <lastcall/core/from_text.hpp>

namespace lastcall::os {
namespace {

/// Parses `HOST:PORT`, in which either part may be omitted.
std::expected<address, std::string_view> parse_listener_authority(std::string_view authority,
                                                                  std::string_view default_host,
                                                                  std::uint16_t default_port) {
  if (authority.ends_with('/')) authority.remove_suffix(1);
  if (authority.contains('/')) return std::unexpected{"must have no path"};
  const std::size_t colon_index = authority.ends_with(']') ? std::string_view::npos : authority.rfind(':');
  const std::optional<std::uint16_t> port = colon_index == std::string_view::npos
                                                ? default_port
                                                : from_text<std::uint16_t>::parse(authority.substr(colon_index + 1));
  if (!port) return std::unexpected{"must have a port from 0 to 65535"};
  const std::string_view host = authority.substr(0, colon_index);
  if (host.contains(':') && !host.starts_with('[')) return std::unexpected{"must have its IPv6 address in brackets"};
  std::optional<address> result = address::parse(host.empty() ? default_host : host, *port);
  if (result && result->family() == AF_UNIX) result = address::parse("127.0.0.1", *port);
  if (!result) return std::unexpected{"must have an IP address, localhost or * as its host"};
  return *result;
}

}  // namespace

std::expected<listener_url, std::string> parse_listener_url(std::string_view text, std::string_view default_host) {
  const auto make_error = [text](std::string_view problem) {
    return std::unexpected{std::format("{:?} {}", text, problem)};
  };
  const bool uses_tls = text.starts_with("https://");
  const bool has_scheme = uses_tls || text.starts_with("http://");
  const std::string_view authority = has_scheme ? text.substr(text.find("//") + 2) : text;
  if (authority.starts_with("unix:")) {
    const std::optional<address> path = address::parse(authority, 0);
    if (!path) return make_error("must have a socket path of 1 to 107 bytes");
    return listener_url{.address = *path, .uses_tls = uses_tls};
  }
  if (!has_scheme) return make_error("must begin with http://, https:// or unix:");
  const auto endpoint = parse_listener_authority(authority, default_host, uses_tls ? 443 : 80);
  if (!endpoint) return make_error(endpoint.error());
  return listener_url{.address = *endpoint, .uses_tls = uses_tls};
}

}  // namespace lastcall::os
