#include "middleware/openapi/operation_builder.hpp"

#include <algorithm>
#include <cstddef>
#include <format>
#include <set>
#include <stdexcept>
#include <utility>

#include <boost/beast/http/status.hpp>
#include <boost/json/array.hpp>

namespace lastcall::openapi {
namespace {

using detail::parameter_source;

boost::json::object make_content(std::string_view media_type, boost::json::object content_schema) {
  boost::json::object content;
  content[media_type].emplace_object()["schema"] = std::move(content_schema);
  return content;
}

/// A missing checkbox is false and a missing list is empty, so only a constraint can require them.
bool is_text_required(const detail::text_field& binding) {
  const detail::member_description& member = binding.member;
  if (binding.shape != detail::text_shape::list)
    return member.is_required && binding.shape != detail::text_shape::checkbox;
  return member.is_required && member.constraints != nullptr && member.constraints->min_length > 0;
}

/// Returns null if the handler does not declare the path parameter `name`.
const detail::text_field* find_path_field(const detail::operation& signature, std::string_view name) {
  for (const detail::parameter_description& parameter : signature.parameters) {
    if (parameter.source != parameter_source::path) continue;
    for (const detail::text_field& binding : parameter.fields) {
      if (binding.member.key.empty() || binding.member.key == name) return &binding;
    }
  }
  return nullptr;
}

/// Without a `binding`, the parameter is any string.
boost::json::object build_parameter(std::string_view location, std::string_view name, const detail::text_field* binding,
                                    schema_builder& schemas) {
  boost::json::object result{{"name", name}, {"in", location}};
  result["required"] = location == "path" || is_text_required(*binding);
  if (binding == nullptr) {
    result["schema"].emplace_object()["type"] = "string";
    return result;
  }
  result["schema"] = schemas.build_text_schema(*binding);
  if (!binding->member.description.empty()) result["description"] = binding->member.description;
  return result;
}

boost::json::array build_parameters(const detail::route_description& route, std::span<const std::string> path_names,
                                    schema_builder& schemas) {
  boost::json::array result;
  for (std::size_t index = 0; index < path_names.size(); ++index) {
    const detail::text_field* const binding = find_path_field(*route.signature, route.parameter_names[index]);
    result.emplace_back(build_parameter("path", path_names[index], binding, schemas));
  }
  std::set<std::string_view> query_names;
  for (const detail::parameter_description& parameter : route.signature->parameters) {
    if (parameter.source != parameter_source::query) continue;
    for (const detail::text_field& binding : parameter.fields) {
      if (!query_names.insert(binding.member.key).second) continue;
      result.emplace_back(build_parameter("query", binding.member.key, &binding, schemas));
    }
  }
  return result;
}

boost::json::object build_form_schema(std::span<const detail::text_field> fields, schema_builder& schemas) {
  boost::json::object properties;
  boost::json::array required;
  for (const detail::text_field& binding : fields) {
    boost::json::object property = schemas.build_text_schema(binding);
    if (!binding.member.description.empty()) property["description"] = binding.member.description;
    if (binding.shape == detail::text_shape::checkbox) property.erase("default");  // A missing checkbox is false.
    properties[binding.member.key] = std::move(property);
    if (is_text_required(binding)) required.emplace_back(binding.member.key);
  }
  boost::json::object result{{"type", "object"}, {"properties", std::move(properties)}};
  if (!required.empty()) result["required"] = std::move(required);
  return result;
}

boost::json::object build_request_body(const detail::parameter_description& parameter, std::string_view upload_type,
                                       schema_builder& schemas) {
  boost::json::object result{{"required", true}};
  if (parameter.source == parameter_source::form) {
    result["content"] = make_content("application/x-www-form-urlencoded", build_form_schema(parameter.fields, schemas));
  } else if (parameter.source == parameter_source::body) {
    const detail::type_description& type = parameter.get_body_type();
    result["required"] = type.kind != detail::json_kind::optional;
    result["content"] = make_content("application/json", schemas.build_schema(type, detail::json_direction::input));
  } else if (upload_type.starts_with("multipart/")) {
    result["content"] = make_content(upload_type, {{"type", "object"}, {"additionalProperties", true}});
  } else {
    result["content"] = make_content(upload_type.empty() ? "application/octet-stream" : upload_type,
                                     {{"type", "string"}, {"format", "binary"}});
  }
  return result;
}

std::string_view get_status_description(int status) {
  return boost::beast::http::obsolete_reason(boost::beast::http::int_to_status(static_cast<unsigned>(status)));
}

/// `type` is null if the body is empty or unknown.
boost::json::object build_response(std::string_view description, const detail::type_description* type,
                                   schema_builder& schemas) {
  boost::json::object result{{"description", description}};
  if (type == nullptr) return result;
  result["content"] = make_content("application/json", schemas.build_schema(*type, detail::json_direction::output));
  return result;
}

std::set<int> get_error_statuses(const detail::route_description& route) {
  std::set<int> statuses{std::from_range, route.signature->options.errors};
  if (!statuses.empty() && (*statuses.begin() < 400 || *statuses.rbegin() > 599)) {
    throw std::invalid_argument{
        std::format("operation_options::errors of {} {} must be from 400 to 599", route.method, route.pattern)};
  }
  for (const detail::parameter_description& parameter : route.signature->parameters) {
    if (parameter.source != parameter_source::none) statuses.insert(400);
  }
  return statuses;
}

boost::json::object build_responses(const detail::route_description& route, const detail::type_description& error_type,
                                    schema_builder& schemas) {
  const detail::operation& signature = *route.signature;
  boost::json::object result;
  for (const int status : get_error_statuses(route)) {
    result[std::to_string(status)] = build_response(get_status_description(status), &error_type, schemas);
  }
  const int status = signature.status != 0 ? signature.status : 200;
  const auto* const result_type = signature.get_result_type != nullptr ? &signature.get_result_type() : nullptr;
  result[std::to_string(status)] = build_response(get_status_description(status), result_type, schemas);
  // Some generators emit invalid code for a range such as 4XX.
  result["default"] = build_response("Error", &error_type, schemas);
  return result;
}

}  // namespace

boost::json::object build_operation(const detail::route_description& route, std::string_view id,
                                    std::span<const std::string> path_names, const detail::type_description& error_type,
                                    schema_builder& schemas) {
  const operation_options& options = route.signature->options;
  boost::json::object result{{"operationId", id}};
  if (!options.summary.empty()) result["summary"] = options.summary;
  if (!options.description.empty()) result["description"] = options.description;
  if (!options.tags.empty()) result["tags"] = boost::json::array(options.tags.begin(), options.tags.end());
  if (auto parameters = build_parameters(route, path_names, schemas); !parameters.empty()) {
    result["parameters"] = std::move(parameters);
  }
  for (const detail::parameter_description& parameter : route.signature->parameters) {
    if (parameter.source >= parameter_source::form)
      result["requestBody"] = build_request_body(parameter, options.upload_type, schemas);
  }
  result["responses"] = build_responses(route, error_type, schemas);
  return result;
}

}  // namespace lastcall::openapi
