#pragma once

#include <string>
#include <string_view>

namespace lastcall::cli {

/// Returns the table that `lastcall status` prints for `json`, which is a result of `format_status_json`. Throws an
/// exception if `json` is invalid.
std::string format_status_text(std::string_view json);

/// Returns the description of the restart in progress in `json`, or an empty string. It throws in the same way.
std::string get_restart_progress(std::string_view json);

}  // namespace lastcall::cli
