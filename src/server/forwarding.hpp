#pragma once

// What a reverse proxy needs from the server beyond the public API. This is the only private header of the server that
// the proxy may include, so it must not include any other.
//
// Each `downstream` parameter is the request that the server passed to a coroutine handler. Call these functions on the
// event loop of that request, until both its handler and its `body_producer` have finished.

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>

#include <lastcall/core/time.hpp>
#include <lastcall/http/header_list.hpp>
#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>
#include <lastcall/io/task.hpp>

#include "io/byte_pipe.hpp"
#include "io/event_loop.hpp"
#include "io/memory_budget.hpp"
#include "os/net/address.hpp"

namespace lastcall::forwarding {

// The request.

[[nodiscard]] event_loop& get_event_loop(request& downstream) noexcept;
/// Returns the budget for the buffered bytes of `downstream`, which is the server's `MAX_BUFFERED_BYTES`.
[[nodiscard]] memory_budget& get_memory_budget(request& downstream) noexcept;
/// Returns the peer of the connection. `downstream.peer()` differs from it behind `TRUSTED_PROXIES`.
[[nodiscard]] os::ip_address get_connection_peer(request& downstream) noexcept;
/// Returns 10, 11 or 20.
[[nodiscard]] int get_http_version(request& downstream) noexcept;
/// Returns the pipe that streams the request body, or null if the body is in `downstream.body()`.
[[nodiscard]] const std::shared_ptr<byte_pipe>& get_upload_pipe(request& downstream) noexcept;
/// Returns true if the client uses cleartext HTTP/1, so that body bytes can pass through a `splice_pipe`.
[[nodiscard]] bool can_splice(request& downstream) noexcept;

// Cancellation.

/// Makes the server cancel the handler when the client disconnects. A half-close does not cancel it.
void cancel_on_disconnect(request& downstream) noexcept;
/// Calls `callback` once when the client closes or half-closes, or immediately if it has. Null removes the callback.
void on_client_close(request& downstream, std::function<void()> callback);
/// Cancels `downstream` and counts it as cut. The client receives `replacement`, unless a response has begun.
void cut_request(request& downstream, response replacement);
/// Returns true if `cut_request` or the server's drain deadline has cut `downstream`.
[[nodiscard]] bool is_cut(request& downstream) noexcept;

// The response.

/// Writes the bytes that follow a response head. The server destroys it when its coroutine has finished.
class body_producer {
 public:
  body_producer() = default;
  body_producer(const body_producer&) = delete;
  body_producer& operator=(const body_producer&) = delete;
  virtual ~body_producer() = default;

  /// The server sends the head after `response_pipe->mark_started()`, and aborts the response if the coroutine throws.
  virtual task<> produce_body(const std::shared_ptr<byte_pipe>& response_pipe) = 0;
};

/// Returns `head` with a body that `producer` streams. `length` is its `Content-Length`, if that is known. `producer`
/// may be null for the response to a HEAD request.
[[nodiscard]] response make_streamed_response(response head, std::optional<std::uint64_t> length,
                                              std::unique_ptr<body_producer> producer);
/// Returns an empty event stream with a `retry` field, which makes an `EventSource` reconnect.
[[nodiscard]] response make_reconnect_response();

/// Sends a 1xx response before the final one. An HTTP/1.0 client does not receive it.
void send_interim_response(request& downstream, response interim);
/// Sets the trailers of a streamed response that has no length. Call it before the response pipe ends.
void set_response_trailers(request& downstream, header_list trailers);
/// Makes the server send the content of the response pipe, within this call if possible.
void flush_response(request& downstream);
/// Returns true if the client's socket has not accepted all earlier output. The response pipe must be open.
[[nodiscard]] bool is_output_full(request& downstream) noexcept;
/// Returns true if the response head has been sent, so that its status can no longer change.
[[nodiscard]] bool is_response_committed(request& downstream) noexcept;
/// Returns how many bytes on its connection the client has not acknowledged. The response pipe must be open.
[[nodiscard]] std::size_t get_undelivered_bytes(request& downstream) noexcept;

// Upgraded connections.

enum class tunnel_protocol : std::uint8_t {
  websocket,  ///< The close frames tell the client whether the connection ended normally.
  opaque,     ///< A half-close is forwarded, and an abort resets the connection.
};

/// The state that a `body_producer` shares with the client's connection after a 101 response.
struct tunnel_pipes {
  tunnel_protocol protocol;
  std::shared_ptr<byte_pipe> from_client;
  std::shared_ptr<byte_pipe> to_client;
  /// The producer sets this when it writes message bytes to `to_client`. Only those count as lost if they are not
  /// delivered; ping and close frames do not.
  bool has_message_bytes = false;
};

/// Makes the client's connection copy bytes between its socket and the returned pipes after the 101 response. Call it
/// from `produce_body`, before `response_pipe->mark_started()`.
[[nodiscard]] std::shared_ptr<tunnel_pipes> start_tunnel(request& downstream, std::shared_ptr<byte_pipe> response_pipe,
                                                         tunnel_protocol protocol);
/// Counts `count` WebSocket messages that never ran as rejected, in the report and the metrics.
void count_rejected_messages(request& downstream, std::size_t count) noexcept;
/// Returns how long the server waits for a client's reply to a WebSocket close frame.
[[nodiscard]] duration get_close_handshake_timeout() noexcept;

}  // namespace lastcall::forwarding
