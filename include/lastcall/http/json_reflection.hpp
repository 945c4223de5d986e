#pragma once

// Finds the members of a struct, and applies its schema to them.

#include <array>
#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lastcall/http/json_kind.hpp>
#include <lastcall/http/schema.hpp>
#include <lastcall/http/table_view.hpp>

// Structured binding packs, pack indexing and computed static_assert messages are C++26. GCC 16 and Clang 22 also
// accept them in C++23, and this file is their only user.
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wc++26-extensions"

namespace lastcall::detail {

template <class T>
auto count_members(T& object) {
  [[maybe_unused]] auto& [... members] = object;
  return std::make_index_sequence<sizeof...(members)>{};
}

/// The `std::index_sequence` of the members of `T`.
template <class T>
using member_indexes = decltype(detail::count_members(std::declval<T&>()));

template <std::size_t Index, class T>
constexpr auto& get_member(T& object) {
  auto& [... members] = object;
  return members...[Index];
}

/// Gives the members of T constant addresses without constructing a T. An extern T would do that too, but a local or
/// anonymous-namespace type cannot have one.
template <class T>
union unconstructed {
  char placeholder{};
  T value;

  constexpr unconstructed() {}
  constexpr ~unconstructed() {}
};

template <class T>
inline constexpr unconstructed<T> unconstructed_instance;

template <class T>
consteval auto get_type_name() {
  const std::string_view signature = __PRETTY_FUNCTION__;
  const std::size_t start = signature.find("T = ") + 4;
  return signature.substr(start, signature.size() - 1 - start);
}

/// Fails to compile with the message that `DescribeProblem()` returns, unless that is empty. Code that depends on the
/// check tests `has_passed`, which prevents further errors.
template <auto DescribeProblem>
struct compile_check {
  static constexpr bool has_passed = DescribeProblem().empty();
  static_assert(has_passed, DescribeProblem());
};

#pragma GCC diagnostic pop

template <class Member, const std::string_view& Problem>
constexpr std::string describe_member_problem() {
  std::string text{"the member '"};
  return text.append(Member::name)
      .append("' of '")
      .append(get_type_name<typename Member::owner>())
      .append("' ")
      .append(Problem);
}

/// Fails to compile, with a message that names `Member`.
template <class Member, const std::string_view& Problem>
using reject_member = compile_check<describe_member_problem<Member, Problem>>;

/// Returns the first rule of `kind`, which for a member must also have `member_name`, or an empty rule of another kind.
constexpr schema_rule find_rule(table_view<schema_rule> rules, rule_kind kind, std::string_view member_name = {}) {
  for (const schema_rule& rule : rules) {
    if (rule.kind == kind && (kind != rule_kind::member || rule.name == member_name)) return rule;
  }
  return {};
}

// NOLINTBEGIN(modernize-avoid-c-style-cast): Clang represents a substituted `Kind` as a cast.
template <class T, rule_kind Kind>
inline constexpr bool has_rule = find_rule(schema_of<T>.rules, Kind).kind == Kind;
// NOLINTEND(modernize-avoid-c-style-cast)

/// Text that is composed at compile time.
template <std::size_t Capacity>
struct constant_text {
  std::array<char, Capacity> characters{};
  std::size_t size = 0;

  constexpr operator std::string_view() const { return {characters.data(), size}; }

  constexpr void append(std::string_view text) {
    if (text.size() > Capacity - size) throw std::length_error{"the name of an enumerator exceeds 64 bytes"};
    for (const char character : text) characters[size++] = character;
  }

  /// Appends `name`, which must need no escape in a JSON string.
  constexpr void append_name(std::string_view name, bool is_camel_case) {
    bool is_in_leading_underscores = true;
    bool follows_underscore = false;
    for (char character : name) {
      if (character == '"' || character == '\\' || static_cast<unsigned char>(character) < ' ') {
        throw std::invalid_argument{"a name in a schema cannot contain a quote, a backslash or a control character"};
      }
      if (follows_underscore && character >= 'a' && character <= 'z') character = static_cast<char>(character ^ 0x20);
      is_in_leading_underscores = is_in_leading_underscores && character == '_';
      follows_underscore = is_camel_case && !is_in_leading_underscores && character == '_';
      if (!follows_underscore) append({&character, 1});
    }
  }
};

/// Returns `"key":`, followed by `"value",` if there is a `value`.
template <std::size_t NameSize>
consteval auto format_member_prefix(std::string_view key, bool is_camel_case, std::string_view value = {}) {
  constant_text<NameSize + 6> text;
  text.append("\"");
  text.append_name(key, is_camel_case);
  text.append("\":");
  if (value.empty()) return text;
  text.append("\"");
  text.append_name(value, false);
  text.append("\",");
  return text;
}

/// The member at `Index` of the struct `T`, with the schema of `T` applied.
template <class T, std::size_t Index>
struct member_info {
  using owner = T;
  using type = std::remove_cvref_t<decltype(detail::get_member<Index>(std::declval<T&>()))>;

