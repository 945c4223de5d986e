#pragma once

// The declarations with which a type controls its JSON, its forms, its validation and its OpenAPI schema.

#include <array>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <stdexcept>
#include <string_view>
#include <type_traits>

namespace lastcall {
namespace detail {

/// Inclusive bounds. A `long double` holds every 64-bit integer and every `double` exactly.
struct value_constraints {
  static constexpr long double unbounded = std::numeric_limits<long double>::max();
  static constexpr std::size_t unbounded_length = std::numeric_limits<std::size_t>::max();

  long double min = -unbounded;
  long double max = unbounded;
  std::size_t min_length = 0;
  std::size_t max_length = unbounded_length;

  [[nodiscard]] constexpr bool has_range() const { return min > -unbounded || max < unbounded; }
  [[nodiscard]] constexpr bool has_length() const { return min_length > 0 || max_length < unbounded_length; }
  [[nodiscard]] constexpr bool allows_number(long double number) const { return number >= min && number <= max; }
  [[nodiscard]] constexpr bool allows_length(std::size_t size) const {
    return size >= min_length && size <= max_length;
  }
};

enum class rule_kind : std::uint8_t {
  camel_case,
  omit_nulls,
  keep_defaults,
  by_name,
  by_value,
  schema_name,
  tag,
  enumerator,
  member
};

enum class presence_rule : std::uint8_t { inherited, required, defaulted };

/// One argument of `schema`. `kind` determines which of the other members are used.
struct schema_rule {
  rule_kind kind = rule_kind::member;
  std::string_view name{};  ///< The C++ name of a member, the name of a schema or an enumerator, or a tag's value.
  std::string_view key{};
  std::string_view description{};
  std::int64_t value = 0;
  presence_rule presence = presence_rule::inherited;
  bool omits_null = false;
  value_constraints constraints{};
  value_constraints element_constraints{};
};

/// Returns the last identifier of `Constant`, which is a pointer to a member or an enumerator, as the compiler prints
/// it in this function's signature. Returns an empty view for a value of an enum that has no enumerator: `(colour)5`.
template <auto Constant>
consteval auto get_constant_name() {
  const char* const signature = __PRETTY_FUNCTION__;
  std::size_t end = sizeof(__PRETTY_FUNCTION__) - 1;
  while (signature[end - 1] == ']' || signature[end - 1] == ')') --end;
  for (std::size_t start = end;; --start) {
    const char previous = signature[start - 1];
    if (previous == ')') return std::string_view{};
    if (previous == ':' || previous == '.' || previous == ' ') return std::string_view{signature + start, end - start};
  }
}

}  // namespace detail

/// The rules for one member. Start with `field<&type::member>`; each function returns a modified copy. A constraint is
/// checked when a value is read, and not when it is null, absent or written.
class field_rule {
  // Clang evaluates a member template in a constant expression only if it is defined before its callers.
  using bounds = detail::value_constraints;

  template <class Value>
  constexpr field_rule assign(Value detail::schema_rule::* option, Value value) const {
    field_rule result = *this;
    result.rule_.*option = value;
    return result;
  }

  template <class Value>
  constexpr field_rule constrain(Value bounds::* bound, Value value) const {
    bounds updated = rule_.*constrained_;
    updated.*bound = value;
    if (updated.min > updated.max || updated.min_length > updated.max_length) {
      throw std::invalid_argument{"the minimum of a constraint exceeds its maximum"};
    }
    return assign(constrained_, updated);
  }

 public:
  explicit constexpr field_rule(std::string_view member_name) : rule_{.name = member_name} {}
  constexpr operator detail::schema_rule() const { return rule_; }

  /// Uses `text` as the member's key. It cannot contain a quote, a backslash or a control character.
  [[nodiscard]] constexpr field_rule key(std::string_view text) const {
    if (text.empty()) throw std::invalid_argument{"a key cannot be empty"};
    return assign(&detail::schema_rule::key, text);
  }
  /// Documents the member in OpenAPI.
  [[nodiscard]] constexpr field_rule description(std::string_view text) const {
    return assign(&detail::schema_rule::description, text);
  }
  /// Lets the key be missing, in which case the member keeps its default.
  [[nodiscard]] constexpr field_rule defaulted() const {
    return assign(&detail::schema_rule::presence, detail::presence_rule::defaulted);
  }
  /// Requires the key, even for a `std::optional` or under `keep_defaults`.
  [[nodiscard]] constexpr field_rule required() const {
    return assign(&detail::schema_rule::presence, detail::presence_rule::required);
  }
  /// Writes no key for an empty `std::optional`.
  [[nodiscard]] constexpr field_rule omit_null() const { return assign(&detail::schema_rule::omits_null, true); }

