#pragma once

#include <array>
#include <cstddef>

namespace lastcall::detail {

/// Refers to a constant array with static storage. It replaces `std::span` in the descriptions of types, because each
/// specialisation of that template adds about 1% to the compile time of every program that includes them.
template <class T>
class table_view {
 public:
  constexpr table_view() noexcept = default;
  template <std::size_t Size>
  constexpr explicit(false) table_view(const std::array<T, Size>& table) noexcept : data_{table.data()}, size_{Size} {}

  [[nodiscard]] constexpr const T* begin() const noexcept { return data_; }
  [[nodiscard]] constexpr const T* end() const noexcept { return data_ + size_; }
  [[nodiscard]] constexpr std::size_t size() const noexcept { return size_; }
  [[nodiscard]] constexpr bool empty() const noexcept { return size_ == 0; }
  [[nodiscard]] constexpr const T& front() const noexcept { return *data_; }
  [[nodiscard]] constexpr const T& operator[](std::size_t index) const noexcept { return data_[index]; }

 private:
  const T* data_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace lastcall::detail
