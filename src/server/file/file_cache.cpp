#include "server/file/file_cache.hpp"

#include <algorithm>
#include <chrono>
#include <ctime>
#include <utility>

#include "io/event_loop.hpp"
#include "os/limits/capacity.hpp"
#include "server/file/file_reader.hpp"
#include "server/file/file_validators.hpp"
#include "server/server_context.hpp"

namespace lastcall {
namespace {

constexpr std::chrono::seconds file_entry_lifetime{4};
constexpr std::chrono::seconds file_expiry_interval{1};
constexpr std::size_t max_file_entry_count = 16384;
/// The approximate heap size of an entry without its content.
constexpr std::size_t file_entry_size = 512;
/// Copying a larger file would block the event loop for more than a few milliseconds.
constexpr std::size_t max_snapshot_size = std::size_t{4} << 20U;

/// Returns the part of `total` that belongs to one event loop of one listener.
std::size_t divide_among_loops(std::size_t total, const server_context& server) noexcept {
  return total / (server.loop_count * server.listener_count);
}

}  // namespace

/// It includes content that has expired, and that a response still refers to. Slow clients therefore cannot make the
/// cache exceed its limits. User code can retain a response, and destroy it on any thread.
struct file_cache::content_usage {
  std::shared_ptr<memory_budget> budget;
  std::atomic<std::size_t> byte_count{0};
  std::atomic<std::size_t> snapshot_count{0};
};

struct file_cache::charged_content : file_content {
  charged_content(file_content content, std::size_t size, std::shared_ptr<content_usage> owner_usage) noexcept
      : file_content{std::move(content)},
        usage{std::move(owner_usage)},
        byte_count{std::max(size, memory_budget::min_charge)},
        charge{*usage->budget, byte_count} {
    usage->byte_count += byte_count;
    if (snapshot) ++usage->snapshot_count;
  }
  ~charged_content() {
    usage->byte_count -= byte_count;
    if (snapshot) --usage->snapshot_count;
  }

  std::shared_ptr<content_usage> usage;
  std::size_t byte_count;
  memory_charge charge;
};

file_entry::file_entry(const os::descriptor& source, const struct stat& status)
    : inode{os::get_inode_version(status)},
      size{static_cast<std::uint64_t>(status.st_size)},
      version{get_file_validators(source, status), size, std::time(nullptr)} {}

// The snapshots of all loops take at most a quarter of the descriptors that `os::count_spare_descriptors` reserves.
file_cache::file_cache(const server_context& server, event_loop& loop)
    : loop_{loop},
      max_byte_count_{
          std::min(divide_among_loops(server.buffer_memory->get_limit() / 16, server), std::size_t{256} << 20U)},
      max_snapshot_count_{divide_among_loops(std::min<std::size_t>(os::get_descriptor_limit() / 32, 256), server)},
      usage_{std::make_shared<content_usage>(server.buffer_memory)},
      entries_charge_{*server.buffer_memory} {}

const file_entry* file_cache::find_loaded_entry(const char* path) const noexcept {
  struct stat status;  // NOLINT(*-member-init): the kernel fills it.
  if (usage_->byte_count == 0 || ::stat(path, &status) != 0) return nullptr;
  const auto found = entries_.find({status.st_dev, status.st_ino});
  if (found == entries_.end()) return nullptr;
  const file_entry& entry = *found->second;
  return entry.content && entry.inode == os::get_inode_version(status) ? &entry : nullptr;
}

std::shared_ptr<file_entry> file_cache::get_entry(const os::descriptor& source, const struct stat& status) {
  const inode_id id{status.st_dev, status.st_ino};
  if (const auto found = entries_.find(id); found != entries_.end()) {
    if (found->second->inode == os::get_inode_version(status)) return found->second;
    entries_.erase(found);
  }
  // The `Last-Modified` of a file from the future is the current time.
  const bool is_cacheable = !os::is_within_timestamp_resolution(status.st_ctim) &&
                            status.st_mtime <= std::time(nullptr) && entries_.size() < max_file_entry_count &&
                            has_capacity_for(file_entry_size);
  auto entry = std::make_shared<file_entry>(source, status);
  if (!is_cacheable) return entry;

  if (entry->size <= max_snapshot_size) entry->state = file_entry::content_state::unrequested;
  entry->expiry = clock::now() + file_entry_lifetime;
  if (!expiry_timer_.is_set()) {
    expiry_timer_.repeat(loop_.get_io_context(), file_expiry_interval, [this] { remove_expired_entries(); });
  }
  entries_.emplace(id, entry);
  entries_charge_.set_size(entries_.size() * file_entry_size);
  return entry;
}

void file_cache::request_content(file_entry& entry, const os::descriptor& source) {
  using enum file_entry::content_state;
  if (entry.state == unrequested) {
    entry.state = requested;
    return;
  }
  if (entry.state != requested || !has_capacity_for(entry.size)) return;
  if (!does_change_time_track_content(source, entry.inode.change_time.first)) {
    entry.state = uncacheable;
    return;
  }
  const read_mode mode = entry.is_in_page_cache ? read_mode::blocking : read_mode::page_cache_only;
  auto content = entry.size <= max_copied_size ? copy_to_string(source, {.count = entry.size}, mode)
                                               : copy_to_snapshot(source, entry.size, mode);
  struct stat status{};
  if (!content || ::fstat(source.get(), &status) != 0 || os::get_inode_version(status) != entry.inode) return;
  entry.content = std::make_shared<const charged_content>(std::move(*content), entry.size, usage_);
  entry.state = loaded;
}

bool file_cache::has_capacity_for(std::uint64_t size) const noexcept {
  if (size > max_copied_size && usage_->snapshot_count >= max_snapshot_count_) return false;
  return !usage_->budget->is_constrained() &&
         usage_->byte_count + entries_.size() * file_entry_size + size <= max_byte_count_;
}

void file_cache::remove_expired_entries() {
  std::erase_if(entries_, [now = clock::now()](const auto& item) { return item.second->expiry <= now; });
  entries_charge_.set_size(entries_.size() * file_entry_size);
  if (entries_.empty()) expiry_timer_.clear();
}

}  // namespace lastcall
