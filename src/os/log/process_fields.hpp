#pragma once

#include <cstdint>
#include <optional>

#include <lastcall/core/log.hpp>

namespace lastcall::os {

/// The variable in which `lastcall run` passes a child the number of its generation.
inline constexpr const char* generation_variable = "LASTCALL_GENERATION";

/// Returns the generation of this process, or nullopt if `lastcall run` did not start it.
std::optional<std::int64_t> get_process_generation();

/// Appends `pid`, and `generation` if the process has one. Does nothing if `fields` already names a generation, because
/// the record is then about another process.
void add_process_fields(log_fields& fields);

/// Returns a sink that applies `add_process_fields` to every record, except to those of the access log.
log_sink with_process_fields(log_sink sink);

}  // namespace lastcall::os
