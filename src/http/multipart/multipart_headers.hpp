#pragma once

// Parses the headers of a `multipart/form-data` body (RFC 7578 and the HTML Standard). Errors are `http_error`s.

#include <string>
#include <string_view>

#include <lastcall/http/multipart_part.hpp>

namespace lastcall::http {

/// Throws an `http_error` with status 400 whose message includes `reason`.
[[noreturn]] void reject_multipart_body(std::string_view reason);

/// Returns the boundary in `content_type`, which has 1 to 70 printable ASCII characters. Throws with status 415 for
/// another media type, and with 400 for a missing or invalid boundary.
std::string parse_multipart_boundary(std::string_view content_type);

/// Parses the header `lines` of one part, which CRLF separates. Throws with status 400 if they are malformed.
multipart_part parse_part_headers(std::string_view lines);

/// Returns the last path segment of `filename`, with the guarantees of `multipart_part::filename`.
std::string sanitize_filename(std::string_view filename);

}  // namespace lastcall::http
