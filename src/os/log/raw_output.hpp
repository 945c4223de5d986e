#pragma once

#include <cstddef>
#include <string_view>

namespace lastcall::os {

/// Blocks SIGPIPE and SIGXFSZ on this thread, so that a closed pipe or a file size limit only fails its writes,
/// whatever their dispositions are. Async-signal-safe.
void block_sigpipe() noexcept;

/// Writes `bytes`, blocking until the reader accepts them. Returns the number of bytes written; if that is less than
/// `bytes.size()`, `errno` has the error. It is async-signal-safe.
std::size_t write_all(int descriptor, std::string_view bytes) noexcept;

/// Doubles the kernel buffer of a pipe or a socket, up to 1 MiB, so that a write proceeds without waiting for the
/// reader, which can read it after this process has exited. Does nothing for other descriptors. Async-signal-safe.
void grow_output_buffer(int descriptor) noexcept;

}  // namespace lastcall::os
