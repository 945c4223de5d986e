#pragma once

// Constant descriptions of C++ types, from which the OpenAPI schemas are generated.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include <lastcall/http/json_write.hpp>
#include <lastcall/http/table_view.hpp>

namespace lastcall::detail {

struct type_description;

/// It is a function, so that a type can refer to itself.
using type_reference = const type_description& (*)();

template <class T>
const type_description& get_type_description();

struct member_description {
  std::string_view key{};
  std::string_view description{};
  type_reference get_type = nullptr;
  bool is_required = true;
  bool is_omitted_if_empty = false;
  const value_constraints* constraints = nullptr;
  const value_constraints* element_constraints = nullptr;
  /// If set, returns the JSON text of the value that the member has when its key is missing.
  std::string (*format_default)() = nullptr;
};

/// `kind` determines which of the other members are used.
struct type_description {
  json_kind kind = json_kind::unsupported;
  std::string_view name{};  ///< The qualified C++ name of a struct or an enum.
  std::string_view schema_name{};
  std::string_view format{};
  std::int64_t min = 0;
  std::uint64_t max = 0;
  /// These two are the `json_inner_type`. They differ only for a codec.
  type_reference get_input_type = nullptr;
  type_reference get_output_type = nullptr;
  std::optional<std::size_t> fixed_size{};
  table_view<member_description> members{};
  std::string_view tag_key{};
  std::string_view tag_value{};
  table_view<type_reference> alternatives{};
  const enum_table* enumerators = nullptr;
};

template <class Member>
std::string format_member_default() {
  const typename Member::owner defaults{};
  return lastcall::to_json(Member::get(defaults));
}

template <class T>
consteval bool is_json_scalar() {
  if constexpr (optional_value<T>) return is_json_scalar<typename T::value_type>();
  return json_kind_of<T> >= json_kind::boolean && json_kind_of<T> <= json_kind::string;
}

template <class Member>
consteval member_description describe_member(type_reference get_type) {
  member_description result{.key = Member::key,
                            .description = Member::rule.description,
                            .get_type = get_type,
                            .is_required = Member::is_required,
                            .is_omitted_if_empty = Member::is_omitted_if_empty,
                            .constraints = Member::constraints,
                            .element_constraints = Member::element_constraints};
  if constexpr (!Member::is_required && is_json_scalar<typename Member::type>() &&
                requires { typename Member::owner{}; }) {
    result.format_default = format_member_default<Member>;
  }
  return result;
}

template <class T, class Indexes = member_indexes<T>>
struct member_descriptions;

template <class T, std::size_t... Index>
struct member_descriptions<T, std::index_sequence<Index...>> {
  static constexpr std::array<member_description, sizeof...(Index)> members{
      describe_member<member_info<T, Index>>(get_type_description<typename member_info<T, Index>::type>)...};
};

template <class T>
struct alternative_descriptions;

template <class... Alternative>
struct alternative_descriptions<std::variant<Alternative...>> {
  static constexpr std::array<type_reference, sizeof...(Alternative)> alternatives{
      get_type_description<Alternative>...};
};

template <class T>
consteval type_description describe_named_type() {
  type_description result{.kind = json_kind_of<T>,
                          .name = get_type_name<T>(),
                          .schema_name = find_rule(schema_of<T>.rules, rule_kind::schema_name).name};
  if constexpr (std::is_enum_v<T>) {
    result.enumerators = &enum_info<T>::table;
  } else {
    result.members = member_descriptions<T>::members;
    result.tag_key = tag_info<T>::rule.key;
    result.tag_value = tag_info<T>::rule.name;
  }
  return result;
}

template <class T>
consteval type_description describe_type() {
  constexpr json_kind kind = json_kind_of<T>;
  type_description result{.kind = kind};
  if constexpr (kind == json_kind::structure || checked_enum<T>) {
    result = describe_named_type<T>();
  } else if constexpr (kind == json_kind::enumeration) {
    result = describe_type<std::underlying_type_t<T>>();
  } else if constexpr (kind == json_kind::integer) {
    result.min = std::int64_t{std::numeric_limits<T>::min()};
    result.max = std::uint64_t{std::numeric_limits<T>::max()};
  } else if constexpr (kind == json_kind::variant) {
    result.alternatives = alternative_descriptions<T>::alternatives;
  } else if constexpr (!std::is_void_v<json_inner_type<T>>) {
    result.get_input_type = get_type_description<json_inner_type<T, json_direction::input>>;
    result.get_output_type = get_type_description<json_inner_type<T, json_direction::output>>;
  }
  if constexpr (is_fixed_array<T>) result.fixed_size = std::tuple_size_v<T>;
  if constexpr (requires { json_codec<T>::format; }) result.format = json_codec<T>::format;
  return result;
}

template <class T>
const type_description& get_type_description() {
  static constexpr type_description description = describe_type<T>();
  return description;
}

}  // namespace lastcall::detail
