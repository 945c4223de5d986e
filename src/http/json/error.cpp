#include "http/json/error.hpp"

#include <algorithm>
#include <format>
#include <string_view>
#include <utility>

#include "http/json/variant_selector.hpp"
#include "http/schema/validation.hpp"

namespace lastcall::http {
namespace {

/// Completes the sentence "… must be".
std::string describe_json_binding(const detail::json_binding& binding) {
  if (binding.describe_type != nullptr) return binding.describe_type();
  if (binding.inner != nullptr) return describe_json_binding(*binding.inner);
  std::vector<std::string> descriptions;
  std::string text;
  for (const detail::json_alternative& alternative : binding.alternatives) {
    std::string description = describe_json_binding(*alternative.binding);
    if (std::ranges::contains(descriptions, description)) continue;
    text.append(text.empty() ? "" : " or ").append(description);
    descriptions.push_back(std::move(description));
  }
  return text;
}

std::string append_json_key(const std::string& parent, std::string_view key) {
  // The client chooses a map's keys, so they can be of any length.
  constexpr std::size_t max_key_width = 64;
  constexpr std::size_t max_utf8_sequence_size = 4;
  return std::format("{}{}{:.{}}", parent, parent.empty() ? "" : ".",
                     key.substr(0, max_key_width * max_utf8_sequence_size), max_key_width);
}

class json_error_formatter {
 public:
  explicit json_error_formatter(std::vector<field_error>& errors) : errors_{&errors} {}

  /// `name` is the path of the value, such as `items[1].count`.
  void format_error(const json_error& error, const std::string& name) {
    switch (error.problem) {
      case json_problem::unspecified:
        return add_error(name, {.code = field_problem::invalid, .message = "is invalid"});
      case json_problem::type:
        return add_error(name, describe_invalid_value(describe_json_binding(*error.binding)));
      case json_problem::magnitude:
        return add_error(name, describe_invalid_value(error.binding->describe_range()));
      case json_problem::range:
        return add_error(name, describe_range_violation(*error.constraints));
      case json_problem::string_length:
        return add_error(name, describe_length_violation(*error.constraints, "character"));
      case json_problem::tag:
        return format_tag_error(*error.binding, name);
      case json_problem::container:
        return format_container_error(error, name);
    }
  }

 private:
  void add_error(const std::string& name, field_violation violation) {
    add_field_error(*errors_, "body", name, std::move(violation));
  }

  void format_tag_error(const detail::json_binding& variant, const std::string& name) {
    std::string_view key;
    std::string values;
    for (const detail::json_alternative& alternative : variant.alternatives) {
      const detail::json_container* const reader = find_object_reader(*alternative.binding);
      if (reader == nullptr || reader->tag_value.empty()) continue;
      if (key.empty()) key = reader->fields.front().name;
      if (key != reader->fields.front().name) continue;
      values += std::format("{}\"{}\"", values.empty() ? "" : ", ", reader->tag_value);
    }
    add_error(append_json_key(name, key), describe_invalid_value("one of " + values));
  }

  void format_container_error(const json_error& error, const std::string& name) {
    const detail::json_container& reader = *error.reader;
    if (error.constraints != nullptr) add_error(name, describe_length_violation(*error.constraints, "element"));
    if (!reader.fields.empty()) return format_struct_error(error, name);
    const bool is_array = reader.add_element != nullptr;
    for (const json_error& child : error.children) {
      format_error(child, is_array ? std::format("{}[{}]", name, child.index) : append_json_key(name, child.key));
    }
  }

  void format_struct_error(const json_error& error, const std::string& name) {
    for (std::size_t index = 0; index < error.reader->fields.size(); ++index) {
      const detail::json_field& member = error.reader->fields[index];
      if (member.required && !error.present_fields[index]) {
        add_error(append_json_key(name, member.name), describe_missing_value());
      }
      const auto child = std::ranges::find(error.children, member.name, &json_error::key);
      if (child != error.children.end()) format_error(*child, append_json_key(name, member.name));
    }
  }

  std::vector<field_error>* errors_;
};

}  // namespace

void append_json_errors(const json_error& root, std::vector<field_error>& errors) {
  json_error_formatter{errors}.format_error(root, "");
}

}  // namespace lastcall::http
