#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lastcall/http/error.hpp>
#include <lastcall/http/json_binding.hpp>
#include <lastcall/http/json_containers.hpp>
#include <lastcall/http/json_kind.hpp>
#include <lastcall/http/json_scalars.hpp>
#include <lastcall/http/json_struct.hpp>
#include <lastcall/http/json_support.hpp>
#include <lastcall/http/json_time.hpp>
#include <lastcall/http/json_wrappers.hpp>

namespace lastcall {
namespace detail {

/// `T` is `Integer`, or an enum based on it.
template <class T, class Integer>
consteval const json_binding* select_integral_binding() {
  if constexpr (std::same_as<Integer, bool>) {
    return &json_bool_binding<T>;
  } else {
    return &json_integer<T, Integer>::binding;
  }
}

template <class T>
consteval const json_binding* select_array_binding() {
  if constexpr (std::same_as<T, boost::json::array>) {
    return &boost_json_array_binding;
  } else if constexpr (is_fixed_array<T>) {
    return &json_fixed_array<T>::binding;
  } else if constexpr (flat_container<T>) {
    return &json_array_binding<json_flat_set<T>::reader>;
  } else if constexpr (back_insertable<T>) {
    return &json_array_binding<json_sequence<T>::reader>;
  } else {
    return &json_array_binding<json_inserter<T>::reader>;
  }
}

template <class T>
consteval const json_binding* select_composite_binding() {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (kind == json_kind::variant) {
    return &json_variant<T>::binding;
  } else if constexpr (kind == json_kind::document) {
    return &boost_json_value_binding;
  } else if constexpr (std::same_as<T, boost::json::object>) {
    return &boost_json_object_binding;
  } else if constexpr (kind == json_kind::map) {
    return &json_object_binding<std::conditional_t<flat_container<T>, json_flat_map<T>, json_map<T>>::reader>;
  } else if constexpr (kind == json_kind::array) {
    return select_array_binding<T>();
  } else {
    return &json_object_binding<json_struct<T>::reader>;
  }
}

template <class T>
consteval const json_binding* select_json_binding() {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (kind == json_kind::codec) {
    return &json_converted<T>::binding;
  } else if constexpr (kind == json_kind::null) {
    return &json_null_binding;
  } else if constexpr (kind == json_kind::boolean || kind == json_kind::integer) {
    return select_integral_binding<T, T>();
  } else if constexpr (kind == json_kind::number) {
    return &json_floating_point<T>::binding;
  } else if constexpr (checked_enum<T>) {
    return &json_checked_enum<T>::binding;
  } else if constexpr (kind == json_kind::enumeration) {
    return select_integral_binding<T, std::underlying_type_t<T>>();
  } else if constexpr (kind == json_kind::string) {
    return &json_string<T>::binding;
  } else if constexpr (wrapped_value<T>) {
    return &json_wrapper<T>::binding;
  } else {
    return select_composite_binding<T>();
  }
}

template <class T>
json_target bind_json(T& object) {
  return {.object = static_cast<void*>(std::addressof(object)), .binding = select_json_binding<T>()};
}

}  // namespace detail

/// Reads a T from JSON, as to_json writes it. The result holds no reference to `text`.
///
/// A member of a struct must be present unless it is a std::optional or an `omittable`, or the struct's `schema` marks
/// it as defaulted, because C++ cannot tell whether a member has a default initializer. A missing member keeps its
/// default. Unknown keys and a leading byte order mark are ignored, and the last of duplicate keys wins.
///
/// A number must fit its type. An integer below 2^53 in magnitude may be written as `3.0` or `1e3`. An enum with no
/// schema takes any value of its underlying type. An escaped surrogate without its pair, such as `\ud83d`, becomes
/// U+FFFD.
///
/// Values are parsed directly into the result, and unknown keys take no memory.
///
/// Throws http_error 400. Its `fields()` are the first 100 invalid fields, and its message names the first of them and
/// what was expected. It never quotes a value.
template <class T>
[[nodiscard]] T from_json(std::string_view text, std::size_t max_depth = 32) {
  if constexpr (detail::json_type_check<T, detail::json_direction::input>::has_passed) {
    T result{};  // NOLINT(bugprone-invalid-enum-default-initialization): `read_json` sets it or throws.
    detail::read_json(text, max_depth, detail::bind_json(result));
    return result;
  } else {
    std::unreachable();
  }
}

}  // namespace lastcall
