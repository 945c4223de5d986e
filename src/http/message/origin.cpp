#include "http/message/origin.hpp"

#include <cstdint>
#include <format>
#include <optional>
#include <string>

#include <boost/url/scheme.hpp>

#include <lastcall/core/from_text.hpp>

#include "http/message/target.hpp"

namespace lastcall::http {
namespace {

bool has_same_authority(const origin_parts& left, const origin_parts& right) {
  return left.port == right.port && equal_ignoring_case(left.host, right.host);
}

}  // namespace

// Boost.URL 1.81 rejects a name that starts like an IPv4 address, such as 10.0.0.1.nip.io.
std::optional<origin_parts> parse_origin(std::string_view text) {
  const std::size_t scheme_end = text.find("://");
  if (scheme_end == std::string_view::npos) return std::nullopt;
  const std::string_view scheme = text.substr(0, scheme_end);
  const std::string_view authority = text.substr(scheme_end + 3);
  if (authority.empty() || !is_host(authority)) return std::nullopt;
  const std::string_view host = authority.substr(0, authority.find(':', authority.find(']') + 1));
  const auto port = authority.size() > host.size() + 1
                        ? from_text<std::uint16_t>::parse(authority.substr(host.size() + 1))
                        : boost::urls::default_port(boost::urls::string_to_scheme(scheme));
  if (!port) return std::nullopt;
  return origin_parts{.scheme = scheme, .host = host, .port = *port};
}

bool is_same_origin(std::string_view left, std::string_view right) {
  const auto left_parts = parse_origin(left);
  const auto right_parts = parse_origin(right);
  if (!left_parts || !right_parts) return equal_ignoring_case(left, right);
  return equal_ignoring_case(left_parts->scheme, right_parts->scheme) && has_same_authority(*left_parts, *right_parts);
}

bool origin_matches_host(std::string_view origin, std::string_view host_header, bool is_tls) {
  const auto page = parse_origin(origin);
  if (!page) return false;
  const std::string service_origin = std::format("{}://{}", is_tls ? "https" : page->scheme, host_header);
  const auto service = parse_origin(service_origin);
  return service && has_same_authority(*page, *service);
}

}  // namespace lastcall::http
