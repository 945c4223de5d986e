#pragma once

#include <algorithm>
#include <charconv>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <variant>

#include <lastcall/http/json_enum.hpp>
#include <lastcall/http/json_reflection.hpp>
#include <lastcall/http/json_support.hpp>
#include <lastcall/http/json_time.hpp>

namespace lastcall {
namespace detail {

/// The buffer of `to_json`. The write position is passed separately, as `cursor`, so that it stays in a register.
class json_output {
 public:
  /// Returns the first cursor, with `size` bytes available.
  [[nodiscard]] char* start(std::size_t size) { return grow(text_.data(), size); }

  /// Returns a cursor that replaces `cursor`, with `size` bytes available.
  [[nodiscard]] char* reserve(char* cursor, std::size_t size) {
    return std::cmp_greater_equal(end_ - cursor, size) ? cursor : grow(cursor, size);
  }

  /// Returns the text before `cursor`.
  [[nodiscard]] std::string finish(const char* cursor);

 private:
  char* grow(const char* cursor, std::size_t size);

  std::string text_;
  char* end_ = nullptr;
};

/// The longest 128-bit float fits.
inline constexpr std::size_t max_json_number_size = 48;

/// Returns the number of bytes that `write_json` may write for a `T` without reserving them.
template <class T>
consteval std::size_t get_unreserved_size() {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (kind == json_kind::optional || kind == json_kind::omittable) {
    return std::max(4UZ, get_unreserved_size<json_inner_type<T>>());
  }
  if (kind == json_kind::number) return max_json_number_size;
  if (kind == json_kind::integer || kind == json_kind::enumeration) return 20;
  return kind == json_kind::null || kind == json_kind::boolean || std::is_pointer_v<T> ? 5 : 0;
}

// Each function that takes `following` returns the new cursor. The caller has reserved the value's unreserved size plus
// `following` bytes, and `following` bytes are still available afterwards. So a struct checks the capacity once for all
// of its keys and numbers.

template <class T>
char* write_json(json_output& output, char* cursor, const T& value, std::size_t following);

char* write_json_string(json_output& output, char* cursor, std::string_view text, std::size_t following);
char* write_json_document(json_output& output, char* cursor, const boost::json::value& document, std::size_t following);
/// Throws `std::out_of_range` if `value` is not in `table`.
char* write_json_enumerator(json_output& output, char* cursor, const enum_table& table, std::int64_t value,
                            std::size_t following);
char* write_json_integer(char* cursor, std::int64_t number);
char* write_json_integer(char* cursor, std::uint64_t number);
char* write_json_double(char* cursor, double number);

inline char* write_json_text(char* cursor, std::string_view text) {
  std::memcpy(cursor, text.data(), text.size());
  return cursor + text.size();
}

/// Every item is followed by a comma, so `bracket` replaces the last comma.
inline char* write_closing_bracket(char* cursor, char bracket) {
  if (cursor[-1] == ',') --cursor;
  *cursor = bracket;
  return cursor + 1;
}

/// Like `write_json`, but reserves the value's unreserved size itself.
template <class T>
char* reserve_and_write_json(json_output& output, char* cursor, const T& value, std::size_t following) {
  if constexpr (get_unreserved_size<T>() > 0) cursor = output.reserve(cursor, get_unreserved_size<T>() + following);
  return detail::write_json(output, cursor, value, following);
}

template <class T>
char* write_json_scalar(char* cursor, T value) {
  if constexpr (std::same_as<T, bool>) {
    return value ? write_json_text(cursor, "true") : write_json_text(cursor, "false");
  } else if constexpr (std::integral<T>) {
    return write_json_integer(cursor, std::conditional_t<std::is_signed_v<T>, std::int64_t, std::uint64_t>{value});
  } else if constexpr (std::same_as<T, double>) {
    return write_json_double(cursor, value);
  } else {
    return is_finite(value) ? std::to_chars(cursor, cursor + max_json_number_size, value).ptr
                            : write_json_text(cursor, "null");
  }
}

template <class Range>
char* write_json_array(json_output& output, char* cursor, Range&& elements, std::size_t following) {
  cursor = output.reserve(cursor, following + 2);
  *cursor++ = '[';
  for (auto&& element : elements) {
    cursor = detail::reserve_and_write_json<std::ranges::range_value_t<Range>>(output, cursor, element, following + 1);
    *cursor++ = ',';
  }
  return write_closing_bracket(cursor, ']');
}

template <class Map>
char* write_json_map(json_output& output, char* cursor, const Map& map, std::size_t following) {
  cursor = output.reserve(cursor, following + 2);
  *cursor++ = '{';
  for (const auto& [key, value] : map) {
    cursor = write_json_string(output, cursor, key, get_unreserved_size<json_inner_type<Map>>() + following + 2);
    *cursor++ = ':';
    cursor = detail::write_json(output, cursor, value, following + 1);
    *cursor++ = ',';
  }
  return write_closing_bracket(cursor, '}');
}

template <class Member>
char* write_json_member(json_output& output, char* cursor, const typename Member::type& value, std::size_t following) {
  if constexpr (Member::is_omitted_if_empty) {
    if (!value.has_value()) return cursor;
  }
  cursor = detail::write_json(output, write_json_text(cursor, Member::prefix), value, following);
  *cursor = ',';
  return cursor + 1;
}

template <class T, std::size_t... Index>
char* write_json_struct(json_output& output, char* cursor, [[maybe_unused]] const T& object, std::size_t following,
                        std::index_sequence<Index...> /*indexes*/) {
  static_assert(check_schema<T, Index...>());
  constexpr std::size_t own_size =
      ((member_info<T, Index>::prefix.size + get_unreserved_size<typename member_info<T, Index>::type>() + 1) + ... +
       (tag_info<T>::member.size + 2));
  following += own_size;
  cursor = output.reserve(cursor, following);
  *cursor++ = '{';
  if constexpr (tag_info<T>::exists) cursor = write_json_text(cursor, tag_info<T>::member);
  ((cursor = write_json_member<member_info<T, Index>>(output, cursor, detail::get_member<Index>(object), following)),
   ...);
  return write_closing_bracket(cursor, '}');
}

template <class T>
char* write_json_composite(json_output& output, char* cursor, const T& value, std::size_t following) {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (kind == json_kind::variant) {
    const auto write_alternative = [&](const auto& alternative) {
      return detail::reserve_and_write_json(output, cursor, alternative, following);
    };
    return std::visit(write_alternative, value);
  } else if constexpr (kind == json_kind::document) {
    return write_json_document(output, cursor, value, following);
  } else if constexpr (kind == json_kind::map) {
    return detail::write_json_map(output, cursor, value, following);
  } else if constexpr (kind == json_kind::structure) {
    return detail::write_json_struct(output, cursor, value, following, member_indexes<T>{});
  } else if constexpr (element_range<const T>) {
    return detail::write_json_array(output, cursor, value, following);
  } else {
    // A view such as std::views::filter cannot be iterated as const.
    return detail::write_json_array(output, cursor, auto(value), following);
  }
}

template <class T>
char* write_json(json_output& output, char* cursor, const T& value, std::size_t following) {
  constexpr json_kind kind = json_kind_of<T>;
  if constexpr (kind == json_kind::codec) {
    return detail::reserve_and_write_json(output, cursor, json_codec<T>::serialize(value), following);
  } else if constexpr (kind == json_kind::null) {
    return write_json_text(cursor, "null");
  } else if constexpr (std::is_arithmetic_v<T>) {
    return write_json_scalar(cursor, value);
  } else if constexpr (checked_enum<T>) {
    return write_json_enumerator(output, cursor, enum_info<T>::table, static_cast<std::int64_t>(value), following);
  } else if constexpr (kind == json_kind::enumeration) {
    return write_json_scalar(cursor, std::to_underlying(value));
  } else if constexpr (std::is_pointer_v<T>) {
    return value ? write_json_string(output, cursor, value, following) : write_json_text(cursor, "null");
  } else if constexpr (kind == json_kind::string) {
    return write_json_string(output, cursor, value, following);
  } else if constexpr (wrapped_value<T>) {
    return value.has_value() ? detail::write_json(output, cursor, *value, following) : write_json_text(cursor, "null");
  } else {
    return detail::write_json_composite(output, cursor, value, following);
  }
}

}  // namespace detail

/// Writes `value` as compact JSON, which is always valid.
///
/// A plain struct or a map with string keys becomes an object, any other range an array, and a variant its alternative.
/// An enum becomes its integer unless its schema has `by_name`. Boost.JSON values pass through. An empty optional, a
/// null `const char*`, NaN and the infinities become `null`. In a string, each byte that is not part of valid UTF-8
/// becomes U+FFFD.
///
/// Throws `std::out_of_range` for a time outside the years 0000 to 9999, and for a value of an enum with a schema that
/// is not one of its enumerators.
template <class T>
[[nodiscard]] std::string to_json(const T& value) {
  if constexpr (detail::json_type_check<T, detail::json_direction::output>::has_passed) {
    detail::json_output output;
    return output.finish(detail::write_json(output, output.start(detail::get_unreserved_size<T>()), value, 0));
  } else {
    return {};
  }
}

/// Writes a single-pass range, such as a std::generator, as a JSON array, and consumes it.
template <class Range>
  requires detail::element_range<std::remove_reference_t<Range>> &&
           (!std::ranges::input_range<const std::remove_reference_t<Range>>)
[[nodiscard]] std::string to_json(Range&& elements) {
  static_assert(detail::json_type_check<std::ranges::range_value_t<Range>, detail::json_direction::output>::has_passed);
  detail::json_output output;
  return output.finish(detail::write_json_array(output, output.start(0), std::forward<Range>(elements), 0));
}

}  // namespace lastcall
