#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string_view>

#include <lastcall/http/header_list.hpp>

namespace lastcall::http {

enum class content_coding : std::uint8_t { gzip, brotli, zstd };

/// Returns the name of `coding` in `Content-Encoding`.
[[nodiscard]] std::string_view get_coding_name(content_coding coding) noexcept;

/// Returns the item of `available` that has the greatest weight in the `Accept-Encoding` of `request_headers`, and the
/// earliest of equals (RFC 9110, 12.5.3). Returns `nullopt` if the body is to be sent unencoded: the header is absent,
/// accepts none of `available`, or gives `identity` a greater weight. An item with a malformed weight is not accepted.
[[nodiscard]] std::optional<content_coding> select_coding(std::span<const header_field> request_headers,
                                                          std::span<const content_coding> available) noexcept;

}  // namespace lastcall::http
