#pragma once

#include <string>

#include <lastcall/core/health.hpp>

namespace lastcall::os {

/// Returns the JSON body of `/readyz`. Send it with status 200 if `snapshot.ready` is true, and with 503 otherwise.
[[nodiscard]] std::string readiness_json(const health& snapshot);

}  // namespace lastcall::os
