#pragma once

#include <cstddef>
#include <memory>
#include <utility>
#include <vector>

namespace lastcall {

/// Retains released objects for reuse, so that a request allocates nothing and an idle connection holds nothing.
template <class T>
class object_pool {
 public:
  /// The number of released objects that `trim` retains.
  static constexpr std::size_t base_capacity = 256;

  explicit object_pool(std::size_t capacity = base_capacity) { free_objects_.reserve(capacity); }

  /// Returns a released object in the state in which it was released, or else constructs one from `arguments`.
  template <class... Arguments>
  std::unique_ptr<T> acquire(Arguments&&... arguments) {
    if (free_objects_.empty()) return std::make_unique<T>(std::forward<Arguments>(arguments)...);
    auto object = std::move(free_objects_.back());
    free_objects_.pop_back();
    return object;
  }

  /// Retains `object`, or destroys it if the pool is full.
  void release(std::unique_ptr<T> object) noexcept {
    if (free_objects_.size() < free_objects_.capacity()) free_objects_.push_back(std::move(object));
  }

  /// Returns true if the pool retains `base_capacity` objects or more.
  [[nodiscard]] bool is_base_capacity_full() const noexcept { return free_objects_.size() >= base_capacity; }
  /// Destroys the released objects that exceed `base_capacity`.
  void trim() noexcept {
    while (free_objects_.size() > base_capacity) free_objects_.pop_back();
  }

 private:
  std::vector<std::unique_ptr<T>> free_objects_;
};

}  // namespace lastcall
