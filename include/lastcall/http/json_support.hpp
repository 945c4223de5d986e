#pragma once

// Checks that a type, and every type in it, can be read or written. The check yields a message instead of failing where
// it finds a problem, so that the compiler prints no instantiation for each level of nesting.

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include <lastcall/http/json_reflection.hpp>

namespace lastcall::detail {

/// Returns true if a `T` can be read, provided that the types in it can.
template <class T>
consteval bool is_readable_kind() {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (kind == json_kind::codec) {
    return readable_codec<T> && requires { T{}; };
  } else if constexpr (kind == json_kind::enumeration) {
    return fixed_enum<T>;
  } else if constexpr (kind == json_kind::string) {
    return container<T> && std::is_assignable_v<T&, std::string_view>;
  } else if constexpr (kind == json_kind::map) {
    return std::same_as<T, boost::json::object> || container<typename T::key_type>;
  } else if constexpr (kind == json_kind::array) {
    return container<T> || is_fixed_array<T>;
  } else {
    return kind != json_kind::unsupported;
  }
}

/// Returns true if a `T` can be written, provided that the types in it can.
template <class T>
consteval bool is_writable_kind() {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (kind == json_kind::array) return element_range<const T> || std::copy_constructible<T>;
  return kind == json_kind::codec ? writable_codec<T> : kind != json_kind::unsupported;
}

/// Its address identifies `T`.
template <class T>
inline constexpr char type_identifier = 0;

/// A depth-first search for a type that is not supported in `Direction`.
template <json_direction Direction>
struct unsupported_type_search {
  static constexpr bool is_input = Direction == json_direction::input;

  std::string_view type_name{};
  /// These two are the innermost member that contains the type. They are empty if there is none.
  std::string_view member_name{};
  std::string_view struct_name{};
  std::vector<const char*> visited_types{};

  /// Returns true if it finds one in `T`.
  template <class T>
  constexpr bool search_type() {
    using inner = json_inner_type<T, Direction>;
    if constexpr (is_input ? !is_readable_kind<T>() : !is_writable_kind<T>()) {
      type_name = get_type_name<T>();
      return true;
    } else if constexpr (json_kind_of<T> == json_kind::structure) {
      return mark_visited(&type_identifier<T>) && search_members<T>(member_indexes<T>{});
    } else if constexpr (json_kind_of<T> == json_kind::variant) {
      return search_alternatives(static_cast<T*>(nullptr));
    } else if constexpr (std::is_void_v<inner> ||
                         (json_kind_of<T> == json_kind::codec && std::same_as<inner, std::string_view>)) {
      return false;
    } else {
      return mark_visited(&type_identifier<T>) && search_type<inner>();
    }
  }

  template <class T, std::size_t... Index>
  constexpr bool search_members(std::index_sequence<Index...> /*indexes*/) {
    return ((search_type<typename member_info<T, Index>::type>() &&
             record_member(member_info<T, Index>::name, get_type_name<T>())) ||
            ...);
  }

  template <class... Alternative>
  constexpr bool search_alternatives(std::variant<Alternative...>* /*variant*/) {
    return (search_type<Alternative>() || ...);
  }

  /// Returns false if the type had already been visited, as a recursive type is.
  constexpr bool mark_visited(const char* identifier) {
    for (const char* const visited : visited_types) {
      if (visited == identifier) return false;
    }
    visited_types.push_back(identifier);
    return true;
  }

  constexpr bool record_member(std::string_view member, std::string_view owner) {
    if (member_name.empty()) {
      member_name = member;
      struct_name = owner;
    }
    return true;
  }
};

/// Returns the compile error for `T`, or an empty string if it is supported.
template <class T, json_direction Direction>
constexpr std::string describe_unsupported_type() {
  unsupported_type_search<Direction> search;
  if (!search.template search_type<T>()) return {};
  std::string text{search.is_input ? "from_json cannot read '" : "to_json cannot write '"};
  text.append(search.type_name).append("'");
  if (!search.member_name.empty()) {
    text.append(" in the member '").append(search.member_name).append("' of '").append(search.struct_name).append("'");
  }
  text.append("; specialise lastcall::json_codec for it, with ");
  return text.append(search.is_input ? "parse() and expected(), and give it a default constructor" : "serialize()");
}

/// Fails to compile unless `T` is supported in `Direction`.
template <class T, json_direction Direction>
using json_type_check = compile_check<describe_unsupported_type<T, Direction>>;

}  // namespace lastcall::detail
