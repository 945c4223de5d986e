#pragma once

// The interface between the reader of paths, queries and forms, which is compiled once, and the C++ types that it fills
// in.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/json_read.hpp>
#include <lastcall/http/type_description.hpp>

namespace lastcall::detail {

enum class text_shape : std::uint8_t {
  single,     ///< One value.
  optional,   ///< A std::optional of one value.
  clearable,  ///< An `omittable` std::optional of one value, which a blank input sets to null.
  checkbox,   ///< A bool.
  list,       ///< A container, which collects every value with its name.
};

/// A member of a struct, or a single parameter.
struct text_field {
  member_description member{};  ///< Its type is that of one value.
  text_shape shape = text_shape::single;
  bool is_string = false;
  /// Assigns the member, or appends to a list. Returns false if `text` is invalid.
  bool (*read)(void* object, std::string_view text) = nullptr;
  /// Empties a list, sets a checkbox to false, or sets a clearable member to null.
  void (*clear)(void* object) = nullptr;
  /// Returns the size of a list.
  std::size_t (*get_size)(void* object) = nullptr;
  /// Completes the sentence "… must be".
  std::string (*describe_type)() = nullptr;
};

/// Finds the type of one value in a member of type `T`, and reads it. `value` is void if `T` is not supported.
template <class T>
struct text_reader {
  using value = void;
  static constexpr bool is_list = false;
};

template <text_readable T>
struct text_reader<T> {
  using value = T;
  static constexpr bool is_list = false;

  /// `destination` is a `T`, or a wrapper of one.
  static bool read(auto& destination, std::string_view text) {
    std::optional<T> parsed = from_text<T>::parse(text);
    if (parsed) destination = std::move(*parsed);  // NOLINT(bugprone-optional-value-conversion)
    return parsed.has_value();
  }
};

template <wrapped_value T>
  requires(!text_readable<T>)
struct text_reader<T> : text_reader<typename T::value_type> {
  using inner = T::value_type;

  static bool read(T& destination, std::string_view text) {
    if constexpr (!text_readable<inner>) {
      if (!destination.has_value()) destination.emplace(inner{});
      return text_reader<inner>::read(*destination, text);
    } else {
      return text_reader<inner>::read(destination, text);
    }
  }

  static std::size_t get_size(const T& source) {
    return source.has_value() ? text_reader<inner>::get_size(*source) : 0;
  }
};

template <container T>
  requires(!text_readable<T>) && text_readable<std::ranges::range_value_t<T>>
struct text_reader<T> {
  using value = std::ranges::range_value_t<T>;
  static constexpr bool is_list = true;

  static bool read(T& destination, std::string_view text) {
    std::optional<value> parsed = from_text<value>::parse(text);
    if (parsed) destination.insert(destination.end(), std::move(*parsed));
    return parsed.has_value();
  }

  static std::size_t get_size(const T& source) { return source.size(); }
};

template <class T>
consteval text_shape select_text_shape() {
  if (text_reader<T>::is_list) return text_shape::list;
  if constexpr (omittable_value<T>) {
    return optional_value<typename T::value_type> ? text_shape::clearable : text_shape::single;
  }
  return optional_value<T> ? text_shape::optional : std::same_as<T, bool> ? text_shape::checkbox : text_shape::single;
}

/// `Access::get(owner)` returns the `Access::type` that receives the text.
template <class Access>
struct text_binding {
  using type = Access::type;
  using value = text_reader<type>::value;
  /// If true, the text of a value is its JSON text without quotes. Any other value is described as a string.
  static constexpr bool has_json_schema = std::is_arithmetic_v<value> || checked_enum<value> || text_codec<value>;

  static type& get_destination(void* object) { return Access::get(*static_cast<Access::owner*>(object)); }
  static bool read(void* object, std::string_view text) {
    return text_reader<type>::read(get_destination(object), text);
  }
  static std::size_t get_size(void* object) { return text_reader<type>::get_size(get_destination(object)); }
  static std::string describe_type() { return from_text<value>::expected(); }

  static void clear(void* object) {
    if constexpr (select_text_shape<type>() == text_shape::clearable) {
      get_destination(object) = std::nullopt;
    } else {
      get_destination(object) = type{};
    }
  }

  static consteval text_field make_field(member_description member) {
    constexpr text_shape shape = select_text_shape<type>();
    member.get_type = get_type_description<std::conditional_t<has_json_schema, value, std::string>>;
    if (!has_json_schema && !std::same_as<value, std::string>) member.format_default = nullptr;
    text_field result{.member = member,
                      .shape = shape,
                      .is_string = std::same_as<value, std::string>,
                      .read = read,
                      .describe_type = describe_type};
    if constexpr (shape >= text_shape::clearable) result.clear = clear;
    if constexpr (shape == text_shape::list) result.get_size = get_size;
    return result;
  }
};

inline constexpr std::string_view text_problem =
    "has a type that cannot be read from a path, a query or a form; specialise lastcall::from_text for it";

template <class Member>
consteval text_field make_text_field() {
  if constexpr (std::is_void_v<typename text_reader<typename Member::type>::value>) {
    static_cast<void>(reject_member<Member, text_problem>{});
    return {};
  } else {
    return text_binding<Member>::make_field(describe_member<Member>(nullptr));
  }
}

template <class T, class Indexes = member_indexes<T>>
struct text_struct;

template <class T, std::size_t... Index>
struct text_struct<T, std::index_sequence<Index...>> {
  static_assert(check_schema<T, Index...>());

  static constexpr std::array<text_field, sizeof...(Index)> fields{make_text_field<member_info<T, Index>>()...};
};

}  // namespace lastcall::detail
