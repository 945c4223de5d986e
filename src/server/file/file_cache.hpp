#pragma once

#include <sys/stat.h>

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <unordered_map>

#include <lastcall/core/time.hpp>

#include "http/message/file_headers.hpp"
#include "io/file_slice.hpp"
#include "io/memory_budget.hpp"
#include "io/timer.hpp"
#include "os/descriptor.hpp"
#include "os/file_status.hpp"

namespace lastcall {

class event_loop;
struct server_context;

/// What is known about one version of a regular file.
struct file_entry {
  /// The content is copied at the second request for it: unrequested -> requested -> loaded.
  enum class content_state : std::uint8_t { unrequested, requested, loaded, uncacheable };

  /// `status` is the fstat result of `source`.
  file_entry(const os::descriptor& source, const struct stat& status);

  const os::inode_version inode;
  const std::uint64_t size;
  const http::file_version version;
  content_state state = content_state::uncacheable;
  std::shared_ptr<const file_content> content;  ///< It is null unless `state` is `loaded`.
  /// A response has just read the whole file, so another read does not wait for storage.
  std::atomic<bool> is_in_page_cache{false};
  time_point expiry;
};

/// The files that one event loop has sent recently. Use it only on that loop.
///
/// Entries are found by inode, so each lookup resolves the path again, and sees a replaced file, symbolic link or
/// directory. It then compares the change time, which every write and every change of permissions updates. A file gets
/// no entry until its change time is old enough to differ from that of the next write.
///
/// Entries expire after a few seconds, and a full cache admits nothing, so a scan of many files cannot make it thrash.
class file_cache {
 public:
  /// A larger file is cached as a `file_content::snapshot`, because `sendfile` then costs less than a copy.
  static constexpr std::size_t max_copied_size = std::size_t{16} << 10U;

  /// `server` and `loop` must outlive this object.
  file_cache(const server_context& server, event_loop& loop);

  /// Returns the entry for the file that is now at `path` if its content is loaded, and otherwise null. The pointer is
  /// valid until the next call on this object, or until the caller returns to the event loop.
  [[nodiscard]] const file_entry* find_loaded_entry(const char* path) const noexcept;
  /// Returns the entry for `source`, whose fstat result is `status`. A new entry is stored if it is cacheable.
  [[nodiscard]] std::shared_ptr<file_entry> get_entry(const os::descriptor& source, const struct stat& status);
  /// Records a request for the content of `entry`, which can load it from `source`. It does not wait for storage.
  void request_content(file_entry& entry, const os::descriptor& source);

 private:
  struct inode_id {
    dev_t device;
    ino_t number;
    friend bool operator==(const inode_id&, const inode_id&) = default;
  };
  struct inode_hash {
    std::size_t operator()(const inode_id& id) const noexcept { return id.device * 31 + id.number; }
  };
  struct content_usage;
  struct charged_content;

  [[nodiscard]] bool has_capacity_for(std::uint64_t size) const noexcept;
  void remove_expired_entries();

  event_loop& loop_;
  const std::size_t max_byte_count_;
  const std::size_t max_snapshot_count_;
  const std::shared_ptr<content_usage> usage_;
  std::unordered_map<inode_id, std::shared_ptr<file_entry>, inode_hash> entries_;
  memory_charge entries_charge_;
  timer expiry_timer_;
};

}  // namespace lastcall
