#pragma once

#include <optional>

#include "http/message/protocol_error.hpp"
#include "http/message/target.hpp"

namespace lastcall::http {

/// Calls `split_target`, and applies `limits.accepts_any_target` to its result. An origin-form `parts.target` stays as
/// it was sent.
[[gnu::always_inline]] inline std::optional<protocol_error> read_target(detail::request_parts& parts,
                                                                        const head_limits& limits) {
  if (!limits.accepts_any_target) return split_target(parts);
  const auto error = split_target(parts);
  const bool is_forwardable =
      parts.method != "CONNECT" && (parts.target.starts_with('/') || (!error && parts.target == "*"));
  if (!is_forwardable) return error;
  if (parts.target == "*") parts.path = "/";
  return std::nullopt;
}

}  // namespace lastcall::http
