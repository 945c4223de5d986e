#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

namespace lastcall {

/// Selects the requests from other sites with which a browser sends a cookie.
enum class same_site : std::uint8_t {
  strict,  ///< With no request from another site.
  lax,     ///< Only with a top-level GET, such as a click on a link.
  none,    ///< With every request. The cookie is then always `Secure`.
};

/// The attributes of a cookie.
struct cookie_options {
  /// The lifetime, from 1 s to 400 days. If it is unset, the cookie ends with the browser's session.
  std::optional<std::chrono::seconds> max_age{};
  std::string path = "/";
  /// If it is empty, only the host that set the cookie receives it. Otherwise this domain and its subdomains do.
  std::string domain{};
  lastcall::same_site same_site = lastcall::same_site::lax;
  /// If it is true, scripts cannot read the cookie.
  bool http_only = true;
  /// If it is unset, the cookie is `Secure` when the request is, or when its name or another attribute requires that.
  std::optional<bool> secure{};
  /// If it is true, the browser stores a separate cookie for each top-level site. The cookie is then always `Secure`.
  bool partitioned = false;
};

}  // namespace lastcall
