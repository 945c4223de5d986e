#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <lastcall/http/text_binding.hpp>

namespace lastcall {

class request;

/// One decoded field of a form.
struct form_field {
  std::string name;
  std::string value;
};

namespace detail {

/// Throws http_error 415 unless the body of `incoming` is an unencoded `application/x-www-form-urlencoded`.
void require_form_body(const request& incoming);

/// These two read `fields` into `object`, and throw as `from_form` does.
void read_form(std::string_view text, std::span<const text_field> fields, void* object);
void read_form(std::span<const form_field> inputs, std::span<const text_field> fields, void* object);

template <class T>
T read_form_struct(auto input) {
  static_assert(plain_struct<T>, "a form is read into a plain struct");
  T result{};
  detail::read_form(input, text_struct<T>::fields, std::addressof(result));
  return result;
}

}  // namespace detail

/// Reads the struct `T` from a URL-encoded form, with the keys, defaults and constraints of its `schema`. Each member
/// is a type that `from_text` supports, or an optional or a container of one.
///
/// A missing `bool` is false, as for an unchecked checkbox. A container collects every value with its name; for any
/// other member the last one wins. A blank value counts as missing, except for a plain `std::string`. Unknown names are
/// ignored.
///
/// Throws http_error 400, whose `fields()` are the first 100 invalid fields, or 413 for more than 10,000 fields.
template <class T>
[[nodiscard]] T from_form(std::string_view text) {
  return detail::read_form_struct<T>(text);
}

/// Like the function above, but for decoded fields, such as the text parts of a multipart form.
template <class T>
[[nodiscard]] T from_form(std::span<const form_field> fields) {
  return detail::read_form_struct<T>(fields);
}

}  // namespace lastcall
