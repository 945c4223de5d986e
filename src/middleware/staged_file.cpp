#include "middleware/staged_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <format>
#include <random>
#include <system_error>
#include <utility>

namespace lastcall {
namespace {

[[noreturn]] void throw_write_error(const std::filesystem::path& path) {
  const int error_number = errno;
  throw std::system_error{error_number, std::generic_category(), std::format("cannot write {:?}", path.native())};
}

}  // namespace

staged_file::staged_file(std::filesystem::path destination, mode_t mode) : destination_{std::move(destination)} {
  std::random_device source;
  staging_path_ = destination_.parent_path() / std::format(".lastcall-{:08x}{:08x}.tmp", source(), source());
  file_ = os::descriptor{::open(staging_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode)};
  if (!file_) throw_write_error(destination_);
}

staged_file::~staged_file() {
  if (!staging_path_.empty()) ::unlink(staging_path_.c_str());
}

void staged_file::append_bytes(std::string_view content) {
  while (!content.empty()) {
    const ssize_t byte_count = ::write(file_.get(), content.data(), content.size());
    if (byte_count < 0 && errno == EINTR) continue;
    if (byte_count < 0) throw_write_error(destination_);
    content.remove_prefix(static_cast<std::size_t>(byte_count));
    size_ += static_cast<std::uint64_t>(byte_count);
  }
}

void staged_file::replace_destination() {
  // A network file system can report a failed write as late as the close.
  if (::close(file_.release()) != 0 || std::rename(staging_path_.c_str(), destination_.c_str()) != 0) {
    throw_write_error(destination_);
  }
  staging_path_.clear();
}

void staged_file::create_destination() {
  if (::fsync(file_.get()) != 0) throw_write_error(destination_);
  if (::link(staging_path_.c_str(), destination_.c_str()) != 0 && errno != EEXIST) throw_write_error(destination_);
}

}  // namespace lastcall
