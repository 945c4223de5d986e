#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <utility>

#include "io/cache_line.hpp"

namespace lastcall {

/// The sum of a set of `memory_charge`s, and the thresholds at which the server applies backpressure:
///
///   above limit / 4   stream buffers shrink
///   above limit       large requests get 503, and stalled clients are disconnected
///   above limit * 2   small requests also get 503, and a shorter stall causes a disconnect (the hard limit)
///
/// It is thread-safe. A thread retains the charges that it releases as a small credit for its next ones, so that steady
/// traffic does not write to the shared sum. That sum includes the credits, and is therefore never too low.
class memory_budget {
 public:
  /// A buffer below this size is not charged.
  static constexpr std::size_t min_charge = 1024;
  static constexpr std::size_t max_stream_capacity = std::size_t{256} << 10U;
  static constexpr std::size_t min_stream_capacity = std::size_t{16} << 10U;

  struct eviction_policy {
    std::chrono::milliseconds min_stall_time{};  ///< A client that has made no progress for this long may be evicted.
    std::size_t target_bytes = 0;                ///< Eviction stops when usage has fallen to this value.
  };

  explicit memory_budget(std::size_t limit) noexcept : limit_{std::min(limit, SIZE_MAX / 4)} {}

  [[nodiscard]] std::size_t get_limit() const noexcept { return limit_; }
  [[nodiscard]] std::size_t get_used() const noexcept { return used_.load(std::memory_order_relaxed); }
  [[nodiscard]] bool is_constrained() const noexcept { return get_used() > limit_ / 4; }
  [[nodiscard]] bool exceeds_limit() const noexcept { return get_used() > limit_; }
  [[nodiscard]] bool exceeds_hard_limit() const noexcept { return get_used() > limit_ * 2; }

  /// Returns the number of bytes that one stream may buffer now.
  [[nodiscard]] std::size_t get_stream_capacity() const noexcept {
    return is_constrained() ? min_stream_capacity : max_stream_capacity;
  }

  /// Returns the charge for a buffer of `size` bytes. It is capped, so that one message of any size fits the limit.
  [[nodiscard]] std::size_t get_charge(std::size_t size) const noexcept {
    return size < min_charge ? 0 : std::min(size, limit_ / 2);
  }

  /// Returns true if a buffer of `size` bytes, of which `charged_bytes` are already charged, fits. A small buffer may
  /// use the range up to the hard limit, so that large transfers do not exclude ordinary requests.
  [[nodiscard]] bool can_allocate(std::size_t size, std::size_t charged_bytes = 0) const noexcept {
    const bool is_small = size <= std::min(limit_ / 64, std::size_t{64} << 10U);
    return fits_within(is_small ? limit_ * 2 : limit_, size, charged_bytes);
  }

  /// Returns true if an upload that is already in progress may grow to `size` bytes. It may exceed the limit by a
  /// quarter, because a slow upload would otherwise lose its memory to every newer one.
  [[nodiscard]] bool can_continue_upload(std::size_t size, std::size_t charged_bytes) const noexcept {
    return get_used() - charged_bytes + get_charge(size) <= limit_ / 4 * 5;
  }

  /// Returns true if an incomplete request head of `size` bytes may stay buffered. Only a head of ordinary size may use
  /// the range up to the hard limit.
  [[nodiscard]] bool can_buffer_partial_head(std::size_t size) const noexcept {
    constexpr std::size_t max_ordinary_head_size = 8192;
    return size <= max_ordinary_head_size ? !exceeds_hard_limit() : !exceeds_limit();
  }

  /// As `can_allocate`, but a buffer of any size may use the range up to the hard limit.
  [[nodiscard]] bool fits_hard_limit(std::size_t size, std::size_t charged_bytes = 0) const noexcept {
    return fits_within(limit_ * 2, size, charged_bytes);
  }

  /// Returns the thresholds for evicting stalled clients at the current usage.
  [[nodiscard]] eviction_policy get_eviction_policy() const noexcept {
    if (exceeds_hard_limit()) return {.min_stall_time = std::chrono::milliseconds{250}, .target_bytes = limit_ / 2 * 3};
    return {.min_stall_time = std::chrono::seconds{3}, .target_bytes = limit_ / 2};
  }

 private:
  friend class memory_charge;

  struct alignas(cache_line_size) thread_credit {
    std::atomic<std::size_t> bytes{0};
  };

  void replace_charge(std::size_t previous_bytes, std::size_t new_bytes) noexcept;

  [[nodiscard]] bool fits_within(std::size_t threshold, std::size_t size, std::size_t charged_bytes) const noexcept {
    const std::size_t charge = get_charge(size);
    return charge <= charged_bytes || get_used() + (charge - charged_bytes) <= threshold;
  }

  const std::size_t limit_;
  /// All credits together are at most 1/64 of the limit.
  const std::size_t max_credit_ = std::min(limit_ / 4096, std::size_t{1} << 20U);
  std::atomic<std::size_t> used_{0};
  std::array<thread_credit, 64> credits_{};
};

/// Owns the charge for one buffer, and moves with it. The budget must outlive a charge that is not zero.
class memory_charge {
 public:
  /// A default-constructed object has no budget, and never charges anything.
  memory_charge() = default;
  explicit memory_charge(memory_budget& budget, std::size_t size = 0) noexcept : budget_{&budget} { set_size(size); }
  memory_charge(memory_charge&& other) noexcept : budget_{other.budget_}, bytes_{std::exchange(other.bytes_, 0)} {}
  memory_charge& operator=(memory_charge other) noexcept {
    std::swap(budget_, other.budget_);
    std::swap(bytes_, other.bytes_);
    return *this;
  }
  ~memory_charge() { set_size(0); }

  [[nodiscard]] std::size_t get_bytes() const noexcept { return bytes_; }

  /// Charges for a buffer of `size` bytes instead of the previous size, even if that exceeds the limit.
  void set_size(std::size_t size) noexcept {
    if ((bytes_ == 0 && size < memory_budget::min_charge) || budget_ == nullptr) return;
    const std::size_t previous_bytes = std::exchange(bytes_, budget_->get_charge(size));
    if (bytes_ != previous_bytes) budget_->replace_charge(previous_bytes, bytes_);
  }

 private:
  memory_budget* budget_ = nullptr;
  std::size_t bytes_ = 0;
};

}  // namespace lastcall
