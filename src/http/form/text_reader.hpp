#pragma once

// Reads named text values into the members of a struct. Paths, queries and forms differ only by `text_source`.

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <boost/container/small_vector.hpp>

#include <lastcall/http/error.hpp>
#include <lastcall/http/text_binding.hpp>

namespace lastcall::http {

enum class text_source : std::uint8_t { path, query, form, decoded_form };

/// A decoded name, and a value that is still percent-encoded unless its source is `decoded_form`.
struct text_input {
  std::string name;
  std::string_view value;
};

using text_inputs = boost::container::small_vector<text_input, 8>;

/// Throws http_error 413 if a form with `count` fields exceeds the limit.
void check_form_field_count(std::size_t count);

/// Reads `fields` from `inputs` into `object`, and appends the invalid ones to `errors`.
void read_text_fields(text_source source, const text_inputs& inputs, std::span<const detail::text_field> fields,
                      void* object, std::vector<field_error>& errors);

/// Like `read_text_fields`, for the `name=value` pairs of a query or a form. Throws like `check_form_field_count`.
void read_url_encoded(text_source source, std::string_view text, std::span<const detail::text_field> fields,
                      void* object, std::vector<field_error>& errors);

}  // namespace lastcall::http
