#include "client/call/url.hpp"

#include <algorithm>
#include <charconv>
#include <ranges>
#include <stdexcept>

#include <openssl/evp.h>

#include <lastcall/client/url.hpp>
#include <lastcall/core/from_text.hpp>

#include "http/message/percent_encoding.hpp"
#include "http/message/syntax.hpp"
#include "http/message/target.hpp"
#include "os/net/address.hpp"

namespace lastcall::http_client {
namespace {

constexpr http::character_set url_component_characters{http::alphanumeric_characters, "-._~"};
constexpr http::character_set url_target_characters{http::alphanumeric_characters, "-._~!$&'()*+,;=:@/?%[]"};
constexpr http::character_set url_scheme_characters{http::alphanumeric_characters, "+-."};
constexpr http::character_set host_name_characters{http::alphanumeric_characters, "-._"};
constexpr http::character_set ipv6_characters{"0123456789abcdefABCDEF:."};

std::string_view remove_query(std::string_view target) noexcept {
  return target.substr(0, target.find('?'));
}

std::string make_basic_authorization(std::string_view user_info) {
  auto credentials = http::decode_path(user_info);
  if (!credentials) throw std::invalid_argument{"the URL's user or password has an invalid percent-escape"};
  if (!user_info.contains(':')) *credentials += ':';
  std::string encoded((credentials->size() + 2) / 3 * 4 + 1, '\0');
  ::EVP_EncodeBlock(reinterpret_cast<unsigned char*>(encoded.data()),
                    reinterpret_cast<const unsigned char*>(credentials->data()), static_cast<int>(credentials->size()));
  encoded.pop_back();
  return "Basic " + encoded;
}

std::uint16_t parse_url_port(std::string_view digits) {
  std::uint16_t port = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), port);
  if (error != std::errc{} || end != digits.data() + digits.size() || port == 0) {
    throw std::invalid_argument{"the URL's port is not a number from 1 to 65535"};
  }
  return port;
}

origin parse_origin(std::string_view host_and_port, bool uses_tls) {
  constexpr std::size_t max_host_bytes = 254;
  const std::size_t colon = host_and_port.ends_with(']') ? std::string_view::npos : host_and_port.rfind(':');
  std::string host{host_and_port.substr(0, colon)};
  for (char& byte : host) {
    if (byte >= 'A' && byte <= 'Z') byte = static_cast<char>(byte - 'A' + 'a');
  }
  const bool has_brackets = host.starts_with('[') && host.ends_with(']');
  origin server{.host = has_brackets ? host.substr(1, host.size() - 2) : host, .authority = host, .uses_tls = uses_tls};
  const bool is_valid_host =
      has_brackets ? ipv6_characters.contains_all(server.host) && os::address::parse(server.host, 0).has_value()
                   : host_name_characters.contains_all(host) && !host.starts_with('.');
  if (!is_valid_host || host.empty() || host.size() > max_host_bytes) {
    throw std::invalid_argument{"the URL's host is not an ASCII host name or an IP address"};
  }
  const std::uint16_t default_port = uses_tls ? 443 : 80;
  server.port = colon == std::string_view::npos ? default_port : parse_url_port(host_and_port.substr(colon + 1));
  if (server.port != default_port) server.authority += ':' + std::to_string(server.port);
  server.text = (uses_tls ? "https://" : "http://") + server.authority;
  return server;
}

/// Returns 1 for the path segment ".", 2 for "..", and otherwise 0.
int count_segment_dots(std::string_view segment) noexcept {
  int dot_count = 0;
  for (; !segment.empty() && dot_count < 2; ++dot_count) {
    const bool is_escaped_dot = equal_ignoring_case(segment.substr(0, 3), "%2e");
    if (!is_escaped_dot && !segment.starts_with('.')) return 0;
    segment.remove_prefix(is_escaped_dot ? 3 : 1);
  }
  return segment.empty() ? dot_count : 0;
}

}  // namespace

parsed_url parse_url(std::string_view url) {
  url = url.substr(0, url.find('#'));
  const std::string_view scheme = url.starts_with('/') ? url : url.substr(0, url.find(':'));
  if (scheme.size() == url.size() || !url_scheme_characters.contains_all(scheme)) {
    return {.target = http::percent_encode(url, url_target_characters)};
  }
  const bool uses_tls = equal_ignoring_case(scheme, "https");
  if ((!uses_tls && !equal_ignoring_case(scheme, "http")) || !url.substr(scheme.size()).starts_with("://")) {
    throw std::invalid_argument{"the URL does not start with http:// or https://"};
  }
  url.remove_prefix(scheme.size() + 3);
  // A browser ends the authority at a backslash, so it would read "http://a\@b" as host a.
  const std::string_view authority = url.substr(0, url.find_first_of("/?\\"));
  const std::size_t at_sign = authority.rfind('@');
  const bool has_user = at_sign != std::string_view::npos;
  parsed_url result{.server = parse_origin(authority.substr(has_user ? at_sign + 1 : 0), uses_tls),
                    .target = http::percent_encode(url.substr(authority.size()), url_target_characters)};
  if (!result.target.starts_with('/')) result.target.insert(0, 1, '/');
  if (has_user) result.authorization = make_basic_authorization(authority.substr(0, at_sign));
  return result;
}

parsed_url parse_base_url(std::string_view url) {
  if (url.starts_with("unix:")) {
    if (!http::is_single_line(url) || !os::address::parse(url, 0)) {
      throw std::invalid_argument{"the path of the Unix socket is empty, too long or has a control character"};
    }
    return {.server = origin{.host = "localhost", .authority = "localhost", .text = std::string{url}}};
  }
  parsed_url result = parse_url(url);
  if (!result.server) throw std::invalid_argument{"the URL does not start with http://, https:// or unix:"};
  if (result.target.contains('?')) throw std::invalid_argument{"a base URL cannot have a query"};
  if (has_dot_segment(result.target)) throw std::invalid_argument{"the URL's path has a . or .. segment"};
  if (result.target.ends_with('/')) result.target.pop_back();
  return result;
}

bool has_dot_segment(std::string_view target) noexcept {
  return std::ranges::any_of(std::views::split(remove_query(target), '/'),
                             [](auto segment) { return count_segment_dots(std::string_view{segment}) > 0; });
}

std::string resolve_target(std::string_view base_target, std::string_view reference) {
  const std::string_view base_path = remove_query(base_target);
  const std::string_view path = remove_query(reference);
  if (path.empty()) return reference.empty() ? std::string{base_target} : std::string{base_path}.append(reference);
  // `resolved` ends with a slash before each segment is handled.
  std::string resolved{path.starts_with('/') ? "/" : base_path.substr(0, base_path.rfind('/') + 1)};
  bool ends_with_name = false;
  for (const auto part : std::views::split(path.substr(path.starts_with('/') ? 1 : 0), '/')) {
    const std::string_view segment{part};
    const int dot_count = count_segment_dots(segment);
    ends_with_name = dot_count == 0;
    if (ends_with_name) resolved.append(segment) += '/';
    if (dot_count == 2 && resolved.size() > 1) resolved.erase(resolved.rfind('/', resolved.size() - 2) + 1);
  }
  if (ends_with_name) resolved.pop_back();
  return resolved.append(reference.substr(path.size()));
}

}  // namespace lastcall::http_client

namespace lastcall {

std::string encode_url_component(std::string_view text) {
  return http::percent_encode(text, http_client::url_component_characters);
}

}  // namespace lastcall
