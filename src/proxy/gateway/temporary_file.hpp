#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "client/descriptor_quota.hpp"
#include "os/descriptor.hpp"

namespace lastcall::proxy {

/// An unlinked file in `TMPDIR`. Every call blocks, and throws `std::system_error` if it fails.
class temporary_file {
 public:
  explicit temporary_file(http_client::descriptor_quota::permit permit);

  void append(std::string_view bytes);
  /// Returns between 1 and `max_bytes` bytes from `offset`, which must be less than `size()`.
  [[nodiscard]] std::string read_at(std::uint64_t offset, std::size_t max_bytes) const;
  [[nodiscard]] std::uint64_t size() const noexcept { return size_; }

 private:
  http_client::descriptor_quota::permit permit_;
  os::descriptor file_;
  std::uint64_t size_ = 0;
};

}  // namespace lastcall::proxy
