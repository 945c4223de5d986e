#pragma once

// The parameter types and the result types of typed handlers.

#include <array>
#include <concepts>
#include <cstddef>
#include <memory>
#include <optional>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lastcall/http/operation.hpp>
#include <lastcall/http/response.hpp>

namespace lastcall {
namespace detail {

/// A string literal as a template argument.
template <std::size_t Size>
struct parameter_name {
  // NOLINTNEXTLINE(modernize-avoid-c-arrays): the size of a string literal is deduced from an array.
  consteval parameter_name(const char (&literal)[Size]) : characters{std::to_array(literal)} {}

  [[nodiscard]] constexpr std::string_view get_text() const { return {characters.data(), Size - 1}; }

  std::array<char, Size> characters;
};

/// Reads a single parameter directly, or into a `std::optional` if `T` has no default constructor.
template <class T, parameter_name Name>
struct single_parameter {
  static_assert(!std::is_void_v<typename text_reader<T>::value>,
                "this type cannot be read from a path or a query; specialise lastcall::from_text for it");

  using type = std::conditional_t<std::default_initializable<T>, T, std::optional<T>>;
  using owner = type;
  static type& get(type& object) { return object; }
};

template <class T, parameter_name Name>
inline constexpr std::array<text_field, 1> single_parameter_field{
    text_binding<single_parameter<T, Name>>::make_field({.key = Name.get_text(), .is_required = !wrapped_value<T>})};

template <class T>
json_target bind_json_body(void* object) {
  return detail::bind_json(*static_cast<T*>(object));
}

template <parameter_source Source, class T, parameter_name Name>
consteval parameter_description describe_parameter() {
  constexpr bool is_named = !Name.get_text().empty();
  if constexpr (Source == parameter_source::body) {
    if constexpr (!json_type_check<T, json_direction::input>::has_passed) {
      return {.source = Source};
    } else {
      return {.source = Source, .bind_body = bind_json_body<T>, .get_body_type = get_type_description<T>};
    }
  } else if constexpr (is_named || (Source == parameter_source::path && text_readable<T>)) {
    return {.source = Source, .fields = single_parameter_field<T, Name>};
  } else if constexpr (plain_struct<T>) {
    return {.source = Source, .fields = text_struct<T>::fields};
  } else {
    static_assert(false, "a parameter needs a plain struct, or a name as in lc::query<int, \"limit\">");
  }
}

/// Holds the parsed value of a parameter, which is accessed as through a pointer.
template <parameter_source Source, class T, parameter_name Name>
class typed_parameter {
 public:
  /// Lets a test call a handler directly.
  typed_parameter(T value) : value_{std::in_place, std::move(value)} {}

  [[nodiscard]] T& operator*() noexcept { return *value_; }
  [[nodiscard]] const T& operator*() const noexcept { return *value_; }
  T* operator->() noexcept { return value_.operator->(); }
  const T* operator->() const noexcept { return value_.operator->(); }

 private:
  template <class Parameter>
  friend struct handler_argument;

  typed_parameter() {
    if constexpr (std::default_initializable<T>) value_.emplace(T{});
  }

  void* get_destination() noexcept {
    return value_ ? static_cast<void*>(std::addressof(*value_)) : static_cast<void*>(&value_);
  }

  std::optional<T> value_;
};

}  // namespace detail

/// A parameter of a typed handler: the segment `{Name}` of the path. Without a name, `T` is a plain struct with a
/// member for each segment that it needs, or the type of the pattern's only parameter.
template <class T, detail::parameter_name Name = "">
using path = detail::typed_parameter<detail::parameter_source::path, T, Name>;

/// A parameter of a typed handler: the query parameter `Name`, which is required unless `T` is a `std::optional`, a
/// container or a `bool`. Without a name, `T` is a plain struct with a member for each query parameter.
template <class T, detail::parameter_name Name = "">
using query = detail::typed_parameter<detail::parameter_source::query, T, Name>;

/// A parameter of a typed handler: the body, as `from_json` reads it. A `Content-Type` that is not JSON gets 415. If
/// `T` is a `std::optional`, the body may be empty.
template <class T>
using body = detail::typed_parameter<detail::parameter_source::body, T, "">;

/// A parameter of a typed handler: the body, as `request::form` reads it.
template <class T>
using form = detail::typed_parameter<detail::parameter_source::form, T, "">;

/// A JSON response whose type tells OpenAPI its body and its status. Unlike a plain `T`, it can have headers.
template <class T, int Status = 200>
class typed_response : public response {
 public:
  static_assert(Status >= 200 && Status <= 599 && Status != 204 && Status != 205 && Status != 304,
                "the status of a typed_response must be from 200 to 599, and must allow a body");

  typed_response(const T& value) : response{lastcall::json(value, Status)} {}
  /// Lets the handler return another response instead, such as `error(404, ...)`.
  typed_response(response other) : response{std::move(other)} {}
};

/// A JSON response with status 201.
template <class T>
using created = typed_response<T, 201>;

}  // namespace lastcall
