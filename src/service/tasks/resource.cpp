#include <format>
#include <stdexcept>

#include <lastcall/service/resource.hpp>

#include "service/tasks/executors.hpp"

namespace lastcall::detail {

void* resource_slots::get_instance() const {
  const auto index = is_per_loop() ? owner_->find_current_loop_index() : 0;
  if (!index) {
    throw std::logic_error{
        std::format("resource {} is per loop: use it in a plain handler or a coroutine, not in blocking code", name_)};
  }
  if (void* instance = instances_[*index].load(std::memory_order_acquire)) return instance;
  throw std::logic_error{std::format("resource {} is not open", name_)};
}

}  // namespace lastcall::detail
