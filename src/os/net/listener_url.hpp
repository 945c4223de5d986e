#pragma once

#include <expected>
#include <string>
#include <string_view>

#include "os/net/address.hpp"

namespace lastcall::os {

/// One entry of EXTRA_LISTENERS.
struct listener_url {
  os::address address;
  bool uses_tls = false;
};

/// Parses `http://HOST:PORT`, `https://HOST:PORT` or `unix:PATH`, which may also follow either scheme. An empty host is
/// `default_host`, or 127.0.0.1 if that is a Unix socket. An omitted port is 80 or 443. The error message quotes
/// `text`.
[[nodiscard]] std::expected<listener_url, std::string> parse_listener_url(std::string_view text,
                                                                          std::string_view default_host);

}  // namespace lastcall::os
