#pragma once

// The settings of `lastcall run` for workers, recycling, rollbacks and streams. Each function adds its errors to
// `source`.

#include <lastcall/service/setting_source.hpp>

#include "supervisor/restart_policy.hpp"

namespace lastcall::cli {

/// The options of a setting whose unprefixed variable might have another meaning for the program.
inline constexpr detail::setting_options flag_or_prefixed{.prefixed_only = true};

/// Reads the settings that apply with and without `--proxy`.
void read_deploy_settings(detail::setting_source& source, restart_policy& policy);
/// Reads the settings that need `--proxy`.
void read_worker_settings(detail::setting_source& source, restart_policy& policy);
/// Reports each setting that contradicts another, or has no effect without another.
void check_deploy_conflicts(detail::setting_source& source, const restart_policy& policy, bool is_sticky);

}  // namespace lastcall::cli
