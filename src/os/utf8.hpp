#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace lastcall::os {

/// Returns the offset of the first byte of `text` that starts no valid UTF-8 sequence, or npos.
std::size_t find_invalid_utf8(std::string_view text);

/// Returns `text` with each invalid byte replaced by U+FFFD.
std::string replace_invalid_utf8(std::string_view text);

/// Returns the contents of a text file without its byte order mark, converted to UTF-8 if that mark denotes UTF-16, as
/// Windows PowerShell writes it. Throws `std::invalid_argument` for invalid UTF-16.
std::string decode_text_file(std::string_view bytes);

}  // namespace lastcall::os
