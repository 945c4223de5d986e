#pragma once

// Derives the client's address and scheme from the headers that a trusted proxy has added. Call these functions only
// if the peer of the connection is trusted. `Forwarded` and `X-Real-IP` are never read, because a proxy that maintains
// `X-Forwarded-For` usually passes on the client's values of those.

#include <optional>
#include <span>

#include <lastcall/http/header_list.hpp>

#include "os/net/address.hpp"
#include "os/net/address_set.hpp"

namespace lastcall {

/// Reads `X-Forwarded-For` from right to left, and returns the first address that is not in `trusted_proxies`. The
/// client can have written every item to its left. At a malformed item, or at the start of the list, it returns the
/// last address that it has read, or else `peer`.
[[nodiscard]] os::ip_address find_client_address(std::span<const header_field> headers, os::ip_address peer,
                                                 const os::address_set& trusted_proxies);

/// Returns whether the last item of `X-Forwarded-Proto` is a secure scheme, or `nullopt` if there is no such header.
[[nodiscard]] std::optional<bool> is_forwarded_scheme_secure(std::span<const header_field> headers) noexcept;

}  // namespace lastcall
