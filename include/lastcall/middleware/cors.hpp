#pragma once

#include <chrono>
#include <string>
#include <vector>

#include <lastcall/server/middleware.hpp>

namespace lastcall {

/// An entry of each list can itself be a comma-separated list, such as the value of a setting, and can be empty.
struct cors_options {
  /// The origins whose pages may read responses, such as "https://app.example.com". The host can begin with "*." for
  /// any subdomain, and the port can be "*". An omitted scheme is https, and for a loopback host also http. "*" allows
  /// every origin, and an empty list allows none.
  std::vector<std::string> origins{};
  /// If it is true, pages may send cookies. `origins` and `exposed_headers` then cannot contain "*".
  bool credentials = false;
  /// The methods that a preflight allows. An empty list allows all.
  std::vector<std::string> methods{};
  /// The request headers that a preflight allows. An empty list allows all.
  std::vector<std::string> headers{};
  /// The response headers that a page may read, besides those that browsers always expose.
  std::vector<std::string> exposed_headers{};
  /// The time for which a browser may cache the result of a preflight.
  std::chrono::seconds max_age = std::chrono::minutes{10};
};

/// Returns a CORS policy for `routes::use`. It responds to preflights before any middleware runs, and adds its headers
/// to every other response of the group, including errors. Invalid `options` make the service fail to start.
detail::cors_policy cors(const cors_options& options);

}  // namespace lastcall