  /// These three bound a number, inclusively.
  [[nodiscard]] constexpr field_rule range(long double low, long double high) const { return min(low).max(high); }
  [[nodiscard]] constexpr field_rule min(long double low) const { return constrain(&bounds::min, low); }
  [[nodiscard]] constexpr field_rule max(long double high) const { return constrain(&bounds::max, high); }

  /// These three bound the Unicode code points of a string or the elements of a container, inclusively.
  [[nodiscard]] constexpr field_rule length(std::size_t low, std::size_t high) const {
    return min_length(low).max_length(high);
  }
  [[nodiscard]] constexpr field_rule min_length(std::size_t low) const { return constrain(&bounds::min_length, low); }
  [[nodiscard]] constexpr field_rule max_length(std::size_t high) const { return constrain(&bounds::max_length, high); }

  /// Applies the constraints that follow to each element of a container.
  [[nodiscard]] constexpr field_rule each() const {
    field_rule result = *this;
    result.constrained_ = &detail::schema_rule::element_constraints;
    return result;
  }

 private:
  detail::schema_rule rule_;
  bounds detail::schema_rule::* constrained_ = &detail::schema_rule::constraints;
};

/// Starts the rules for a member, as in `field<&note::title>.length(1, 200)`.
template <auto Member>
  requires std::is_member_object_pointer_v<decltype(Member)>
inline constexpr field_rule field{detail::get_constant_name<Member>()};

/// Converts the names of a struct's members, or of enumerators, from `snake_case` to `camelCase`.
inline constexpr detail::schema_rule camel_case{.kind = detail::rule_kind::camel_case};
/// Applies `omit_null()` to every member.
inline constexpr detail::schema_rule omit_nulls{.kind = detail::rule_kind::omit_nulls};
/// Applies `defaulted()` to every member.
inline constexpr detail::schema_rule keep_defaults{.kind = detail::rule_kind::keep_defaults};
/// Writes an enum as the name of its enumerator. Reading accepts only an enumerator's name or integer.
inline constexpr detail::schema_rule by_name{.kind = detail::rule_kind::by_name};
/// Writes an enum as an integer. Reading accepts only an enumerator's integer.
inline constexpr detail::schema_rule by_value{.kind = detail::rule_kind::by_value};

/// Names the type's OpenAPI component, which by default has the name of the C++ type.
constexpr detail::schema_rule schema_name(std::string_view name) {
  return {.kind = detail::rule_kind::schema_name, .name = name};
}

/// Gives a struct the constant JSON member `"key": "value"`, which identifies it in a `std::variant`.
constexpr detail::schema_rule tag(std::string_view key, std::string_view value) {
  return {.kind = detail::rule_kind::tag, .name = value, .key = key};
}

/// Renames an enumerator, or lists one whose value is outside the range -128 to 255, in which they are detected.
template <class Enum>
  requires std::is_enum_v<Enum>
constexpr detail::schema_rule enumerator(Enum value, std::string_view name) {
  return {.kind = detail::rule_kind::enumerator, .name = name, .value = static_cast<std::int64_t>(value)};
}

/// The rules for one struct or enum. They do not apply to the types of its members.
template <std::size_t RuleCount>
struct schema {
  template <std::convertible_to<detail::schema_rule>... Rule>
  constexpr schema(const Rule&... arguments) : rules{detail::schema_rule(arguments)...} {}

  std::array<detail::schema_rule, RuleCount> rules;
};

template <class... Rule>
schema(const Rule&...) -> schema<sizeof...(Rule)>;

namespace detail {

template <class T>
inline constexpr bool is_schema = false;
template <std::size_t RuleCount>
inline constexpr bool is_schema<schema<RuleCount>> = true;

template <class T>
consteval auto find_schema() {
  if constexpr (requires { requires is_schema<std::remove_const_t<decltype(T::schema)>>; }) {
    return T::schema;
  } else if constexpr (requires { requires is_schema<decltype(T::schema())>; }) {
    return T::schema();
  } else {
    return schema<0>{};
  }
}

}  // namespace detail

/// The schema of `T`. It is the struct's static member `schema`, which is a constant or a constexpr function. For an
/// enum, or a struct that you cannot change, specialise it before the type's first use.
template <class T>
inline constexpr auto schema_of = detail::find_schema<T>();

/// Converts a `T` to and from another type that JSON supports, its representation. Specialise it with static functions:
///
///   serialize(const T&)     returns the representation, and is needed for writing
///   parse(representation)   returns a `std::optional<T>`, which is empty for an invalid value, and is needed for
///   reading expected()              completes the sentence "… must be", and is needed for reading
///
/// `parse` may take a `std::string_view`, which is valid during the call. An optional `static constexpr
/// std::string_view format` is the OpenAPI format. Reading needs a default-constructible `T`.
template <class T>
struct json_codec;

}  // namespace lastcall
