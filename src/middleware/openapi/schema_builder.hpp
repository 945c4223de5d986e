#pragma once

#include <map>
#include <set>
#include <string>
#include <utility>

#include <boost/json/object.hpp>

#include <lastcall/http/text_binding.hpp>
#include <lastcall/http/type_description.hpp>

#include "middleware/openapi/names.hpp"
#include "middleware/openapi/type_usage.hpp"

namespace lastcall::openapi {

/// Builds the JSON schemas of one document. Each struct, and each enum with a schema, becomes a named component.
class schema_builder {
 public:
  /// `usage` must have every type that will be described as an output.
  explicit schema_builder(type_usage usage) : usage_{std::move(usage)} {}

  boost::json::object build_schema(const detail::type_description& type, detail::json_direction direction);
  /// Returns the schema of a path parameter, a query parameter or a field of a form.
  boost::json::object build_text_schema(const detail::text_field& binding);

  /// Returns the components to which the schemas so far refer.
  [[nodiscard]] const boost::json::object& get_components() const noexcept { return components_; }

 private:
  boost::json::object build_inline_schema(const detail::type_description& type, detail::json_direction direction);
  boost::json::object build_struct_schema(const detail::type_description& type, detail::json_direction direction);
  boost::json::object build_variant_schema(const detail::type_description& type, detail::json_direction direction);
  boost::json::object build_member_schema(const detail::member_description& member, detail::json_direction direction);
  /// Returns the `$ref` of the component for `type`, and adds the component if it is new.
  std::string add_component(const detail::type_description& type, detail::json_direction direction);

  type_usage usage_;
  name_set names_;
  /// The second part of a key is true for a component that only requests use.
  std::map<std::pair<const detail::type_description*, bool>, std::string> references_;
  std::set<const detail::type_description*> open_types_;  ///< The inline schemas that are being built.
  boost::json::object components_;
};

}  // namespace lastcall::openapi
