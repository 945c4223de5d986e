#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/error.hpp>
#include <lastcall/http/form.hpp>
#include <lastcall/http/request.hpp>

#include "http/form/text_reader.hpp"
#include "http/message/content_encoding.hpp"
#include "http/schema/media_type.hpp"
#include "http/schema/validation.hpp"

namespace lastcall::detail {

void require_form_body(const request& incoming) {
  http::require_unencoded_body(incoming.headers());
  const std::string_view media_type = http::strip_media_type_parameters(incoming.header("Content-Type").value_or(""));
  if (equal_ignoring_case(media_type, "application/x-www-form-urlencoded")) return;
  throw http_error{415, "Content-Type must be application/x-www-form-urlencoded"};
}

void read_form(std::string_view text, std::span<const text_field> fields, void* object) {
  std::vector<field_error> errors;
  http::read_url_encoded(http::text_source::form, text, fields, object, errors);
  http::throw_if_invalid(std::move(errors));
}

void read_form(std::span<const form_field> inputs, std::span<const text_field> fields, void* object) {
  http::check_form_field_count(inputs.size());
  http::text_inputs views;
  for (const form_field& input : inputs) views.push_back({.name = input.name, .value = input.value});
  std::vector<field_error> errors;
  http::read_text_fields(http::text_source::decoded_form, views, fields, object, errors);
  http::throw_if_invalid(std::move(errors));
}

}  // namespace lastcall::detail
