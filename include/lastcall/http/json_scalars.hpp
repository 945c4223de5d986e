#pragma once

// JSON bindings for the types that hold a single value.

#include <concepts>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/json_binding.hpp>
#include <lastcall/http/json_enum.hpp>

namespace lastcall::detail {

std::string describe_json_integer(std::int64_t min, std::uint64_t max);
std::string describe_json_string();

/// Returns `number` as an integer if it is one and is below 2^53 in magnitude. From there up, it may be a rounded form
/// of a different integer.
std::optional<std::int64_t> get_exact_integer(double number) noexcept;

extern const json_binding json_null_binding;

template <class T>
struct json_string {
  static bool read_string(void* object, std::string_view value) {
    *static_cast<T*>(object) = value;
    return true;
  }

  static constexpr json_binding binding{.describe_type = describe_json_string, .read_string = read_string};
};

/// `T` is bool, or an enum based on it.
template <class T>
inline constexpr json_binding json_bool_binding{
    .describe_type = [] { return std::string{"true or false"}; },
    .read_bool =
        [](void* object, bool value) {
          *static_cast<T*>(object) = static_cast<T>(value);
          return true;
        },
};

/// `T` is `Integer`, or an enum based on it.
template <class T, class Integer>
struct json_integer {
  static constexpr std::int64_t min{std::numeric_limits<Integer>::min()};
  static constexpr std::uint64_t max{std::numeric_limits<Integer>::max()};

  template <class Source>
  static bool read_integer(void* object, Source value) {
    if (std::cmp_less(value, min) || std::cmp_greater(value, max)) return false;
    *static_cast<T*>(object) = static_cast<T>(value);
    return true;
  }

  static bool read_double(void* object, double value) {
    const auto exact = get_exact_integer(value);
    return exact && read_integer(object, *exact);
  }

  static std::string describe_type() { return describe_json_integer(min, max); }

  static constexpr json_binding binding{
      .describe_type = describe_type,
      .read_int64 = read_integer<std::int64_t>,
      .read_uint64 = read_integer<std::uint64_t>,
      .read_double = read_double,
  };
};

template <class T>
struct json_floating_point {
  template <class Source>
  static bool read_number(void* object, Source value) {
    T& number = *static_cast<T*>(object);
    number = static_cast<T>(value);
    return is_finite(number);
  }

  static std::string describe_type() { return "a number"; }
  static std::string describe_range() { return "a number of smaller magnitude"; }

  static constexpr json_binding binding{
      .describe_type = describe_type,
      .describe_range = describe_range,
      .read_int64 = read_number<std::int64_t>,
      .read_uint64 = read_number<std::uint64_t>,
      .read_double = read_number<double>,
  };
};

template <class T>
struct json_checked_enum {
  static constexpr const enum_table& table = enum_info<T>::table;

  static bool store_entry(void* object, const enum_entry* entry) {
    if (entry != nullptr) *static_cast<T*>(object) = static_cast<T>(entry->value);
    return entry != nullptr;
  }

  static bool read_int64(void* object, std::int64_t value) {
    return (value >= 0 || table.is_signed) && store_entry(object, table.find_value(value));
  }

  static bool read_uint64(void* object, std::uint64_t value) {
    return !table.is_signed && store_entry(object, table.find_value(static_cast<std::int64_t>(value)));
  }

  static bool read_double(void* object, double value) {
    const auto exact = get_exact_integer(value);
    return exact && read_int64(object, *exact);
  }

  static bool read_string(void* object, std::string_view name) { return store_entry(object, table.find_name(name)); }
  static std::string describe_type() { return table.describe_entries(); }

  static constexpr json_binding binding{.describe_type = describe_type,
                                        .read_int64 = read_int64,
                                        .read_uint64 = read_uint64,
                                        .read_double = read_double,
                                        .read_string = read_string};
};

}  // namespace lastcall::detail
