#pragma once

#include <sys/types.h>

#include <algorithm>
#include <cassert>
#include <cstddef>
#include <list>
#include <string>
#include <string_view>

#include "io/file_slice.hpp"
#include "io/memory_budget.hpp"

namespace lastcall {

/// A FIFO of output chunks. Small chunks are coalesced, and large chunks are never copied.
class write_queue {
 public:
  write_queue() = default;
  /// Charges the queued bytes to `budget`, which must outlive the queue.
  explicit write_queue(memory_budget& budget) noexcept : charge_{budget} {}

  void clear() noexcept { remove_prefix(size_); }
  void append(std::string chunk);
  /// Appends a range of a `file_content::snapshot`. Its owner has charged it, so the queue does not.
  void append_snapshot(file_slice slice);
  /// Returns the number of bytes that remain to be written.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  /// Returns the total size of the queued strings, including the part of the first one that has been written.
  [[nodiscard]] std::size_t get_buffered_bytes() const noexcept { return size_ + front_offset_ - snapshot_size_; }

  /// Writes until the queue is empty or `socket` is full. Returns false on a socket error.
  [[nodiscard]] bool write_to(int socket);

  /// Removes up to `max_size` bytes, and passes them to `consumer` in one or more calls. No snapshot may be queued.
  void consume(std::size_t max_size, auto consumer) {
    assert(snapshot_size_ == 0);
    for (std::size_t remaining_size = std::min(max_size, size_); remaining_size > 0;) {
      const std::string_view chunk = std::string_view{chunks_.front().bytes}.substr(front_offset_, remaining_size);
      consumer(chunk);
      remaining_size -= chunk.size();
      remove_prefix(chunk.size());
    }
  }

 private:
  /// One of the two members is empty.
  struct queued_chunk {
    std::string bytes{};
    file_slice slice{};

    [[nodiscard]] std::size_t size() const noexcept { return bytes.size() + slice.size; }
  };

  // Each makes one attempt to send the start of the queue, and returns a byte count, or -1 with `errno`.
  [[nodiscard]] ssize_t send_strings(int socket);
  [[nodiscard]] ssize_t send_snapshot(int socket) const noexcept;
  void remove_prefix(std::size_t byte_count) noexcept;

  std::list<queued_chunk> chunks_;
  std::size_t front_offset_ = 0;
  std::size_t size_ = 0;
  std::size_t snapshot_size_ = 0;  ///< The total size of the slices in `chunks_`.
  memory_charge charge_;
};

}  // namespace lastcall
