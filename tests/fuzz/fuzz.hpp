#pragma once

// The fuzz targets and their shared helpers. A target takes one input, and aborts if it violates a property.

#include <cstdint>
#include <source_location>
#include <string>
#include <string_view>
#include <vector>

namespace lastcall::fuzz {

void fuzz_http1(std::string_view input);
void fuzz_http2(std::string_view input);
void fuzz_routing(std::string_view input);
void fuzz_upstream(std::string_view input);
void fuzz_settings(std::string_view input);
void fuzz_control(std::string_view input);
void fuzz_browser(std::string_view input);
void fuzz_schema(std::string_view input);
void fuzz_client(std::string_view input);

/// Prints `property` and `evidence`, and aborts, unless `condition` is true.
void require(bool condition, std::string_view property, std::string_view evidence = {},
             std::source_location caller = std::source_location::current());
/// Prints `property` and both values, and aborts, unless `left` equals `right`.
void require_equal(std::string_view left, std::string_view right, std::string_view property,
                   std::source_location caller = std::source_location::current());

/// Removes and returns the first byte of `input`. Returns 0 if `input` is empty.
std::uint8_t consume_byte(std::string_view& input);
/// Removes the start of `input` through the first `separator` (or all of it), and returns the text before that.
std::string_view consume_until(std::string_view& input, char separator);
/// Splits `text` at each `separator`. The result includes empty fields.
std::vector<std::string_view> split_fields(std::string_view text, char separator);
/// Splits `bytes` into chunks of pseudorandom sizes that depend only on `seed`.
std::vector<std::string_view> split_into_chunks(std::string_view bytes, std::uint8_t seed);

}  // namespace lastcall::fuzz
