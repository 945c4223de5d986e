#include "service/settings/setting_file.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <cstddef>
#include <format>
#include <stdexcept>
#include <system_error>

#include "os/descriptor.hpp"
#include "os/utf8.hpp"

namespace lastcall::detail {
namespace {

/// Throws `std::invalid_argument` if the file cannot be read or is too large.
std::string read_setting_bytes(const std::string& path) {
  constexpr std::size_t max_size = std::size_t{1} << 20U;
  // A blocking open would wait for ever on a named pipe that has no writer.
  const os::descriptor file{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)};
  if (!file || ::fcntl(file.get(), F_SETFL, 0) < 0) throw std::invalid_argument{std::generic_category().message(errno)};
  std::string bytes;
  std::array<char, 4096> buffer{};
  while (bytes.size() <= max_size) {
    const ssize_t size = ::read(file.get(), buffer.data(), buffer.size());
    if (size == 0) return bytes;
    if (size > 0) {
      bytes.append(buffer.data(), static_cast<std::size_t>(size));
    } else if (errno != EINTR) {
      throw std::invalid_argument{std::generic_category().message(errno)};
    }
  }
  throw std::invalid_argument{"the file is larger than 1 MiB"};
}

}  // namespace

std::expected<std::string, std::string> read_setting_file(const std::string& path) try {
  std::string text = os::decode_text_file(read_setting_bytes(path));
  text.erase(text.find_last_not_of("\r\n") + 1);
  if (text.find_first_not_of(" \t\r\n") == std::string::npos) throw std::invalid_argument{"the file is empty"};
  return text;
} catch (const std::invalid_argument& error) {
  // Text that does not look like a path may be the secret itself, in the wrong variable.
  const bool looks_like_path = (path.starts_with('/') || path.starts_with('.')) && !path.contains('=');
  const bool is_printable = looks_like_path || ::access(path.c_str(), F_OK) == 0;
  return std::unexpected{is_printable ? std::format("{:?}: {}", path, error.what()) : error.what()};
}

}  // namespace lastcall::detail
