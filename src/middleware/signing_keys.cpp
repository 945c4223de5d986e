#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <format>
#include <stdexcept>
#include <system_error>
#include <utility>

#include <openssl/rand.h>

#include <lastcall/middleware/signing_keys.hpp>

#include "http/message/hexadecimal.hpp"
#include "http/message/syntax.hpp"
#include "middleware/staged_file.hpp"
#include "os/descriptor.hpp"

namespace lastcall {
namespace {

/// Returns the first directory in the environment variable `name`, or an empty path unless that is absolute.
std::filesystem::path get_directory_variable(const char* name) {
  const char* const value = std::getenv(name);
  const std::string_view directories = value != nullptr && *value == '/' ? value : "";
  return directories.substr(0, directories.find(':'));
}

std::vector<std::filesystem::path> get_key_directories(std::string_view application_name) {
  std::vector<std::filesystem::path> directories;
  const auto add_directory = [&](const char* variable, const std::filesystem::path& subdirectory) {
    if (const auto base = get_directory_variable(variable); !base.empty()) directories.push_back(base / subdirectory);
  };
  add_directory("STATE_DIRECTORY", "");
  add_directory("XDG_STATE_HOME", application_name);
  add_directory("HOME", std::format(".local/state/{}", application_name));
  const std::string user_directory = std::format("{}-{}", application_name, ::geteuid());
  add_directory("TMPDIR", user_directory);
  directories.emplace_back("/tmp/" + user_directory);
  return directories;
}

/// If several processes create the file at once, the first one's key stays.
void create_key_file(const std::filesystem::path& path) {
  std::array<unsigned char, signing_keys::min_key_bytes> random_bytes{};
  if (RAND_priv_bytes(random_bytes.data(), static_cast<int>(random_bytes.size())) != 1) {
    throw std::runtime_error{"OpenSSL cannot generate a signing key"};
  }
  std::filesystem::create_directories(path.parent_path());
  staged_file key_file{path, S_IRUSR | S_IWUSR};
  key_file.append_bytes(http::format_hexadecimal(random_bytes) + '\n');
  key_file.create_destination();
}

signing_keys read_key_file(const std::filesystem::path& path) {
  const std::string context = std::format("cannot read the signing key {:?}", path.native());
  const os::descriptor source{
      os::check_syscall(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK), context)};
  struct stat status{};
  os::check_syscall(::fstat(source.get(), &status), context);
  // In a shared directory, another user could have created the file with a key that they know.
  if (status.st_uid != ::geteuid() || (status.st_mode & S_IRWXO) != 0) {
    throw std::runtime_error{context + ": it must belong to this user, and be inaccessible to others"};
  }
  std::string content(4096, '\0');
  const int size = os::check_syscall(static_cast<int>(::read(source.get(), content.data(), content.size())), context);
  content.resize(static_cast<std::size_t>(size));
  auto keys = from_text<signing_keys>::parse(content);
  if (!keys) throw std::runtime_error{context + ": it must contain " + from_text<signing_keys>::expected()};
  return std::move(*keys);
}

}  // namespace

signing_keys::signing_keys(std::vector<std::string> keys) : keys_{std::move(keys)} {
  if (keys_.empty()) throw std::invalid_argument{"signing_keys requires at least one key"};
  for (const std::string& key : keys_) {
    if (key.size() >= min_key_bytes) continue;
    throw std::invalid_argument{
        std::format("a signing key has {} bytes, but must have at least {}", key.size(), min_key_bytes)};
  }
}

std::optional<signing_keys> from_text<signing_keys>::parse(std::string_view text) {
  std::vector<std::string> keys;
  while (!text.empty()) {
    const std::string_view key = text.substr(0, text.find_first_of(", \t\r\n"));
    text.remove_prefix(std::min(key.size() + 1, text.size()));
    if (key.empty()) continue;
    if (key.size() < signing_keys::min_key_bytes) return std::nullopt;
    keys.emplace_back(key);
  }
  if (keys.empty()) return std::nullopt;
  return signing_keys(std::move(keys));
}

std::string from_text<signing_keys>::expected() {
  return "comma-separated keys of at least 32 characters each, such as the output of `openssl rand -hex 32`";
}

signing_keys load_or_create_key(std::string_view application_name) {
  if (!http::is_token(application_name) || application_name.starts_with('.')) {
    throw std::invalid_argument{
        std::format("application_name {:?} must be a token that does not begin with a dot", application_name)};
  }
  std::string failures;
  for (const std::filesystem::path& directory : get_key_directories(application_name)) {
    const std::filesystem::path path = directory / "signing-key";
    try {
      if (!std::filesystem::exists(path)) create_key_file(path);
    } catch (const std::system_error& failure) {
      failures.append("; ").append(failure.what());
      continue;
    }
    return read_key_file(path);
  }
  throw std::runtime_error{"no directory can store the signing key, so set STATE_DIRECTORY" + failures};
}

}  // namespace lastcall
