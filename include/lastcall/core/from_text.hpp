#pragma once

#include <algorithm>
#include <charconv>
#include <chrono>
#include <concepts>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

namespace lastcall {

/// Parses a `T` from a path parameter, a query parameter or a setting. To support your own type, specialise it with two
/// static functions: `parse(text)` returns nullopt for invalid text, and `expected()` returns a description of valid
/// text that completes the sentence "… must be".
template <class T>
struct from_text;

/// Is satisfied by each type for which `from_text` is specialised.
template <class T>
concept text_readable = requires(std::string_view text) {
  { from_text<T>::parse(text) } -> std::same_as<std::optional<T>>;
  { from_text<T>::expected() } -> std::convertible_to<std::string>;
};

/// Returns true if `left` and `right` are equal, ignoring the case of ASCII letters.
constexpr bool equal_ignoring_case(std::string_view left, std::string_view right) noexcept {
  const auto lower = [](char character) { return character >= 'A' && character <= 'Z' ? character | 0x20 : character; };
  if (left.size() != right.size()) return false;
  // std::ranges::equal would add 1% to the compile time of every program.
  for (std::size_t index = 0; index < left.size(); ++index) {
    if (lower(left[index]) != lower(right[index])) return false;
  }
  return true;
}

template <>
struct from_text<std::string> {
  static std::optional<std::string> parse(std::string_view text) { return std::string{text}; }
  static std::string expected() { return "text"; }
};

/// Accepts true, 1, yes, on, y, t and enabled, or false, 0, no, off, n, f and disabled, ignoring case.
template <>
struct from_text<bool> {
  static std::optional<bool> parse(std::string_view text) noexcept;
  static std::string expected() { return "true or false"; }
};

namespace detail {
/// Replaces `std::isfinite`, so that the public headers need no <cmath>.
template <class Number>
constexpr bool is_finite(Number number) noexcept {
  return number >= std::numeric_limits<Number>::lowest() && number <= std::numeric_limits<Number>::max();
}
}  // namespace detail

/// Accepts a finite decimal number in the range of `Number`, with an optional sign and no whitespace.
template <class Number>
  requires std::is_arithmetic_v<Number>
struct from_text<Number> {
  static std::optional<Number> parse(std::string_view text) noexcept {
    if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
    Number value{};
    const auto [end, error] = std::from_chars(std::to_address(text.begin()), std::to_address(text.end()), value);
    if (error != std::errc{} || end != std::to_address(text.end()) || !detail::is_finite(value)) return std::nullopt;
    return value;
  }

  static std::string expected() {
    using range = std::numeric_limits<Number>;
    if constexpr (std::floating_point<Number>) {
      return "a number";
    } else {
      return "an integer from " + std::to_string(range::min()) + " to " + std::to_string(range::max());
    }
  }
};

namespace detail {
std::optional<std::chrono::nanoseconds> parse_duration(std::string_view text,
                                                       std::chrono::nanoseconds default_unit) noexcept;
}  // namespace detail

/// Accepts "250ms", "1.5s", "1m30s" or "2 hours". A number with no unit is in the type's own unit, or in milliseconds
/// if the type is finer. A value that the type cannot represent exactly is rejected.
template <class Count, class Period>
struct from_text<std::chrono::duration<Count, Period>> {
  using type = std::chrono::duration<Count, Period>;

  static std::optional<type> parse(std::string_view text) noexcept {
    using std::chrono::nanoseconds;
    const auto parsed = detail::parse_duration(text, std::max<nanoseconds>(type{1}, std::chrono::milliseconds{1}));
    if (!parsed || std::chrono::floor<type>(*parsed) != *parsed) return std::nullopt;
    return std::chrono::floor<type>(*parsed);
  }

  static std::string expected() { return "a duration that is not negative, such as 1500ms, 10s or 2m"; }
};

/// Splits `text`, such as "1.5 s", into its number and its unit. Returns nullopt unless it starts with a non-negative
/// number.
std::optional<std::pair<double, std::string_view>> split_quantity(std::string_view text) noexcept;

}  // namespace lastcall
