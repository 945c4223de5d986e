#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "http/compression/encoder.hpp"

namespace lastcall::http {

/// Reuses the encoders of one coding and level, because allocating one costs as much as compressing a small body. A
/// `std::shared_ptr` must own the pool. Thread-safe.
class encoder_pool : public std::enable_shared_from_this<encoder_pool> {
 public:
  /// The pool retains at most `max_idle_count` encoders that are not in use.
  encoder_pool(content_coding coding, int level, std::size_t max_idle_count);

  /// Returns a filter that compresses one body of `length` bytes. Its destructor returns its encoder to the pool.
  [[nodiscard]] std::unique_ptr<body_filter> make_filter(std::optional<std::uint64_t> length);

 private:
  class lease;

  std::unique_ptr<encoder> acquire_encoder();
  void release_encoder(std::unique_ptr<encoder> released) noexcept;

  content_coding coding_;
  int level_;
  std::size_t max_idle_count_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<encoder>> idle_encoders_;
};

}  // namespace lastcall::http
