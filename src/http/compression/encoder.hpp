#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>

#include <lastcall/http/body_filter.hpp>

#include "http/compression/negotiation.hpp"

namespace lastcall::http {

/// A compressor that can be reused for one body after another. It flushes at the end of each chunk, so that the client
/// can decode all input so far. Its functions throw `std::bad_alloc` if the library cannot allocate its state.
class encoder : public body_filter {
 public:
  /// Discards the state of the previous body. If `length` is set, the body must have exactly that size.
  virtual void begin_body(std::optional<std::uint64_t> length) = 0;
};

/// Returns the greatest level of `coding`. The least is 1.
[[nodiscard]] int get_max_level(content_coding coding) noexcept;

/// Returns an encoder, on which `begin_body` must be called next.
[[nodiscard]] std::unique_ptr<encoder> make_encoder(content_coding coding, int level);

}  // namespace lastcall::http
