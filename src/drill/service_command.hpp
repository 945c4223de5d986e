#pragma once

#include <span>
#include <string>
#include <vector>

#include "os/net/address.hpp"

namespace lastcall::drill {

/// Returns `command` with `{port}` and `{host}` replaced, except after the `--` of `lastcall run --proxy`. There they
/// denote the app's private address, which the supervisor substitutes. The same applies inside an `sh -c` script.
std::vector<std::string> expand_service_command(std::span<const std::string> command, const os::address& endpoint);

}  // namespace lastcall::drill
