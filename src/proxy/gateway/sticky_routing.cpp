#include "proxy/gateway/sticky_routing.hpp"

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <format>
#include <functional>
#include <optional>
#include <ranges>
#include <string>

#include <lastcall/core/from_text.hpp>

#include "http/cookie/cookie_header.hpp"
#include "http/message/field_lists.hpp"
#include "http/message/syntax.hpp"

namespace lastcall::proxy {
namespace {

constexpr std::string_view worker_cookie_name = "lastcall_worker";
constexpr std::size_t max_session_id_size = 64;

/// Returns the undecoded value of the parameter `name` in `query`. Unlike `request::query`, it never throws.
std::optional<std::string_view> find_raw_parameter(std::string_view query, std::string_view name) {
  for (const auto item : std::views::split(query, '&')) {
    const std::string_view pair{item};
    if (pair.starts_with(name) && pair.substr(name.size()).starts_with('=')) return pair.substr(name.size() + 1);
  }
  return std::nullopt;
}

std::optional<std::size_t> get_cookie_worker_index(const request& downstream) {
  const auto values = http::find_cookie_values(downstream.headers(), worker_cookie_name);
  return values.empty() ? std::nullopt : from_text<std::size_t>::parse(values.front());
}

/// Removes the port that some load balancers append, as in `192.0.2.1:4711` and `[2001:db8::1]:4711`.
std::string_view remove_port(std::string_view address) {
  if (address.starts_with('[')) return address.substr(1, address.find(']') - 1);
  return std::ranges::count(address, ':') == 1 ? address.substr(0, address.find(':')) : address;
}

// Without `TRUSTED_PROXIES`, an unverified address is used, because the peer would be a load balancer for every client.
// A client that forges it only selects its own worker, as its cookie also lets it do.
std::uint64_t hash_client_address(const request& downstream, bool has_trusted_proxies) {
  const std::hash<std::string_view> hash;
  const auto addresses = downstream.header("X-Forwarded-For");
  if (has_trusted_proxies || !addresses) return hash(downstream.peer());
  return hash(remove_port(http::trim_whitespace(addresses->substr(0, addresses->find(',')))));
}

/// Returns the id in a handshake such as `0{"sid":"lv_VI97HAXpY6yYWAAAC",...}`, or an empty view. JSONP escapes each
/// quotation mark with a backslash.
std::string_view parse_session_id(std::string_view body) {
  constexpr std::string_view key = "\"sid";
  const std::size_t key_offset = body.find(key);
  if (key_offset == std::string_view::npos) return {};
  body.remove_prefix(key_offset + key.size());
  body.remove_prefix(std::min(body.find_first_not_of("\\\": "), body.size()));
  const std::size_t size = body.find_first_of("\\\"");
  return size <= max_session_id_size ? body.substr(0, size) : std::string_view{};
}

/// Most shared caches do not store a response that sets a cookie.
bool is_for_shared_caches(const response& head) {
  return http::has_matching_item(head.header("Cache-Control").value_or(""), [](std::string_view directive) {
    const std::string_view name = directive.substr(0, directive.find('='));
    return equal_ignoring_case(name, "public") || equal_ignoring_case(name, "s-maxage");
  });
}

}  // namespace

sticky_client sticky_routing::identify_client(const request& downstream) {
  const std::string_view target = downstream.target();
  const std::string_view query = target.contains('?') ? target.substr(target.find('?') + 1) : std::string_view{};
  const bool is_engine_io = find_raw_parameter(query, "EIO").has_value();
  const auto session_id = is_engine_io ? find_raw_parameter(query, "sid") : std::nullopt;

  sticky_client client{.affinity = {.worker_index = get_cookie_worker_index(downstream)},
                       .opens_session = is_engine_io && !session_id && downstream.method() == "GET" &&
                                        find_raw_parameter(query, "transport") == "polling"};
  if (session_id) client.affinity.session_backend = sessions_.find_backend(std::string{*session_id}, clock::now());
  // A new session can go to any worker, which spreads the clients that share one address.
  if (!client.opens_session || client.affinity.worker_index) {
    client.affinity.address_hash = hash_client_address(downstream, has_trusted_proxies_);
  }
  return client;
}

void sticky_routing::bind_client(const sticky_client& client, const upstream_lease& lease, response& head,
                                 std::string_view body) {
  if (client.opens_session && head.status() == 200) {
    const std::string_view id = parse_session_id(body);
    if (!id.empty()) sessions_.add_session(std::string{id}, lease.share_backend(), clock::now());
  }
  const std::size_t index = lease.get_backend().get_worker_index();
  const bool is_session_request = !client.affinity.session_backend.expired();
  if (client.affinity.worker_index == index || is_session_request || is_for_shared_caches(head)) return;
  head.add_header("Set-Cookie", std::format("{}={}; Path=/; HttpOnly; SameSite=Lax", worker_cookie_name, index));
}

}  // namespace lastcall::proxy
