#pragma once

#include <string>

#include <lastcall/core/log.hpp>

namespace lastcall::os {

/// Appends `record` to the file at `path`, truncated to the 4 KiB that Kubernetes shows. Does nothing if the file does
/// not exist.
void append_to_termination_log(const std::string& path, const log_record& record);

}  // namespace lastcall::os
