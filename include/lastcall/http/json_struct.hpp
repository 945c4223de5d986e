#pragma once

// The JSON binding for structs.

#include <array>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/http/json_binding.hpp>
#include <lastcall/http/json_reflection.hpp>

namespace lastcall::detail {

template <class Member>
json_target bind_json_member(void* object, [[maybe_unused]] bool is_duplicate) {
  using owner = Member::owner;
  auto& member = Member::get(*static_cast<owner*>(object));
  // Reading replaces any other type entirely, but leaves an aggregate's missing members as they are.
  if constexpr (plain_struct<typename Member::type>) {
    if (is_duplicate) {
      const std::unique_ptr<owner> defaults{new owner{}};  // NOLINT(modernize-make-unique): that would not use braces.
      member = std::move(Member::get(*defaults));
    }
  }
  return detail::bind_json(member);
}

template <class T>
struct json_tag {
  static bool read_string(void* /*object*/, std::string_view value) { return value == tag_info<T>::rule.name; }
  static std::string describe_type() { return '"' + std::string{tag_info<T>::rule.name} + '"'; }
  static constexpr json_binding binding{.describe_type = describe_type, .read_string = read_string};

  static json_target get_target(void* object, bool /*is_duplicate*/) { return {.object = object, .binding = &binding}; }
};

template <class Member>
inline constexpr json_field json_member_field{.name = Member::key,
                                              .required = Member::is_required,
                                              .get_target = bind_json_member<Member>,
                                              .constraints = Member::constraints,
                                              .element_constraints = Member::element_constraints};

template <class T, std::size_t... Index>
consteval auto make_json_fields() {
  if constexpr (tag_info<T>::exists) {
    return std::array{json_field{.name = tag_info<T>::rule.key, .get_target = json_tag<T>::get_target},
                      json_member_field<member_info<T, Index>>...};
  } else {
    return std::array<json_field, sizeof...(Index)>{json_member_field<member_info<T, Index>>...};
  }
}

/// Returns the table for `json_container::field_slots`, which is at most half full.
template <std::size_t FieldCount>
consteval auto make_json_field_slots(const std::array<json_field, FieldCount>& fields) {
  std::array<std::uint8_t, std::bit_ceil(FieldCount * 2)> slots{};
  std::uint8_t field_number = 0;
  for (const json_field& entry : fields) {
    std::size_t slot = hash_json_key(entry.name);
    while (slots[slot % slots.size()] != 0) ++slot;
    slots[slot % slots.size()] = ++field_number;
  }
  return slots;
}

template <class T, class Indexes = member_indexes<T>>
struct json_struct;

template <class T, std::size_t... Index>
struct json_struct<T, std::index_sequence<Index...>> {
  static_assert(check_schema<T, Index...>());

  static constexpr auto fields = make_json_fields<T, Index...>();
  static_assert(fields.size() <= max_json_field_count, "from_json reads a struct of at most 255 members");
  static constexpr auto field_slots = make_json_field_slots(fields);

  static constexpr json_container reader{.fields = fields,
                                         .field_slots = field_slots,
                                         .tag_value = tag_info<T>::rule.name,
                                         .required_field_count = (std::size_t{member_info<T, Index>::is_required} +
                                                                  ... + std::size_t{tag_info<T>::exists})};
};

}  // namespace lastcall::detail
