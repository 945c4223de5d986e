#pragma once

#include <string>

#include "supervisor/supervisor_status.hpp"

namespace lastcall::cli {

/// Returns `status` as a JSON object on one line. docs/deploys.md lists its keys.
std::string format_status_json(const supervisor_status& status);

}  // namespace lastcall::cli
