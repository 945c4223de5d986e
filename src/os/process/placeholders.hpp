#pragma once

#include <span>
#include <string>
#include <vector>

#include "os/net/address.hpp"

namespace lastcall::os {

/// Returns true if any of `arguments` contains `{port}` or `{host}`.
bool has_placeholders(std::span<const std::string> arguments);

/// Returns `arguments` with each `{port}` and `{host}` replaced by that part of `endpoint`. Other braces are kept.
std::vector<std::string> expand_placeholders(std::span<const std::string> arguments, const address& endpoint);

}  // namespace lastcall::os
