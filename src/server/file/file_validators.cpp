#include "server/file/file_validators.hpp"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <format>
#include <map>
#include <memory>
#include <mutex>
#include <new>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <string_view>
#include <tuple>

#include <openssl/evp.h>

#include "http/message/hexadecimal.hpp"
#include "os/file_status.hpp"

namespace lastcall {
namespace {

constexpr off_t max_digested_file_size = 8L << 20U;
constexpr off_t digest_block_size = 64L << 10U;

class entity_tag_builder {
 public:
  entity_tag_builder() {
    if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) throw std::bad_alloc{};
  }

  void add_text(std::string_view text) { EVP_DigestUpdate(context_.get(), text.data(), text.size()); }

  void add_file_range(const os::descriptor& source, off_t offset, off_t end) {
    std::string buffer(static_cast<std::size_t>(std::min(end - offset, digest_block_size)), '\0');
    while (offset < end) {
      const std::size_t size = std::min(buffer.size(), static_cast<std::size_t>(end - offset));
      const ssize_t byte_count = ::pread(source.get(), buffer.data(), size, offset);
      os::check_syscall(byte_count < 0 ? -1 : 0, "cannot read the file");
      if (byte_count == 0) return;
      add_text({buffer.data(), static_cast<std::size_t>(byte_count)});
      offset += byte_count;
    }
  }

  /// Returns the first 128 bits of the digest, in hex and in quotes.
  std::string format_tag() {
    std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
    EVP_DigestFinal_ex(context_.get(), digest.data(), nullptr);
    return '"' + http::format_hexadecimal(std::span{digest}.first(16)) + '"';
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

class entity_tag_cache {
 public:
  std::optional<std::string> find_tag(const struct stat& status) {
    const std::scoped_lock lock{mutex_};
    const auto entry = entries_.find({status.st_dev, status.st_ino});
    if (entry == entries_.end() || entry->second.version != os::get_inode_version(status)) return std::nullopt;
    return entry->second.tag;
  }

  void store_tag(const struct stat& status, const std::string& tag) {
    const std::scoped_lock lock{mutex_};
    const auto entry =
        entries_.insert_or_assign({status.st_dev, status.st_ino}, cached_tag{os::get_inode_version(status), tag}).first;
    if (entries_.size() <= max_entry_count) return;
    // Evicting a neighbour needs no bookkeeping, and a scan of many files leaves most entries in the cache.
    entries_.erase(std::next(entry) != entries_.end() ? std::next(entry) : entries_.begin());
  }

 private:
  static constexpr std::size_t max_entry_count = 8192;

  struct cached_tag {
    os::inode_version version;
    std::string tag;
  };

  std::mutex mutex_;
  std::map<std::pair<dev_t, ino_t>, cached_tag> entries_;
};

std::string compute_entity_tag(const os::descriptor& source, const struct stat& status) {
  entity_tag_builder builder;
  if (status.st_size <= max_digested_file_size) {
    builder.add_file_range(source, 0, status.st_size);
    return builder.format_tag();
  }
  builder.add_text(std::format("{} {} {} ", status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec));
  builder.add_file_range(source, 0, digest_block_size);
  builder.add_file_range(source, status.st_size - digest_block_size, status.st_size);
  if (status.st_mtim.tv_nsec == 0) {
    // A read-only image, such as SquashFS, fixes the change time and the inode number too.
    static const auto process_nonce = std::random_device{}();
    builder.add_text(std::format("{} {} {}", status.st_ino, status.st_ctim.tv_sec,
                                 status.st_ctim.tv_nsec != 0 ? status.st_ctim.tv_nsec : process_nonce));
  }
  return builder.format_tag();
}

std::string get_entity_tag(const os::descriptor& source, const struct stat& status) {
  static auto& cache = *new entity_tag_cache;  // Never destroyed, because a stuck handler may outlive main.
  if (auto tag = cache.find_tag(status)) return std::move(*tag);
  const bool is_cacheable = !os::is_within_timestamp_resolution(status.st_ctim);
  std::string tag = compute_entity_tag(source, status);
  if (is_cacheable) cache.store_tag(status, tag);
  return tag;
}

}  // namespace

http::file_validators get_file_validators(const os::descriptor& source, const struct stat& status) {
  const auto& [modified, changed] = std::tie(status.st_mtim, status.st_ctim);
  return {
      .entity_tag = get_entity_tag(source, status),
      .modification_time = modified.tv_sec,
      // A write sets both times to one value. Setting the modification time afterwards makes them differ.
      .is_time_reliable =
          modified.tv_nsec != 0 && modified.tv_sec == changed.tv_sec && modified.tv_nsec == changed.tv_nsec,
  };
}

}  // namespace lastcall
