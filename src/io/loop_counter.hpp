#pragma once

#include <atomic>
#include <cstdint>

namespace lastcall {

/// A counter that one thread writes and any thread reads. `add` is as cheap as an addition to a plain integer.
class loop_counter {
 public:
  void add(std::int64_t amount) noexcept {
    value_.store(value_.load(std::memory_order_relaxed) + static_cast<std::uint64_t>(amount),
                 std::memory_order_relaxed);
  }
  [[nodiscard]] std::uint64_t get() const noexcept { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> value_{0};
};

}  // namespace lastcall
