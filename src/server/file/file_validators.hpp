#pragma once

#include <sys/stat.h>

#include "http/message/file_headers.hpp"
#include "os/descriptor.hpp"

namespace lastcall {

/// Returns the validators of the open regular file `source`, whose fstat result is `status`. Thread-safe.
///
/// Reproducible builds give every version of a file the same modification time, so the entity tag cannot rely on it:
/// - Up to 8 MiB, the tag is a digest of the content. It is cached, and equal on every replica.
/// - A larger file would block the event loop for too long. If its modification time has a fractional second, which a
///   fixed one does not, the tag covers that time, the size and both ends of the content.
/// - Otherwise, the tag covers the inode and its change time, and so differs between replicas.
http::file_validators get_file_validators(const os::descriptor& source, const struct stat& status);

}  // namespace lastcall
