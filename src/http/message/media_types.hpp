#pragma once

#include <string_view>

namespace lastcall::http {

inline constexpr std::string_view unknown_media_type = "application/octet-stream";

/// Returns the `Content-Type` for `file_name` by its extension, or `unknown_media_type`.
std::string_view get_media_type(std::string_view file_name) noexcept;

}  // namespace lastcall::http
