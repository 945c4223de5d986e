#pragma once

#include <cstddef>
#include <memory>

namespace lastcall::http_client {

/// Limits how many descriptors one event loop opens for one purpose. It must outlive its permits.
class descriptor_quota {
  struct permit_releaser {
    void operator()(descriptor_quota* quota) const noexcept { ++quota->available_count_; }
  };

 public:
  /// The right to keep one descriptor open. Destroying it returns that right to the quota.
  using permit = std::unique_ptr<descriptor_quota, permit_releaser>;

  explicit descriptor_quota(std::size_t limit) noexcept : available_count_{limit} {}
  descriptor_quota(const descriptor_quota&) = delete;
  descriptor_quota& operator=(const descriptor_quota&) = delete;
  ~descriptor_quota() = default;

  /// Returns null if `limit` permits already exist.
  [[nodiscard]] permit try_acquire() noexcept {
    if (available_count_ == 0) return nullptr;
    --available_count_;
    return permit{this};
  }

 private:
  std::size_t available_count_;
};

}  // namespace lastcall::http_client
