#pragma once

#include <concepts>
#include <optional>
#include <type_traits>
#include <utility>

namespace lastcall {

/// A member whose key may be absent, and is then not written. Unlike a `std::optional`, it is not null:
/// `omittable<int>` rejects `null`, and `omittable<std::optional<int>>` tells an absent key from a null value.
template <class T>
class omittable {
 public:
  using value_type = T;

  /// Creates an absent member.
  omittable() = default;
  /// Creates a present member. `std::nullopt` is a present null.
  template <class Value = T>
    requires(!std::same_as<std::remove_cvref_t<Value>, omittable>) && std::convertible_to<Value, T>
  constexpr omittable(Value&& value) : value_{std::in_place, std::forward<Value>(value)} {}

  /// Returns true if the key is present.
  [[nodiscard]] constexpr bool has_value() const noexcept { return value_.has_value(); }
  constexpr explicit operator bool() const noexcept { return has_value(); }

  /// These four require `has_value()`.
  [[nodiscard]] constexpr T& operator*() noexcept { return *value_; }
  [[nodiscard]] constexpr const T& operator*() const noexcept { return *value_; }
  constexpr T* operator->() noexcept { return value_.operator->(); }
  constexpr const T* operator->() const noexcept { return value_.operator->(); }

  /// Returns the value if the key is present, and otherwise `fallback`.
  [[nodiscard]] constexpr T value_or(T fallback) const { return has_value() ? *value_ : std::move(fallback); }

  /// Makes the key present with `value`, and returns the stored value.
  constexpr T& emplace(T value) { return value_.emplace(std::move(value)); }
  /// Makes the key absent.
  constexpr void reset() noexcept { value_.reset(); }

  friend constexpr bool operator==(const omittable& left, const omittable& right) = default;

 private:
  std::optional<T> value_;
};

}  // namespace lastcall
