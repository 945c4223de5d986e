#include "os/net/address_set.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <format>
#include <ranges>

#include <lastcall/core/from_text.hpp>

namespace lastcall::os {
namespace {

constexpr unsigned ipv4_mapping_bits = 96;

/// Returns the ranges that the keyword `item` denotes, separated by spaces, or `item` if it is not a keyword.
std::string_view expand_range_keyword(std::string_view item) noexcept {
  if (equal_ignoring_case(item, "loopback") || equal_ignoring_case(item, "localhost")) return "127.0.0.0/8 ::1";
  if (equal_ignoring_case(item, "unix")) return "::";
  if (!equal_ignoring_case(item, "private")) return item;
  return "127.0.0.0/8 10.0.0.0/8 172.16.0.0/12 192.168.0.0/16 100.64.0.0/10 169.254.0.0/16 ::1 fc00::/7 fe80::/10";
}

bool is_mapped_ipv4(const ip_address& candidate) noexcept {
  return IN6_IS_ADDR_V4MAPPED(&candidate.bytes);
}

}  // namespace

std::optional<ip_address> parse_ip_address(std::string_view text) noexcept {
  std::array<char, INET6_ADDRSTRLEN> terminated{};
  if (text.size() >= terminated.size() || text.contains('\0')) return std::nullopt;
  text.copy(terminated.data(), text.size());
  ip_address result;
  if (text.contains(':')) {
    if (::inet_pton(AF_INET6, terminated.data(), &result.bytes) != 1) return std::nullopt;
  } else {
    result.bytes.s6_addr[10] = result.bytes.s6_addr[11] = 0xff;
    if (::inet_pton(AF_INET, terminated.data(), &result.bytes.s6_addr[12]) != 1) return std::nullopt;
  }
  return result;
}

std::optional<address_set::range> address_set::parse_range(std::string_view text) noexcept {
  const std::size_t slash = text.find('/');
  std::string_view host = text.substr(0, slash);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);
  const auto network = parse_ip_address(host);
  if (!network) return std::nullopt;
  if (slash == std::string_view::npos) return range{.network = *network};
  const unsigned offset = host.contains(':') ? 0 : ipv4_mapping_bits;
  const auto length = from_text<unsigned>::parse(text.substr(slash + 1));
  if (!length || *length > 128 - offset) return std::nullopt;
  return range{.network = *network, .prefix_length = *length + offset};
}

std::expected<address_set, std::string> address_set::parse(std::span<const std::string> items) {
  address_set result;
  for (const std::string& item : items) {
    for (const auto part : std::views::split(expand_range_keyword(item), ' ')) {
      const auto parsed = parse_range(std::string_view{part});
      if (!parsed) {
        return std::unexpected{
            std::format("{:?} is not an IP address, a range such as 10.0.0.0/8 or fd00::/8, loopback, private or unix",
                        item.substr(0, 64))};
      }
      result.ranges_.push_back(*parsed);
    }
  }
  return result;
}

bool address_set::contains(const ip_address& candidate) const noexcept {
  return std::ranges::any_of(ranges_, [&candidate](const range& entry) {
    if (is_mapped_ipv4(candidate) && entry.prefix_length < ipv4_mapping_bits) return false;
    const std::size_t byte_count = entry.prefix_length / 8;
    const unsigned bit_count = entry.prefix_length % 8;
    if (std::memcmp(&entry.network.bytes, &candidate.bytes, byte_count) != 0) return false;
    if (bit_count == 0) return true;
    const unsigned difference = entry.network.bytes.s6_addr[byte_count] ^ candidate.bytes.s6_addr[byte_count];
    return difference >> (8 - bit_count) == 0;
  });
}

}  // namespace lastcall::os
