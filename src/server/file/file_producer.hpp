#pragma once

// The producers of the body of a file response.

#include <memory>

#include "http/message/file_headers.hpp"
#include "io/file_slice.hpp"
#include "os/descriptor.hpp"
#include "server/file/file_cache.hpp"
#include "server/request/producer.hpp"

namespace lastcall {

/// Returns a producer for a body that is already in memory. It runs only if the session cannot send `slice` directly.
detail::producer make_slice_producer(file_slice slice);

/// Returns a producer that reads `range` from `source` as the client accepts it. It fails if the file is truncated or
/// overwritten after the version `entry`.
detail::producer make_reading_producer(os::descriptor source, std::shared_ptr<file_entry> entry,
                                       http::byte_range range);

}  // namespace lastcall
