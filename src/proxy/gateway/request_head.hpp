#pragma once

// Which header and trailer fields of a client's request the app receives.

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/http/request.hpp>

namespace lastcall::proxy {

/// Why the forwarding fields of a request are passed to the app.
enum class peer_trust : std::uint8_t {
  none,           ///< They are dropped.
  trusted_proxy,  ///< The peer is in `TRUSTED_PROXIES`, so the address of the client is known.
  any_peer,       ///< `TRUST_FORWARDED` is set.
};

struct request_head_options {
  std::optional<std::uint64_t> body_length{};  ///< It is nullopt for a chunked body.
  bool is_upgrade = false;
  peer_trust trust = peer_trust::none;
  bool sets_request_id = false;        ///< `X-Request-Id` is set to the id in the access log.
  bool omits_accept_encoding = false;  ///< The proxy will read the response body, so the app must not compress it.
};

/// Returns the `Max-Forwards` value of an OPTIONS or TRACE request, if it has a valid one (RFC 9110, 7.6.2).
[[nodiscard]] std::optional<std::uint64_t> get_max_forwards(const request& downstream);

/// Returns true if `downstream` requests an upgrade that the proxy forwards. An upgrade to another version of HTTP, or
/// to TLS, would carry requests past the proxy, which could then neither drain them nor set their forwarding fields.
[[nodiscard]] bool has_forwardable_upgrade(request& downstream);

/// Appends the HTTP/1.1 head for the app to `output`, without hop-by-hop fields and with the proxy's forwarding fields.
/// Returns the name of a forwarding field that it dropped as untrusted, or an empty view.
std::string_view write_request_head(std::string& output, request& downstream, const request_head_options& options);

/// Returns the last chunk of a chunked body, with the trailers of `downstream`.
[[nodiscard]] std::string format_last_chunk(const request& downstream);

}  // namespace lastcall::proxy
