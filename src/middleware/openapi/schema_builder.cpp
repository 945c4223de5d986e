#include "middleware/openapi/schema_builder.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string_view>

#include <boost/json/array.hpp>
#include <boost/json/value.hpp>

#include <lastcall/http/json_read.hpp>

#include "http/schema/validation.hpp"

namespace lastcall::openapi {
namespace {

using detail::json_direction;
using detail::json_kind;

boost::json::object make_simple_schema(std::string_view type) {
  return {{"type", type}};
}

boost::json::object make_integer_schema(const detail::type_description& type) {
  using int32_limits = std::numeric_limits<std::int32_t>;
  const bool is_int32 = std::cmp_less_equal(type.max, int32_limits::max());
  boost::json::object result{{"type", "integer"}, {"format", is_int32 ? "int32" : "int64"}};
  if (type.min > int32_limits::min()) result["minimum"] = type.min;
  if (type.max <= std::numeric_limits<std::uint32_t>::max() && std::cmp_not_equal(type.max, int32_limits::max())) {
    result["maximum"] = type.max;
  }
  return result;
}

boost::json::object make_enum_schema(const detail::enum_table& table) {
  boost::json::array values;
  for (const detail::enum_entry& entry : table.entries) {
    values.push_back(from_json<boost::json::value>(table.format_entry(entry)));
  }
  boost::json::object result = make_simple_schema(table.is_named ? "string" : "integer");
  result["enum"] = std::move(values);
  return result;
}

boost::json::object make_nullable_schema(boost::json::object inner) {
  boost::json::value* const type = inner.if_contains("type");
  if (type != nullptr && type->is_string() && *type != "null") {
    *type = boost::json::array{*type, "null"};
  } else if (type == nullptr && !inner.empty()) {
    return {{"anyOf", boost::json::array{std::move(inner), make_simple_schema("null")}}};
  }
  return inner;
}

/// Returns the type that constraints on `type` apply to, as `detail::json_value_type` does.
const detail::type_description& get_value_type(const detail::type_description& type) {
  const auto is_wrapper = [](json_kind kind) {
    return kind == json_kind::optional || kind == json_kind::omittable || kind == json_kind::codec;
  };
  const detail::type_description* inner = &type;
  while (is_wrapper(inner->kind) && inner->get_input_type != nullptr) inner = &inner->get_input_type();
  return *inner;
}

/// `kind` is that of the constrained value.
void add_constraints(boost::json::object& target, json_kind kind, const detail::value_constraints* constraints) {
  if (constraints == nullptr) return;
  const auto add_bound = [&target](std::string_view keyword, long double bound) {
    target[keyword] = from_json<boost::json::value>(http::format_bound(bound));
  };
  if (constraints->min > -detail::value_constraints::unbounded) add_bound("minimum", constraints->min);
  if (constraints->max < detail::value_constraints::unbounded) add_bound("maximum", constraints->max);
  const std::string unit = kind == json_kind::array ? "Items" : kind == json_kind::map ? "Properties" : "Length";
  if (constraints->min_length > 0) target["min" + unit] = constraints->min_length;
  if (constraints->max_length < detail::value_constraints::unbounded_length) {
    target["max" + unit] = constraints->max_length;
  }
}

void add_default(boost::json::object& target, const detail::member_description& member) {
  if (member.format_default == nullptr) return;
  try {
    auto value = from_json<boost::json::value>(member.format_default());
    if (!value.is_null()) target["default"] = std::move(value);
  } catch (const std::out_of_range&) {  // NOLINT(bugprone-empty-catch): an enum's zero need not be an enumerator.
  }
}

}  // namespace

boost::json::object schema_builder::build_schema(const detail::type_description& type, json_direction direction) {
  if (!type.name.empty()) return {{"$ref", add_component(type, direction)}};
  if (!open_types_.insert(&type).second) return {};  // A container that contains itself has no name to refer to.
  boost::json::object result = build_inline_schema(type, direction);
  open_types_.erase(&type);
  return result;
}

boost::json::object schema_builder::build_inline_schema(const detail::type_description& type,
                                                        json_direction direction) {
  boost::json::object inner;
  if (type.get_input_type != nullptr) inner = build_schema(get_inner_type(type, direction), direction);
  switch (type.kind) {
    case json_kind::null:
      return make_simple_schema("null");
    case json_kind::boolean:
      return make_simple_schema("boolean");
    case json_kind::integer:
      return make_integer_schema(type);
    case json_kind::number:
      return make_simple_schema("number");
    case json_kind::string:
      return make_simple_schema("string");
    case json_kind::optional:
      return make_nullable_schema(std::move(inner));
    case json_kind::variant:
      return build_variant_schema(type, direction);
    case json_kind::map:
      return {{"type", "object"}, {"additionalProperties", std::move(inner)}};
    case json_kind::array:
      inner = {{"type", "array"}, {"items", inner}};
      if (type.fixed_size) inner.insert({{"minItems", *type.fixed_size}, {"maxItems", *type.fixed_size}});
      return inner;
    default:
      if (!type.format.empty()) inner["format"] = type.format;
      return inner;
  }
}

boost::json::object schema_builder::build_variant_schema(const detail::type_description& type,
                                                         json_direction direction) {
  const std::string_view tag_key = type.alternatives.front()().tag_key;
  boost::json::array schemas;
  boost::json::object mapping;
  for (const detail::type_reference get_alternative : type.alternatives) {
    const detail::type_description& alternative = get_alternative();
    schemas.emplace_back(build_schema(alternative, direction));
    if (!tag_key.empty() && alternative.tag_key == tag_key) {
      mapping[alternative.tag_value] = add_component(alternative, direction);
    }
  }
  // Without distinct tags, a value can fit several alternatives, which `oneOf` would reject.
  if (mapping.size() != schemas.size()) return {{"anyOf", std::move(schemas)}};
  return {{"oneOf", std::move(schemas)},
          {"discriminator", boost::json::object{{"propertyName", tag_key}, {"mapping", std::move(mapping)}}}};
}

boost::json::object schema_builder::build_struct_schema(const detail::type_description& type,
                                                        json_direction direction) {
  boost::json::object properties;
  boost::json::array required;
  if (!type.tag_key.empty()) {
    // More generators understand `enum` than `const`.
    boost::json::object tag_schema = make_simple_schema("string");
    tag_schema["enum"].emplace_array().emplace_back(type.tag_value);
    properties[type.tag_key] = std::move(tag_schema);
    required.emplace_back(type.tag_key);
  }
  for (const detail::member_description& member : type.members) {
    properties[member.key] = build_member_schema(member, direction);
    const bool is_required = direction == json_direction::input ? member.is_required : !member.is_omitted_if_empty;
    if (is_required) required.emplace_back(member.key);
  }
  boost::json::object result{{"type", "object"}, {"properties", std::move(properties)}};
  if (!required.empty()) result["required"] = std::move(required);
  return result;
}

boost::json::object schema_builder::build_member_schema(const detail::member_description& member,
                                                        json_direction direction) {
  const detail::type_description& type = member.get_type();
  const bool is_always_engaged = direction == json_direction::output && member.is_omitted_if_empty;
  boost::json::object result = build_schema(is_always_engaged ? get_inner_type(type, direction) : type, direction);
  const detail::type_description& value_type = get_value_type(type);
  add_constraints(result, value_type.kind, member.constraints);
  if (member.element_constraints != nullptr) {
    boost::json::value& elements = result[value_type.kind == json_kind::array ? "items" : "additionalProperties"];
    add_constraints(elements.is_object() ? elements.get_object() : elements.emplace_object(),
                    get_value_type(value_type.get_input_type()).kind, member.element_constraints);
  }
  if (direction == json_direction::input) add_default(result, member);
  if (!member.description.empty()) result["description"] = member.description;
  return result;
}

boost::json::object schema_builder::build_text_schema(const detail::text_field& binding) {
  const detail::member_description& member = binding.member;
  const json_kind value_kind = get_value_type(member.get_type()).kind;
  boost::json::object result = build_schema(member.get_type(), json_direction::input);
  if (binding.shape == detail::text_shape::list) {
    add_constraints(result, value_kind, member.element_constraints);
    result = {{"type", "array"}, {"items", result}};
    add_constraints(result, json_kind::array, member.constraints);
  } else {
    add_constraints(result, value_kind, member.constraints);
    add_default(result, member);
  }
  return result;
}

std::string schema_builder::add_component(const detail::type_description& type, json_direction direction) {
  const bool is_input_only = direction == json_direction::input && usage_.needs_input_schema(type);
  const auto [entry, is_new] = references_.try_emplace({&type, is_input_only});
  if (!is_new) return entry->second;

  const std::string base_name = make_component_name(type.schema_name.empty() ? type.name : type.schema_name);
  const std::string name = names_.insert_distinct(is_input_only ? base_name + "_input" : base_name);
  entry->second = "#/components/schemas/" + name;  // It is set first, because the type may contain itself.
  auto outer_types = std::exchange(open_types_, {});
  boost::json::object component =
      type.enumerators != nullptr ? make_enum_schema(*type.enumerators) : build_struct_schema(type, direction);
  open_types_ = std::move(outer_types);
  components_[name] = std::move(component);
  return entry->second;
}

}  // namespace lastcall::openapi
