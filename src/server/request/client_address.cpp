#include "server/request/client_address.hpp"

#include <algorithm>
#include <ranges>
#include <string_view>

#include <lastcall/core/from_text.hpp>

#include "http/message/syntax.hpp"

namespace lastcall {
namespace {

/// Removes the last item of the comma-separated `list`, and returns it without surrounding whitespace.
std::string_view pop_last_item(std::string_view& list) noexcept {
  const std::size_t comma = list.rfind(',');
  const std::string_view item = comma == std::string_view::npos ? list : list.substr(comma + 1);
  list = list.substr(0, comma == std::string_view::npos ? 0 : comma);
  return http::trim_whitespace(item);
}

/// Parses an address that can have a port, as in "192.0.2.1:4711" or "[2001:db8::1]:4711".
std::optional<os::ip_address> parse_forwarded_address(std::string_view item) {
  if (item.starts_with('[') && item.contains(']')) return os::parse_ip_address(item.substr(1, item.find(']') - 1));
  return os::parse_ip_address(std::ranges::count(item, ':') == 1 ? item.substr(0, item.find(':')) : item);
}

}  // namespace

os::ip_address find_client_address(std::span<const header_field> headers, os::ip_address peer,
                                   const os::address_set& trusted_proxies) {
  os::ip_address client = peer;
  for (const header_field& field : headers | std::views::reverse) {
    if (!equal_ignoring_case(field.name, "X-Forwarded-For")) continue;
    std::string_view list = field.value;
    do {
      const auto hop = parse_forwarded_address(pop_last_item(list));
      // The unspecified address stands for the peer of a Unix socket, which can be trusted.
      if (!hop || IN6_IS_ADDR_UNSPECIFIED(&hop->bytes)) return client;
      client = *hop;
      if (!trusted_proxies.contains(client)) return client;
    } while (!list.empty());
  }
  return client;
}

std::optional<bool> is_forwarded_scheme_secure(std::span<const header_field> headers) noexcept {
  for (const header_field& field : headers | std::views::reverse) {
    if (!equal_ignoring_case(field.name, "X-Forwarded-Proto")) continue;
    std::string_view list = field.value;
    const std::string_view scheme = pop_last_item(list);
    return equal_ignoring_case(scheme, "https") || equal_ignoring_case(scheme, "wss");
  }
  return std::nullopt;
}

}  // namespace lastcall
