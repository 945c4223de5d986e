#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace lastcall {

/// Transforms the body of one response while it is sent. See `response::add_body_filter`. The server never calls a
/// filter concurrently, but successive calls can be on different threads.
class body_filter {
 public:
  body_filter() = default;
  body_filter(const body_filter&) = delete;
  body_filter& operator=(const body_filter&) = delete;
  virtual ~body_filter() = default;

  /// Appends the result for `input` to `output`, which is sent at once. `input` is a part of the body, and its bounds
  /// need not be those of a write. It is empty only if `is_last` is true. An exception fails the request.
  virtual void process_chunk(std::string_view input, bool is_last, std::string& output) = 0;

  /// Returns the size of the filter's state in bytes, which is charged to `MAX_BUFFERED_BYTES`.
  [[nodiscard]] virtual std::size_t get_memory_usage() const noexcept { return 0; }
  /// Returns the size of the largest input that may be processed on an event loop. A larger one goes to a thread.
  [[nodiscard]] virtual std::size_t get_max_inline_size() const noexcept { return std::size_t{64} << 10U; }
};

/// Returns a new filter, which must not be null, for a body of `length` bytes or of unknown length.
using body_filter_factory = std::function<std::unique_ptr<body_filter>(std::optional<std::uint64_t> length)>;

}  // namespace lastcall
