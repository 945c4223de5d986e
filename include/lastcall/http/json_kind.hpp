#pragma once

// Classifies C++ types for reading, writing and describing JSON.

#include <algorithm>  // It declares the range concepts, and compiles faster than <ranges>.
#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <variant>

#include <boost/json/value.hpp>

#include <lastcall/http/omittable.hpp>
#include <lastcall/http/schema.hpp>

namespace lastcall::detail {

template <class T>
concept optional_value = std::same_as<T, std::optional<typename T::value_type>>;

template <class T>
concept omittable_value = std::same_as<T, omittable<typename T::value_type>>;

template <class T>
concept wrapped_value = optional_value<T> || omittable_value<T>;

template <class T>
concept integer = std::integral<T> && !std::same_as<T, bool> && sizeof(T) <= sizeof(std::int64_t);

template <class T>
concept string_map =
    std::same_as<T, boost::json::object> ||
    (requires { typename T::mapped_type; } && std::convertible_to<typename T::key_type, std::string_view>);

/// Excludes a range whose elements have its own type, such as std::filesystem::path, which would recurse infinitely.
template <class T>
concept element_range =
    std::ranges::input_range<T> && !std::same_as<std::ranges::range_value_t<T>, std::remove_cv_t<T>>;

/// Excludes views, which would point into the parser's memory.
template <class T>
concept container = element_range<T> && requires(T& elements) { elements.clear(); };

/// A struct with public members and no constructors. It also must have no base class with members, and no bit-field.
template <class T>
concept plain_struct = std::is_class_v<T> && std::is_aggregate_v<T>;

/// Without a fixed underlying type, a client could send an integer that the enum cannot hold.
template <class T>
concept fixed_enum = std::is_enum_v<T> && requires { T{std::underlying_type_t<T>{}}; };

template <class T>
inline constexpr bool is_fixed_array = false;
template <class Element, std::size_t Size>
inline constexpr bool is_fixed_array<std::array<Element, Size>> = true;

template <class T>
inline constexpr bool is_variant = false;
template <class... Alternative>
inline constexpr bool is_variant<std::variant<Alternative...>> = true;

template <class Result, class Parameter>
std::remove_cvref_t<Parameter> get_parameter_type(Result (*function)(Parameter));

template <class T>
using codec_input = decltype(detail::get_parameter_type(&json_codec<T>::parse));
template <class T>
using codec_output = std::remove_cvref_t<decltype(json_codec<T>::serialize(std::declval<const T&>()))>;

template <class T>
concept readable_codec = requires(codec_input<T> input) {
  { json_codec<T>::parse(std::move(input)) } -> std::same_as<std::optional<T>>;
  { json_codec<T>::expected() } -> std::convertible_to<std::string>;
};
template <class T>
concept writable_codec = requires { typename codec_output<T>; };

enum class json_kind : std::uint8_t {
  unsupported,
  codec,
  null,
  boolean,
  integer,
  number,
  enumeration,
  string,
  optional,
  omittable,
  variant,
  document,
  map,
  array,
  structure
};

template <class T>
consteval json_kind select_json_kind() {
  if constexpr (requires { sizeof(json_codec<T>); }) return json_kind::codec;
  if (std::is_null_pointer_v<T> || std::same_as<T, std::monostate>) return json_kind::null;
  if (std::same_as<T, bool>) return json_kind::boolean;
  if (integer<T>) return json_kind::integer;
  if (std::floating_point<T>) return json_kind::number;
  if (std::is_enum_v<T>) return json_kind::enumeration;
  if (std::convertible_to<const T&, std::string_view>) return json_kind::string;
  if (optional_value<T>) return json_kind::optional;
  if (omittable_value<T>) return json_kind::omittable;
  if (is_variant<T>) return json_kind::variant;
  if (std::same_as<T, boost::json::value>) return json_kind::document;
  if (string_map<T>) return json_kind::map;
  if (element_range<T> || element_range<const T>) return json_kind::array;
  return plain_struct<T> ? json_kind::structure : json_kind::unsupported;
}

template <class T>
inline constexpr json_kind json_kind_of = select_json_kind<T>();

enum class json_direction : bool { input, output };

template <class T, json_direction Direction>
consteval auto select_inner_type() {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (kind == json_kind::optional || kind == json_kind::omittable) {
    return std::type_identity<typename T::value_type>{};
  } else if constexpr (kind == json_kind::map) {
    return std::type_identity<typename T::mapped_type>{};
  } else if constexpr (kind == json_kind::array) {
    return std::type_identity<std::ranges::range_value_t<T>>{};
  } else if constexpr (readable_codec<T> && (Direction == json_direction::input || !writable_codec<T>)) {
    return std::type_identity<codec_input<T>>{};
  } else if constexpr (writable_codec<T>) {
    return std::type_identity<codec_output<T>>{};
  } else {
    return std::type_identity<void>{};
  }
}

/// The value of a wrapper, the element of a container or the representation of a codec. It is void for other types.
template <class T, json_direction Direction = json_direction::input>
using json_inner_type = std::remove_cv_t<typename decltype(select_inner_type<T, Direction>())::type>;

template <class T>
consteval auto select_value_type() {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (wrapped_value<T> || (kind == json_kind::codec && !std::is_void_v<json_inner_type<T>>)) {
    return select_value_type<json_inner_type<T>>();
  } else {
    return std::type_identity<T>{};
  }
}

/// `T` without its optionals and codecs, which is the type that constraints apply to.
template <class T>
using json_value_type = decltype(select_value_type<T>())::type;

}  // namespace lastcall::detail
