// Reads the parameters of a typed handler, and checks them against its route.

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <format>
#include <memory>
#include <stdexcept>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/http/form.hpp>
#include <lastcall/http/operation.hpp>
#include <lastcall/http/request.hpp>

#include "http/form/text_reader.hpp"
#include "http/message/content_encoding.hpp"
#include "http/schema/media_type.hpp"
#include "http/schema/validation.hpp"

namespace lastcall::detail {
namespace {

/// A page of another origin can send `text/plain` or no type without a preflight, so neither may pass as JSON.
void require_json_content_type(const request& incoming) {
  const auto content_type = incoming.header("Content-Type");
  if (!content_type && !incoming.header("Origin")) return;
  constexpr std::string_view suffix = "+json";
  const std::string_view media_type = http::strip_media_type_parameters(content_type.value_or(""));
  const std::string_view ending = media_type.substr(media_type.size() - std::min(media_type.size(), suffix.size()));
  if (equal_ignoring_case(media_type, "application/json") || equal_ignoring_case(ending, suffix)) return;
  throw http_error{415, "Content-Type must be application/json"};
}

void read_body_parameter(const request& incoming, const parameter_description& parameter, void* object,
                         std::vector<field_error>& errors) {
  const request_parts& parts = get_parts(incoming);
  if (parts.body.empty() && parameter.get_body_type().kind == json_kind::optional) return;
  http::require_unencoded_body(incoming.headers());
  require_json_content_type(incoming);
  read_json(parts.body, parts.max_json_depth, parameter.bind_body(object), errors);
}

void read_path_parameter(const request_parts& parts, std::span<const text_field> fields, void* object,
                         std::vector<field_error>& errors) {
  http::text_inputs inputs;
  for (std::size_t index = 0; index < parts.parameters.size(); ++index) {
    inputs.push_back({.name = parts.parameter_names[index], .value = parts.parameters[index]});
  }
  if (fields.size() == 1 && fields.front().member.key.empty()) {
    text_field named = fields.front();
    named.member.key = parts.parameter_names.front();
    http::read_text_fields(http::text_source::path, inputs, {&named, 1}, object, errors);
  } else {
    http::read_text_fields(http::text_source::path, inputs, fields, object, errors);
  }
}

void check_path_field(const route_description& route, std::string_view key) {
  if (key.empty() && route.parameter_names.size() != 1) {
    throw std::invalid_argument{std::format(
        "the handler of {} {} takes an lc::path with no name, which needs a pattern with exactly one parameter",
        route.method, route.pattern)};
  }
  if (!key.empty() && !std::ranges::contains(route.parameter_names, key)) {
    throw std::invalid_argument{
        std::format("the handler of {0} {1} takes the path parameter \"{2}\", but the pattern has no {{{2}}}",
                    route.method, route.pattern, key)};
  }
}

}  // namespace

std::shared_ptr<const operation> make_operation(table_view<parameter_description> parameters, int status,
                                                type_reference get_result_type) {
  return std::make_shared<operation>(parameters, status, get_result_type);
}

std::shared_ptr<const operation> make_operation(const operation* signature, const operation_options& options) {
  auto result = std::make_shared<operation>(signature != nullptr ? *signature : operation{});
  result->options = options;
  return result;
}

void check_path_parameters(const route_description& route) {
  if (route.signature == nullptr) return;
  for (const parameter_description& parameter : route.signature->parameters) {
    if (parameter.source != parameter_source::path) continue;
    for (const text_field& entry : parameter.fields) check_path_field(route, entry.member.key);
  }
}

void read_parameters(const request& incoming, table_view<parameter_description> parameters,
                     std::span<void* const> objects) {
  assert(parameters.size() == objects.size());
  const request_parts& parts = get_parts(incoming);
  std::vector<field_error> errors;
  for (std::size_t index = 0; index < parameters.size(); ++index) {
    const parameter_description& parameter = parameters[index];
    switch (parameter.source) {
      case parameter_source::path:
        read_path_parameter(parts, parameter.fields, objects[index], errors);
        break;
      case parameter_source::query:
        http::read_url_encoded(http::text_source::query, parts.query, parameter.fields, objects[index], errors);
        break;
      case parameter_source::form:
        require_form_body(incoming);
        http::read_url_encoded(http::text_source::form, parts.body, parameter.fields, objects[index], errors);
        break;
      case parameter_source::body:
        read_body_parameter(incoming, parameter, objects[index], errors);
        break;
      case parameter_source::none:
      case parameter_source::upload:
        break;
    }
  }
  http::throw_if_invalid(std::move(errors));
}

}  // namespace lastcall::detail
