#pragma once

// Finds the enumerators of an enum whose schema has `by_name` or `by_value`.

#include <array>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/json_reflection.hpp>
#include <lastcall/http/table_view.hpp>

namespace lastcall {
namespace detail {

template <class T>
concept checked_enum = std::is_enum_v<T> && !schema_of<T>.rules.empty() && json_kind_of<T> == json_kind::enumeration;

struct enum_entry {
  std::int64_t value = 0;  ///< An unsigned value above the maximum is stored modulo 2^64.
  constant_text<64> name;
};

struct enum_table {
  std::string_view type_name;
  table_view<enum_entry> entries;
  bool is_named = false;
  bool is_signed = false;

  /// Each of these three returns null if no enumerator matches.
  [[nodiscard]] const enum_entry* find_value(std::int64_t value) const noexcept;
  [[nodiscard]] const enum_entry* find_name(std::string_view name) const noexcept;
  /// `text` is a name or a decimal integer.
  [[nodiscard]] const enum_entry* find_text(std::string_view text) const noexcept;

  /// Returns the JSON text of `entry`.
  [[nodiscard]] std::string format_entry(const enum_entry& entry) const;
  /// Completes the sentence "… must be".
  [[nodiscard]] std::string describe_entries() const;
};

template <class T, int Value>
consteval std::string_view find_enumerator_name() {
  using limits = std::numeric_limits<std::underlying_type_t<T>>;
  if constexpr (std::cmp_less(Value, +limits::min()) || std::cmp_greater(Value, +limits::max())) {
    return {};
  } else {
    return get_constant_name<static_cast<T>(Value)>();
  }
}

/// Calls `visit(value, name, is_camel_case)` for each enumerator that is detected or listed in the schema.
template <class T, int... Offset>
consteval void visit_enumerators(std::integer_sequence<int, Offset...> /*offsets*/, auto visit) {
  constexpr int min_value = -128;
  std::array<std::string_view, sizeof...(Offset)> names{find_enumerator_name<T, min_value + Offset>()...};
  std::array<bool, sizeof...(Offset)> is_renamed{};
  const auto is_detected = [](std::int64_t value) {
    return value >= min_value && value < min_value + int{sizeof...(Offset)};
  };
  for (const schema_rule& rule : schema_of<T>.rules) {
    if (rule.kind != rule_kind::enumerator || !is_detected(rule.value)) continue;
    names[static_cast<std::size_t>(rule.value - min_value)] = rule.name;
    is_renamed[static_cast<std::size_t>(rule.value - min_value)] = true;
  }
  for (std::size_t index = 0; index < names.size(); ++index) {
    if (names[index].empty()) continue;
    visit(min_value + static_cast<int>(index), names[index], has_rule<T, rule_kind::camel_case> && !is_renamed[index]);
  }
  for (const schema_rule& rule : schema_of<T>.rules) {
    if (rule.kind == rule_kind::enumerator && !is_detected(rule.value)) visit(rule.value, rule.name, false);
  }
}

template <class T>
struct enum_info {
  static_assert(fixed_enum<T>, "an enum with a schema must be an enum class, or have an underlying type");
  static_assert(has_rule<T, rule_kind::by_name> != has_rule<T, rule_kind::by_value>,
                "the schema of an enum needs either lastcall::by_name or lastcall::by_value");

  using offsets = std::make_integer_sequence<int, 384>;

  static constexpr std::size_t count = []() consteval {
    std::size_t total = 0;
    visit_enumerators<T>(offsets{}, [&total](std::int64_t, std::string_view, bool) { ++total; });
    return total;
  }();
  static_assert(count > 0, "the enum has no enumerator from -128 to 255; list them with lastcall::enumerator");

  static constexpr std::array<enum_entry, count> entries = []() consteval {
    std::array<enum_entry, count> result{};
    std::size_t index = 0;
    visit_enumerators<T>(offsets{}, [&](std::int64_t value, std::string_view name, bool is_camel_case) {
      result[index].value = value;
      result[index++].name.append_name(name, is_camel_case);
    });
    return result;
  }();

  static constexpr enum_table table{.type_name = get_type_name<T>(),
                                    .entries = entries,
                                    .is_named = has_rule<T, rule_kind::by_name>,
                                    .is_signed = std::is_signed_v<std::underlying_type_t<T>>};
};

}  // namespace detail

/// Accepts what JSON accepts for an enum with a schema: the integer of an enumerator or, under `by_name`, its name.
template <detail::checked_enum Enum>
struct from_text<Enum> {
  static std::optional<Enum> parse(std::string_view text) noexcept {
    const detail::enum_entry* const entry = detail::enum_info<Enum>::table.find_text(text);
    return entry != nullptr ? std::optional{static_cast<Enum>(entry->value)} : std::nullopt;
  }

  static std::string expected() { return detail::enum_info<Enum>::table.describe_entries(); }
};

}  // namespace lastcall
