#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

namespace lastcall {

/// Records where each recent response ends in a connection's output, to count the responses that are undelivered.
class http2_response_tracker {
 public:
  /// Marks the frame that nghttp2 is serializing as part of a response. Call it before `record_frame`.
  void mark_response_frame() noexcept { is_response_frame_ = true; }
  /// Marks that frame as the end of a response that has not been counted as cut.
  void mark_response_end() noexcept { is_response_end_ = true; }

  /// Records `size` bytes of output. Returns true if they are part of a response.
  bool record_frame(std::size_t size) {
    written_bytes_ += size;
    const bool is_response = std::exchange(is_response_frame_, false);
    if (is_response) last_response_offset_ = written_bytes_;
    if (is_response_end_) end_offsets_.push_back(written_bytes_);
    is_response_end_ = false;
    return is_response;
  }

  /// Returns true if `remove_delivered` should be called. That costs a system call, so it is done rarely.
  [[nodiscard]] bool needs_pruning() const noexcept {
    constexpr std::size_t min_pruned_size = 512;
    return end_offsets_.size() >= min_pruned_size && end_offsets_.size() >= end_offsets_.capacity() / 4 * 3;
  }
  void remove_delivered(std::size_t undelivered_bytes) {
    end_offsets_.erase(end_offsets_.begin(), find_first_in_tail(undelivered_bytes));
  }
  /// Returns the number of responses that end within the last `byte_count` bytes of response output.
  [[nodiscard]] std::uint64_t count_responses_in_tail(std::size_t byte_count) const {
    return static_cast<std::uint64_t>(end_offsets_.end() - find_first_in_tail(byte_count));
  }

 private:
  [[nodiscard]] std::vector<std::uint64_t>::const_iterator find_first_in_tail(std::uint64_t byte_count) const {
    return std::ranges::upper_bound(end_offsets_, last_response_offset_ - std::min(last_response_offset_, byte_count));
  }

  std::vector<std::uint64_t> end_offsets_;
  std::uint64_t written_bytes_ = 0;
  std::uint64_t last_response_offset_ = 0;
  bool is_response_frame_ = false;
  bool is_response_end_ = false;
};

}  // namespace lastcall
