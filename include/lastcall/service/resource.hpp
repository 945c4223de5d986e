#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

namespace lastcall {

class executors;

namespace detail {

/// Holds non-owning pointers to the instances of one resource. Only the resource's close step deletes an instance, so
/// an instance that stuck work may still use is never destroyed.
class resource_slots {
 public:
  /// `owner` has the event loops of a per-loop resource, and is null for a shared resource.
  resource_slots(std::string name, std::size_t count, const executors* owner)
      : name_{std::move(name)}, instances_(count), owner_{owner} {}

  /// Returns the calling thread's instance. Throws `std::logic_error` if the resource is not open, or if it is per loop
  /// and the caller is not on one of the service's event loops.
  [[nodiscard]] void* get_instance() const;
  [[nodiscard]] std::atomic<void*>& operator[](std::size_t index) noexcept { return instances_[index]; }
  [[nodiscard]] std::size_t size() const noexcept { return instances_.size(); }
  [[nodiscard]] bool is_per_loop() const noexcept { return owner_ != nullptr; }
  [[nodiscard]] const std::string& get_name() const noexcept { return name_; }

 private:
  std::string name_;
  std::vector<std::atomic<void*>> instances_;
  const executors* owner_;
};

}  // namespace detail

/// A copyable handle to a value that the service opens before it becomes ready and closes after all work has ended.
/// Dereferencing it throws `std::logic_error` before the open, after the close, and, for a per-loop resource, on a
/// thread that is not one of the service's event loops.
template <class T>
class resource {
 public:
  explicit resource(std::shared_ptr<detail::resource_slots> slots) noexcept : slots_{std::move(slots)} {}

  /// Returns the shared instance, or the instance of the calling event loop.
  T& operator*() const { return *static_cast<T*>(slots_->get_instance()); }

  /// Accesses a member of the instance, or of its pointee if `T` is a raw or smart pointer.
  decltype(auto) operator->() const {
    if constexpr (std::is_pointer_v<T> || requires(T& value) { value.operator->(); }) {
      return **this;
    } else {
      return std::addressof(**this);
    }
  }

 private:
  std::shared_ptr<detail::resource_slots> slots_;
};

}  // namespace lastcall