  static constexpr std::string_view name =
      get_constant_name<std::addressof(detail::get_member<Index>(unconstructed_instance<T>.value))>();
  static constexpr schema_rule rule = find_rule(schema_of<T>.rules, rule_kind::member, name);

  static constexpr auto prefix = format_member_prefix<name.size() + rule.key.size()>(
      rule.key.empty() ? name : rule.key, rule.key.empty() && has_rule<T, rule_kind::camel_case>);
  static constexpr std::string_view key{prefix.characters.data() + 1, prefix.size - 3};

  static constexpr bool is_required = rule.presence == presence_rule::inherited
                                          ? !wrapped_value<type> && !has_rule<T, rule_kind::keep_defaults>
                                          : rule.presence == presence_rule::required;
  /// If true, an empty value is written without its key.
  static constexpr bool is_omitted_if_empty =
      omittable_value<type> || (optional_value<type> && (rule.omits_null || has_rule<T, rule_kind::omit_nulls>));

  static constexpr value_constraints own_bounds = rule.constraints;
  static constexpr value_constraints element_bounds = rule.element_constraints;
  /// Each of these two is null if it would constrain nothing.
  static constexpr const value_constraints* constraints =
      own_bounds.has_range() || own_bounds.has_length() ? &own_bounds : nullptr;
  static constexpr const value_constraints* element_constraints =
      element_bounds.has_range() || element_bounds.has_length() ? &element_bounds : nullptr;

  static constexpr auto& get(auto& object) { return detail::get_member<Index>(object); }
};

/// The constant member that `lastcall::tag` gives the struct `T`.
template <class T>
struct tag_info {
  static constexpr bool exists = has_rule<T, rule_kind::tag>;
  static constexpr schema_rule rule = find_rule(schema_of<T>.rules, rule_kind::tag);
  static constexpr auto member = format_member_prefix<rule.key.size() + rule.name.size()>(rule.key, false, rule.name);
  static_assert(!exists || (!rule.key.empty() && !rule.name.empty()), "a tag needs a key and a value");
};

template <class T>
consteval bool can_constrain(const value_constraints& bounds) {
  constexpr json_kind kind = json_kind_of<json_value_type<T>>;
  return (!bounds.has_range() || kind == json_kind::integer || kind == json_kind::number) &&
         (!bounds.has_length() || kind == json_kind::string || kind == json_kind::array || kind == json_kind::map);
}

template <class Member>
consteval bool has_applicable_constraints() {
  using value = json_value_type<typename Member::type>;
  if constexpr (json_kind_of<value> == json_kind::array || json_kind_of<value> == json_kind::map) {
    return can_constrain<value>(Member::own_bounds) && can_constrain<json_inner_type<value>>(Member::element_bounds);
  } else {
    return can_constrain<value>(Member::own_bounds) && !Member::element_bounds.has_range() &&
           !Member::element_bounds.has_length();
  }
}

inline constexpr std::string_view constraint_problem =
    "has a constraint that does not fit its type: a range needs a number, a length needs a string or a container, and "
    "each() needs a container";

/// Returns the number of rules for `Member`, which is 0 or 1.
template <class Member>
consteval int check_member_rule() {
  if constexpr (!has_applicable_constraints<Member>()) static_cast<void>(reject_member<Member, constraint_problem>{});
  return Member::rule.name.empty() ? 0 : 1;
}

template <class T, std::size_t... Index>
consteval bool has_distinct_keys() {
  const std::array<std::string_view, sizeof...(Index) + 1> keys{member_info<T, Index>::key..., tag_info<T>::rule.key};
  for (std::size_t index = 0; index < keys.size(); ++index) {
    for (std::size_t earlier = 0; earlier < index; ++earlier) {
      if (keys[earlier] == keys[index]) return false;
    }
  }
  return true;
}

/// Fails to compile if the schema of `T` does not fit its members.
template <class T, std::size_t... Index>
consteval bool check_schema() {
  if constexpr (!schema_of<T>.rules.empty()) {
    static_assert(has_distinct_keys<T, Index...>(), "two members of a struct, or a member and its tag, have one key");
    static_assert((check_member_rule<member_info<T, Index>>() + ... + 0) ==
                      std::ranges::count(schema_of<T>.rules, rule_kind::member, &schema_rule::kind),
                  "each lastcall::field of a schema must name a different member of that struct");
  }
  return true;
}

}  // namespace lastcall::detail
