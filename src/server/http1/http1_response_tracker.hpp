#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <limits>

#include <lastcall/core/work.hpp>

#include "server/request/route_table.hpp"

namespace lastcall {

/// An HTTP/1 session stores byte counts in 32 bits, to keep an idle connection small. This value means "not set".
inline constexpr std::uint32_t unset_byte_count = std::numeric_limits<std::uint32_t>::max();

/// Returns `size`, limited to the largest 32-bit value below `unset_byte_count`.
constexpr std::uint32_t clamp_byte_count(std::size_t size) noexcept {
  return static_cast<std::uint32_t>(std::min<std::size_t>(size, unset_byte_count - 1));
}

/// Computes an upper bound for the number of responses in the tail of a connection's output, in constant space.
class http1_response_tracker {
 public:
  [[nodiscard]] bool empty() const noexcept { return response_count_ == 0; }

  /// `target` is null for a malformed request.
  void begin_response(const route* target, std::size_t head_size) noexcept {
    last_route_ = target;
    last_size_ = clamp_byte_count(head_size);
    ++response_count_;
  }
  /// Records that a previous process has sent a response, whose size is unknown.
  void add_inherited_response() noexcept { begin_response(nullptr, 0); }
  void add_bytes(std::size_t byte_count) noexcept { last_size_ = clamp_byte_count(last_size_ + byte_count); }
  void end_response(bool was_cut) noexcept {
    min_size_ = std::min(min_size_, last_size_);
    if (was_cut) ++cut_count_;
  }

  /// Returns the responses that can overlap the last `byte_count` bytes, less those that were counted as cut.
  [[nodiscard]] work_item count_responses_in_tail(std::size_t byte_count) const {
    const std::size_t earlier_bytes = byte_count - std::min<std::size_t>(byte_count, last_size_);
    const std::size_t count = std::min<std::size_t>(response_count_, 1 + (earlier_bytes + min_size_ - 1) / min_size_);
    const char* const unrouted_name = last_size_ == 0 ? "a request of a previous process" : "a bad request";
    return {.name = "undelivered answer to " + (last_route_ != nullptr ? last_route_->name : unrouted_name),
            .count = count - std::min<std::size_t>(count, cut_count_)};
  }

 private:
  const route* last_route_ = nullptr;
  std::uint32_t response_count_ = 0;
  std::uint32_t cut_count_ = 0;
  std::uint32_t last_size_ = 0;
  std::uint32_t min_size_ = unset_byte_count;
};

}  // namespace lastcall
