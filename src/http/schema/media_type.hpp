#pragma once

#include <string_view>

#include "http/message/syntax.hpp"

namespace lastcall::http {

/// Returns "text/html" for "text/html; charset=utf-8".
constexpr std::string_view strip_media_type_parameters(std::string_view content_type) noexcept {
  return trim_whitespace(content_type.substr(0, content_type.find(';')));
}

}  // namespace lastcall::http
