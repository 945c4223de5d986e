#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <utility>

#include <lastcall/http/response.hpp>

#include "io/byte_pipe.hpp"
#include "io/file_slice.hpp"

namespace lastcall {

class exchange;

/// Produces what follows the head of a response: a stream, a subscription or a WebSocket.
struct detail::producer {
  /// Writes the body to the pipe. The head is sent once this function has called `mark_started` on the pipe.
  std::move_only_function<task<>(exchange&, const std::shared_ptr<byte_pipe>&)> run;
  std::optional<std::uint64_t> length;  ///< The value for `Content-Length`, if it is known.
  bool is_blocking = false;
  std::shared_ptr<void> pool_reservation;  ///< Reserves the handler's pool thread until the producer is queued.
  bool has_started = false;                ///< Copies of a response share one producer, which can run only once.
  file_slice stored_body{};                ///< The whole body, if it is in memory. See `exchange::find_stored_body`.
};

/// Returns `head` with `body_producer` as the source of its body.
inline response attach_producer(response head, detail::producer body_producer) {
  head.set_producer(std::make_shared<detail::producer>(std::move(body_producer)));
  return head;
}

}  // namespace lastcall
