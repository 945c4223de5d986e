#pragma once

#include <nghttp2/nghttp2.h>

#include "io/block_cache.hpp"

namespace lastcall {

/// Returns an allocator for nghttp2 that takes its blocks from `cache`, which must outlive the nghttp2 session.
[[nodiscard]] nghttp2_mem make_http2_allocator(block_cache& cache) noexcept;

}  // namespace lastcall
