#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <utility>

#include "os/text_copy.hpp"

namespace lastcall::os {

/// Appends many short texts to a string, several times faster than `std::string::append` does. The string has spare
/// bytes at its end until the builder is destroyed, which also removes all that was not committed.
class line_builder {
 public:
  explicit line_builder(std::string& output) noexcept
      : output_{output}, committed_size_{output.size()}, cursor_{output.data() + output.size()}, end_{cursor_} {}
  line_builder(const line_builder&) = delete;
  line_builder& operator=(const line_builder&) = delete;
  ~line_builder() { output_.resize(committed_size_); }

  /// Appends each of `texts`.
  [[gnu::always_inline]] void append(const auto&... texts) {
    char* next = reserve((std::string_view{texts}.size() + ...));
    ((next = copy_text(next, std::string_view{texts})), ...);
    cursor_ = next;
  }

  /// Appends `text` if `try_copy(destination, text)` returns true, and returns that result.
  [[gnu::always_inline]] bool try_append(std::string_view text, auto try_copy) {
    if (!try_copy(reserve(text.size()), text)) return false;
    cursor_ += text.size();
    return true;
  }

  /// Removes the last character if it is `character`. Something must have been appended.
  void remove_suffix(char character) noexcept {
    if (cursor_[-1] == character) --cursor_;
  }

  /// Makes the string retain all that has been appended.
  void commit() noexcept { committed_size_ = get_size(); }

 private:
  [[gnu::always_inline]] static char* copy_text(char* destination, std::string_view text) noexcept {
    copy_text_if(destination, text, [](text_block) { return true; });
    return destination + text.size();
  }

  [[nodiscard]] std::size_t get_size() const noexcept { return static_cast<std::size_t>(cursor_ - output_.data()); }

  char* reserve(std::size_t size) {
    if (std::cmp_less(end_ - cursor_, size)) grow(size);
    return cursor_;
  }

  [[gnu::noinline]] void grow(std::size_t size) {
    constexpr std::size_t min_spare_size = 256;
    const std::size_t used_size = get_size();
    const std::size_t new_size = used_size + std::max(size, min_spare_size);
    output_.resize_and_overwrite(new_size, [new_size](char*, std::size_t) { return new_size; });
    cursor_ = output_.data() + used_size;
    end_ = output_.data() + new_size;
  }

  std::string& output_;
  std::size_t committed_size_;
  char* cursor_;
  char* end_;
};

}  // namespace lastcall::os
