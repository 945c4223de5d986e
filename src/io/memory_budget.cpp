#include "io/memory_budget.hpp"

namespace lastcall {

void memory_budget::replace_charge(std::size_t previous_bytes, std::size_t new_bytes) noexcept {
  static constinit std::atomic<std::size_t> next_thread_index{0};
  thread_local const std::size_t thread_index = next_thread_index.fetch_add(1, std::memory_order_relaxed);
  std::atomic<std::size_t>& credit = credits_[thread_index % credits_.size()].bytes;

  // `used_` already includes these bytes.
  const std::size_t available_bytes = previous_bytes + credit.exchange(0, std::memory_order_relaxed);
  if (available_bytes >= new_bytes && available_bytes - new_bytes <= max_credit_) {
    credit.fetch_add(available_bytes - new_bytes, std::memory_order_relaxed);
  } else {
    used_.fetch_add(new_bytes - available_bytes, std::memory_order_relaxed);  // A decrease wraps around.
  }
}

}  // namespace lastcall
