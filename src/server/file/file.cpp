#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <format>
#include <string>
#include <utility>

#include <lastcall/server/stream.hpp>

#include "http/message/file_headers.hpp"
#include "http/message/media_types.hpp"
#include "http/message/public_path.hpp"
#include "os/descriptor.hpp"
#include "server/file/file_cache.hpp"
#include "server/file/file_producer.hpp"
#include "server/file/file_reader.hpp"
#include "server/request/exchange.hpp"

namespace lastcall {
namespace {

/// Evaluates the conditional and range headers of `incoming`. If the response has a body, `make_producer` is called
/// with its `http::byte_range`.
response make_file_response(const request& incoming, std::string_view path, const file_entry& entry,
                            auto make_producer) {
  const http::file_version& version = entry.version;
  using enum http::file_version::precondition_result;
  const auto precondition = version.evaluate_preconditions(incoming);
  if (precondition == failed) return error(412, "the file has changed");
  if (precondition == not_modified) return response{304}.set_header("ETag", version.get_entity_tag());

  const auto requested_range = version.select_range(incoming);
  if (requested_range && requested_range->count == 0) {
    return error(416, "the range lies outside the file")
        .set_header("Content-Range", std::format("bytes */{}", entry.size));
  }
  const http::byte_range range = requested_range.value_or(http::byte_range{.count = entry.size});
  header_list fields{detail::static_media_type{http::get_media_type(path)}};
  if (requested_range) {
    fields.append_field("Content-Range",
                        std::format("bytes {}-{}/{}", range.first, range.first + range.count - 1, entry.size));
  }
  fields.append_field("ETag", version.get_entity_tag());
  fields.append_field("Last-Modified", version.get_last_modified());
  fields.append_field("Accept-Ranges", "bytes");
  return attach_producer(response{detail::unchecked_status{requested_range ? 206 : 200}, std::move(fields)},
                         make_producer(range));
}

// Without `sendfile`, a snapshot would be read like the file itself, and so would only take memory.
bool can_use_cached_content(const exchange& current, const file_entry& entry) noexcept {
  return entry.size <= file_cache::max_copied_size || current.can_send_snapshot();
}

/// Returns the cheapest producer for `range` of the open file `source`. `cache` may be null.
detail::producer select_file_producer(const exchange& current, file_cache* cache, os::descriptor source,
                                      std::shared_ptr<file_entry> entry, http::byte_range range) {
  constexpr std::size_t max_single_read_size = std::size_t{64} << 10U;
  if (current.method() == "HEAD") return make_reading_producer(std::move(source), std::move(entry), range);
  if (cache != nullptr && can_use_cached_content(current, *entry)) {
    cache->request_content(*entry, source);
    if (entry->content) return make_slice_producer({entry->content, range.first, range.count});
  }
  if (range.count <= max_single_read_size && !current.get_memory_budget().is_constrained()) {
    if (auto content = copy_to_string(source, range, read_mode::page_cache_only)) {
      return make_slice_producer({std::make_shared<const file_content>(std::move(*content)), 0, range.count});
    }
  }
  return make_reading_producer(std::move(source), std::move(entry), range);
}

response respond_with_file(const request& incoming, const std::string& path) {
  const exchange& current = exchange::from_request(incoming);
  file_cache* const cache = current.get_file_cache();
  const file_entry* const loaded = cache != nullptr ? cache->find_loaded_entry(path.c_str()) : nullptr;
  if (loaded != nullptr && can_use_cached_content(current, *loaded)) {
    return make_file_response(incoming, path, *loaded, [loaded](http::byte_range range) {
      return make_slice_producer({loaded->content, range.first, range.count});
    });
  }

  // Without O_NONBLOCK, opening a FIFO would block the event loop.
  os::descriptor source{::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)};
  if (!source && std::ranges::contains(std::array{ENOENT, ENOTDIR, ENAMETOOLONG}, errno))
    return error(404, "not found");
  struct stat status{};
  os::check_syscall(source ? ::fstat(source.get(), &status) : -1, "cannot open the file");
  if (!S_ISREG(status.st_mode)) return error(404, "not found");

  const auto entry = cache != nullptr ? cache->get_entry(source, status) : std::make_shared<file_entry>(source, status);
  return make_file_response(incoming, path, *entry, [&](http::byte_range range) {
    return select_file_producer(current, cache, std::move(source), entry, range);
  });
}

}  // namespace

response file(const request& incoming, const std::filesystem::path& path) {
  return respond_with_file(incoming, path.native());
}

response file(const request& incoming, const std::filesystem::path& directory, std::string_view name) {
  if (!http::is_public_path(name)) return error(404, "not found");
  return respond_with_file(incoming, http::join_path(directory.native(), name));
}

}  // namespace lastcall
