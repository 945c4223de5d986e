#pragma once

#include <memory>
#include <optional>
#include <string>

#include <lastcall/http/request.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall {

class byte_pipe;

/// Reads a request body as it arrives. A coroutine handler that takes an `upload&` as its second parameter starts as
/// soon as the head has been parsed. Backpressure pauses the client while the handler does not read. `max_body_bytes`
/// still applies.
class upload {
 public:
  explicit upload(request& incoming);

  /// Returns the next chunk, which is never empty, or `nullopt` at the end of the body. Throws if the body is too
  /// large, malformed, stalled or truncated, or if the request is cancelled, so a partial body never appears complete.
  [[nodiscard]] task<std::optional<std::string>> read() const;

 private:
  std::shared_ptr<byte_pipe> pipe_;
};

/// The equivalent of `upload` for a blocking handler.
class blocking_upload {
 public:
  explicit blocking_upload(request& incoming);

  /// Behaves as `upload::read`, but blocks the thread until a chunk arrives.
  [[nodiscard]] std::optional<std::string> read() const;

 private:
  std::shared_ptr<byte_pipe> pipe_;
};

}  // namespace lastcall
