#include "middleware/origin_pattern.hpp"

#include <format>
#include <stdexcept>

#include <lastcall/core/from_text.hpp>

#include "http/message/syntax.hpp"

namespace lastcall {
namespace {

constexpr http::character_set origin_name_characters{http::alphanumeric_characters, "-._"};

bool has_subdomain_suffix(std::string_view host, std::string_view suffix) {
  return host.size() > suffix.size() && equal_ignoring_case(host.substr(host.size() - suffix.size()), suffix);
}

bool is_loopback_origin_host(std::string_view host) {
  return equal_ignoring_case(host, "localhost") || equal_ignoring_case(host, ".localhost") ||
         has_subdomain_suffix(host, ".localhost") || host == "127.0.0.1" || host == "[::1]";
}

origin_pattern parse_origin_pattern(std::string_view entry, std::string_view default_scheme) {
  const auto make_error = [entry](std::string_view reason) {
    return std::invalid_argument{std::format("origin {:?} {}", entry, reason)};
  };
  std::string url = entry.contains("://") ? std::string{entry} : std::format("{}://{}", default_scheme, entry);
  if (url.ends_with('/')) url.pop_back();
  const bool has_any_port = url.ends_with(":*");
  if (has_any_port) url.resize(url.size() - 2);
  const auto parts = http::parse_origin(url);
  static constexpr http::character_set scheme_characters{http::alphanumeric_characters, "+-."};
  if (!parts || parts->scheme.empty() || !scheme_characters.contains_all(parts->scheme)) {
    throw make_error("must have the form https://host[:port], in ASCII and with no path");
  }
  std::string_view host = parts->host;
  const bool has_any_subdomain = host.starts_with("*.");
  if (has_any_subdomain) host.remove_prefix(2);
  if (host.empty() || host.starts_with('.') || !(host.starts_with('[') || origin_name_characters.contains_all(host))) {
    throw make_error("has an invalid host; a wildcard must be the whole first label, as in https://*.example.com");
  }
  if (has_any_subdomain && !host.substr(0, host.size() - 1).contains('.') && !is_loopback_origin_host(host)) {
    throw make_error("would match a whole top-level domain");
  }
  return {.scheme = std::string{parts->scheme},
          .host = std::string{parts->host.substr(has_any_subdomain ? 1 : 0)},
          .port = has_any_port ? std::nullopt : std::optional{parts->port}};
}

}  // namespace

bool origin_pattern::matches(const http::origin_parts& origin) const {
  if (!equal_ignoring_case(origin.scheme, scheme) || origin.port != port.value_or(origin.port)) return false;
  if (!host.starts_with('.')) return equal_ignoring_case(origin.host, host);
  return origin_name_characters.contains_all(origin.host) && has_subdomain_suffix(origin.host, host);
}

std::vector<origin_pattern> parse_origin_patterns(std::string_view entry) {
  std::vector patterns{parse_origin_pattern(entry, "https")};
  if (!entry.contains("://") && is_loopback_origin_host(patterns.front().host)) {
    patterns.push_back(parse_origin_pattern(entry, "http"));
  }
  return patterns;
}

}  // namespace lastcall
