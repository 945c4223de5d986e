#pragma once

// JSON bindings for the types that delegate to another type: optionals, variants and codecs.

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/json_binding.hpp>
#include <lastcall/http/json_kind.hpp>

namespace lastcall {
namespace detail {

/// `T` is a std::optional or an `omittable`. The latter passes `null` to its value.
template <class T>
struct json_wrapper {
  static bool read_null(void* object) {
    static_cast<T*>(object)->reset();
    return true;
  }

  static void* unwrap(void* object) {
    return static_cast<void*>(std::addressof(static_cast<T*>(object)->emplace(typename T::value_type{})));
  }

  static constexpr json_binding binding{.read_null = optional_value<T> ? read_null : nullptr,
                                        .inner = select_json_binding<typename T::value_type>(),
                                        .unwrap = unwrap};
};

template <class T, class Indexes = std::make_index_sequence<std::variant_size_v<T>>>
struct json_variant;

template <class T, std::size_t... Index>
struct json_variant<T, std::index_sequence<Index...>> {
  template <std::size_t Selected>
  using alternative = std::variant_alternative_t<Selected, T>;

  static_assert((int{json_kind_of<json_value_type<alternative<Index>>> == json_kind::array} + ...) <= 1,
                "from_json cannot choose between two arrays in a variant; put each in a struct with a tag");

  template <std::size_t Selected>
  static void* emplace(void* object) {
    auto& created = static_cast<T*>(object)->template emplace<Selected>(alternative<Selected>{});
    return static_cast<void*>(std::addressof(created));
  }

  static constexpr std::array<json_alternative, sizeof...(Index)> alternatives{
      json_alternative{.binding = select_json_binding<alternative<Index>>(), .emplace = emplace<Index>}...};
  static constexpr json_binding binding{.alternatives = alternatives};
};

/// `T` has a `json_codec`.
template <class T, class Input = codec_input<T>>
struct json_converted {
  static void* create() { return static_cast<void*>(new Input{}); }
  static void destroy(void* representation) { delete static_cast<Input*>(representation); }

  static bool convert(void* representation, void* object) {
    std::optional<T> value = json_codec<T>::parse(std::move(*static_cast<Input*>(representation)));
    if (value) *static_cast<T*>(object) = std::move(*value);
    return value.has_value();
  }

  static bool read_string(void* object, std::string_view text) { return convert(&text, object); }
  static std::string describe_type() { return json_codec<T>::expected(); }

  static constexpr json_converter converter{.create = create, .destroy = destroy, .convert = convert};
  static constexpr json_binding binding = []() consteval -> json_binding {
    if constexpr (std::same_as<Input, std::string_view>) {
      return {.describe_type = describe_type, .read_string = read_string};
    } else {
      return {.describe_type = describe_type, .inner = select_json_binding<Input>(), .converter = &converter};
    }
  }();
};

template <class T>
concept text_codec =
    readable_codec<T> && (std::same_as<codec_input<T>, std::string_view> || text_readable<codec_input<T>>);

}  // namespace detail

/// Reads a type whose `json_codec` parses a string, a number or another type that `from_text` supports.
template <detail::text_codec T>
struct from_text<T> {
  static std::optional<T> parse(std::string_view text) {
    if constexpr (std::same_as<detail::codec_input<T>, std::string_view>) {
      return json_codec<T>::parse(text);
    } else {
      auto representation = from_text<detail::codec_input<T>>::parse(text);
      return representation ? json_codec<T>::parse(std::move(*representation)) : std::nullopt;
    }
  }

  static std::string expected() { return json_codec<T>::expected(); }
};

}  // namespace lastcall
