#include "proxy/gateway/request_head.hpp"

#include <algorithm>
#include <array>

#include "client/request_writer.hpp"
#include "http/message/field_lists.hpp"
#include "http/message/hop_by_hop.hpp"
#include "server/forwarding.hpp"

namespace lastcall::proxy {
namespace {

/// Returns true if the field `name` identifies the client or is set by the proxy. CGI, WSGI and Rack map `X_Real_IP`
/// and `X-Real-IP` to one variable, so an underscore matches a hyphen.
bool is_forwarding_field(std::string_view name) {
  static constexpr std::array<std::string_view, 5> known_names{"x-forwarded-for", "x-forwarded-proto",
                                                               "x-forwarded-host", "forwarded", "x-real-ip"};
  const auto normalize = [](char byte) { return byte == '_' ? '-' : static_cast<char>(byte | 0x20); };
  return std::ranges::any_of(known_names,
                             [&](std::string_view known) { return std::ranges::equal(name, known, {}, normalize); });
}

/// Returns true if `write_request_head` replaces or omits the field `name`.
bool is_replaced_field(std::string_view name, const request_head_options& options, bool has_max_forwards) {
  const auto is_named = [name](std::string_view known) { return equal_ignoring_case(name, known); };
  return http::is_hop_by_hop(name) || is_named("Host") || is_named("Expect") ||
         (options.body_length && is_named("Trailer")) || (has_max_forwards && is_named("Max-Forwards")) ||
         (options.sets_request_id && is_named("X-Request-Id")) ||
         (options.omits_accept_encoding && is_named("Accept-Encoding")) || is_named("X-Forwarded-For");
}

/// Returns the value of `X-Forwarded-For`, which ends with the address of the connection's peer.
std::string format_forwarded_for(request& downstream, peer_trust trust) {
  std::string peer = forwarding::get_connection_peer(downstream).to_text();
  if (peer.empty()) peer = "unknown";
  if (trust == peer_trust::none) return peer;
  std::string addresses;
  if (trust == peer_trust::trusted_proxy) {
    // The client may have forged the incoming addresses before its own, and many apps read the first one.
    addresses = downstream.peer();
    return addresses.empty() || addresses == peer ? peer : addresses.append(", ").append(peer);
  }
  for (const auto& [name, value] : downstream.headers()) {
    if (equal_ignoring_case(name, "X-Forwarded-For")) addresses.append(value).append(", ");
  }
  addresses += peer;
  return addresses;
}

void write_forwarding_fields(http_client::request_writer& writer, request& downstream, std::string_view host,
                             peer_trust trust, const http::connection_options& hop_options) {
  writer.write_field("X-Forwarded-For", format_forwarded_for(downstream, trust));
  const auto write_unless_forwarded = [&](std::string_view name, std::string_view value) {
    if (trust == peer_trust::none || !downstream.header(name) || hop_options.contains(name))
      writer.write_field(name, value);
  };
  write_unless_forwarded("X-Forwarded-Proto", downstream.secure() ? "https" : "http");
  write_unless_forwarded("X-Forwarded-Host", host);
}

void write_hop_fields(http_client::request_writer& writer, const request& downstream,
                      const request_head_options& options) {
  if (options.is_upgrade) {
    writer.write_field("Connection", "Upgrade");
    for (const auto& [name, value] : downstream.headers()) {
      if (equal_ignoring_case(name, "Upgrade")) writer.write_field("Upgrade", value);
    }
  }
  if (http::list_contains(downstream.headers(), "TE", "trailers")) writer.write_field("TE", "trailers");
  writer.write_framing(downstream.method(), options.body_length);
}

}  // namespace

std::optional<std::uint64_t> get_max_forwards(const request& downstream) {
  if (downstream.method() != "OPTIONS" && downstream.method() != "TRACE") return std::nullopt;
  return downstream.header("Max-Forwards").and_then(from_text<std::uint64_t>::parse);
}

bool has_forwardable_upgrade(request& downstream) {
  const auto carries_http = [](std::string_view protocol) {
    const std::string_view name = protocol.substr(0, protocol.find('/'));
    return std::ranges::any_of(std::array{"h2c", "h2", "HTTP", "TLS"},
                               [name](std::string_view known) { return equal_ignoring_case(name, known); });
  };
  return http::has_matching_item(downstream.headers(), "Upgrade",
                                 [](std::string_view protocol) { return !protocol.empty(); }) &&
         forwarding::get_http_version(downstream) == 11 &&
         http::list_contains(downstream.headers(), "Connection", "upgrade") &&
         !http::has_matching_item(downstream.headers(), "Upgrade", carries_http);
}

std::string_view write_request_head(std::string& output, request& downstream, const request_head_options& options) {
  http_client::request_writer writer{output};
  writer.write_request_line(downstream.method(), downstream.target());
  const std::string_view host = downstream.header("Host").value_or("localhost");
  writer.write_field("Host", host);

  http::connection_options hop_options;
  for (const auto& [name, value] : downstream.headers()) {
    if (equal_ignoring_case(name, "Connection")) hop_options.add_field_value(value);
  }
  const auto max_forwards = get_max_forwards(downstream);
  std::string_view untrusted_name;
  for (const auto& [name, value] : downstream.headers()) {
    if (options.trust == peer_trust::none && is_forwarding_field(name)) {
      untrusted_name = name;
    } else if (!is_replaced_field(name, options, max_forwards.has_value()) && !hop_options.contains(name)) {
      writer.write_field(name, value);
    }
  }
  write_forwarding_fields(writer, downstream, host, options.trust, hop_options);
  if (max_forwards) writer.write_field("Max-Forwards", std::to_string(*max_forwards - 1));
  if (options.sets_request_id) writer.write_field("X-Request-Id", downstream.id());
  write_hop_fields(writer, downstream, options);
  writer.end_fields();
  return untrusted_name;
}

// Some servers merge trailers into the headers, so a field that is dropped as a header is also dropped as a trailer.
std::string format_last_chunk(const request& downstream) {
  std::string output;
  http_client::request_writer writer{output};
  writer.write_last_chunk();
  for (const auto& [name, value] : downstream.trailers()) {
    if (!http::is_hop_by_hop(name) && !is_forwarding_field(name) && !equal_ignoring_case(name, "Host")) {
      writer.write_field(name, value);
    }
  }
  writer.end_fields();
  return output;
}

}  // namespace lastcall::proxy
