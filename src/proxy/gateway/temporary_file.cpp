#include "proxy/gateway/temporary_file.hpp"

#include <fcntl.h>

#include <algorithm>
#include <cassert>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <system_error>
#include <utility>

namespace lastcall::proxy {

temporary_file::temporary_file(http_client::descriptor_quota::permit permit) : permit_{std::move(permit)} {
  // Some container file systems do not support O_TMPFILE.
  std::string path = std::filesystem::temp_directory_path() / "lastcall-body-XXXXXX";
  const std::string action = "creating " + path;
  file_ = os::descriptor{os::check_syscall(::mkostemp(path.data(), O_CLOEXEC), action)};
  ::unlink(path.c_str());
}

void temporary_file::append(std::string_view bytes) {
  while (!bytes.empty()) {
    const auto byte_count = ::write(file_.get(), bytes.data(), bytes.size());
    if (byte_count < 0) throw std::system_error{errno, std::generic_category(), "writing a temporary file"};
    bytes.remove_prefix(static_cast<std::size_t>(byte_count));
    size_ += static_cast<std::uint64_t>(byte_count);
  }
}

std::string temporary_file::read_at(std::uint64_t offset, std::size_t max_bytes) const {
  assert(offset < size_);
  std::string bytes(static_cast<std::size_t>(std::min<std::uint64_t>(max_bytes, size_ - offset)), '\0');
  const auto byte_count = ::pread(file_.get(), bytes.data(), bytes.size(), static_cast<off_t>(offset));
  if (byte_count <= 0)
    throw std::system_error{byte_count < 0 ? errno : EIO, std::generic_category(), "reading a temporary file"};
  bytes.resize(static_cast<std::size_t>(byte_count));
  return bytes;
}

}  // namespace lastcall::proxy
