// Builds the OpenAPI document once, when the routes are sealed, and serves it.

#include <algorithm>
#include <array>
#include <cerrno>
#include <format>
#include <iterator>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/json/object.hpp>

#include <lastcall/server/routes.hpp>

#include "middleware/openapi/names.hpp"
#include "middleware/openapi/operation_builder.hpp"
#include "middleware/openapi/schema_builder.hpp"

namespace lastcall {
namespace openapi {
namespace {

/// The shape of the default error body.
struct error_response {
  std::string error;
  omittable<std::vector<field_error>> fields;
};

/// OpenAPI 3.1 has no way to describe any other method.
bool is_documented(const detail::route_description& route) {
  static constexpr std::array methods{"GET", "PUT", "POST", "DELETE", "OPTIONS", "HEAD", "PATCH", "TRACE"};
  return route.signature != nullptr && std::ranges::contains(methods, route.method);
}

/// Returns `pattern` with each parameter replaced by the corresponding one of `names`, or by `{}` if there are none.
std::string format_path_template(std::string_view pattern, std::span<const std::string> names) {
  std::string result;
  for (std::size_t index = 0; pattern.contains('{'); ++index) {
    result.append(pattern.substr(0, pattern.find('{') + 1)).append(names.empty() ? "" : names[index]);
    pattern.remove_prefix(pattern.find('}', pattern.find('{')));
  }
  return result.append(pattern);
}

/// Returns the ids that the user has set, so that no generated id takes one of them.
name_set reserve_operation_ids(std::span<const detail::route_description> documented) {
  name_set ids;
  for (const detail::route_description& route : documented) {
    const std::string& id = route.signature->options.id;
    if (id.empty() || ids.insert(id)) continue;
    throw std::invalid_argument{
        std::format("the operation id \"{}\" of {} {} is already in use", id, route.method, route.pattern)};
  }
  return ids;
}

boost::json::object build_paths(std::span<const detail::route_description> documented,
                                const detail::type_description& error_type, schema_builder& schemas) {
  name_set ids = reserve_operation_ids(documented);
  // Paths that differ only in the names of their parameters must be one path, which takes the names of the first.
  std::map<std::string, std::span<const std::string>> path_names;
  boost::json::object paths;
  for (const detail::route_description& route : documented) {
    const auto names =
        path_names.try_emplace(format_path_template(route.pattern, {}), route.parameter_names).first->second;
    boost::json::value& item = paths[format_path_template(route.pattern, names)];
    if (item.is_null()) item.emplace_object();
    const std::string& explicit_id = route.signature->options.id;
    const std::string id =
        explicit_id.empty() ? ids.insert_distinct(make_operation_id(route.method, route.pattern)) : explicit_id;
    item.get_object().emplace(convert_to_lower_case(route.method),
                              build_operation(route, id, names, error_type, schemas));
  }
  return paths;
}

std::string format_document(const openapi_options& options, std::span<const detail::route_description> all_routes) {
  std::vector<detail::route_description> documented;
  std::ranges::copy_if(all_routes, std::back_inserter(documented), is_documented);

  const detail::type_description& error_type =
      (options.error_type != nullptr ? options.error_type : type_of<error_response>)();
  type_usage usage;
  usage.add_output(error_type);
  for (const detail::route_description& route : documented) {
    if (route.signature->get_result_type != nullptr) usage.add_output(route.signature->get_result_type());
  }
  schema_builder schemas{std::move(usage)};

  boost::json::object info{{"title", options.title.empty() ? program_invocation_short_name : options.title},
                           {"version", options.version}};
  if (!options.description.empty()) info["description"] = options.description;
  boost::json::object document{{"openapi", "3.1.0"}, {"info", std::move(info)}};
  document["paths"] = build_paths(documented, error_type, schemas);
  document["components"].emplace_object()["schemas"] = schemas.get_components();
  return to_json(document);
}

}  // namespace
}  // namespace openapi

void routes::serve_openapi(std::string_view path, const openapi_options& options) {
  const auto document = std::make_shared<std::string>();
  const auto send_document = [document](request&) { return response{200, *document, "application/json"}; };
  const auto build_document = [document, options](std::span<const detail::route_description> all_routes) {
    *document = openapi::format_document(options, all_routes);
  };
  add_route("GET", path, {.plain = send_document, .on_seal = build_document}, {});
}

}  // namespace lastcall
