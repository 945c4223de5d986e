#include "os/net/listen_diagnosis.hpp"

#include <algorithm>
#include <format>

namespace lastcall::os {

std::optional<listen_mismatch> diagnose_listen_address(const address& expected,
                                                       std::span<const listening_socket> sockets) {
  const auto has_expected_port = [&](const listening_socket& candidate) {
    return candidate.local_address.port() == expected.port();
  };
  const auto is_reachable = [&](const listening_socket& candidate) {
    const std::string host = candidate.local_address.host();
    return has_expected_port(candidate) && (host == expected.host() || host == "0.0.0.0" || host == "::");
  };
  if (sockets.empty() || std::ranges::any_of(sockets, is_reachable)) return std::nullopt;

  const auto same_port = std::ranges::find_if(sockets, has_expected_port);
  if (same_port == sockets.end()) {
    return listen_mismatch{.kind = listen_mismatch_kind::other_port,
                           .actual = sockets.front().local_address,
                           .remedy = "Make it read the PORT variable, or pass {port} in its arguments"};
  }
  const address& actual = same_port->local_address;
  const std::string alternative = actual.host() == "::1"
                                      ? "localhost resolves to ::1 here"
                                      : std::format("if it binds to $HOSTNAME, set HOSTNAME={}", expected.host());
  return listen_mismatch{
      .kind = listen_mismatch_kind::other_host,
      .actual = actual,
      .remedy = std::format("Make it read the HOST variable, or pass {{host}} in its arguments ({})", alternative)};
}

}  // namespace lastcall::os
