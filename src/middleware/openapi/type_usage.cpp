#include "middleware/openapi/type_usage.hpp"

#include <algorithm>

namespace lastcall::openapi {
namespace {

/// Adds `type` and every type that its output contains to `types`.
void collect_output_types(const detail::type_description& type, std::set<const detail::type_description*>& types) {
  if (!types.insert(&type).second) return;
  if (type.get_output_type != nullptr) collect_output_types(type.get_output_type(), types);
  for (const detail::member_description& member : type.members) collect_output_types(member.get_type(), types);
  for (const detail::type_reference get_alternative : type.alternatives) collect_output_types(get_alternative(), types);
}

/// Ignores the types that `type` contains.
bool depends_on_direction(const detail::type_description* type) {
  const auto is_asymmetric = [](const detail::member_description& member) {
    const bool is_null_omitted = member.is_omitted_if_empty && member.get_type().kind == detail::json_kind::optional;
    return is_null_omitted || member.is_required == member.is_omitted_if_empty;
  };
  if (type->get_input_type == nullptr) return std::ranges::any_of(type->members, is_asymmetric);
  // A codec often parses a std::string_view and serialises to a std::string.
  const detail::type_description& input = type->get_input_type();
  const detail::type_description& output = type->get_output_type();
  return &input != &output && (input.kind != detail::json_kind::string || output.kind != detail::json_kind::string);
}

}  // namespace

void type_usage::add_output(const detail::type_description& type) {
  collect_output_types(type, output_types_);
}

bool type_usage::needs_input_schema(const detail::type_description& type) const {
  if (!output_types_.contains(&type)) return false;
  std::set<const detail::type_description*> contained_types;
  collect_output_types(type, contained_types);
  return std::ranges::any_of(contained_types, depends_on_direction);
}

}  // namespace lastcall::openapi
