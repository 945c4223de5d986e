#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>

#include <lastcall/client/client_response.hpp>

#include "client/call/active_call.hpp"
#include "client/call/connector.hpp"
#include "client/call/outgoing_request.hpp"
#include "client/call/response_body.hpp"

namespace lastcall::http_client {

enum class response_mode : bool { buffered, streamed };

/// One call, from its first connection through its redirects to the end of its response. Use it only on the event loop
/// of its `loop_client`, and await one operation at a time, in this order:
///
/// 1. For a streamed request body, `send_body`. Alternatively `begin_body`, and `write_body` until that returns false.
/// 2. `receive_response`.
/// 3. `take_response` in the buffered mode. In the streamed mode, `take_head` and then `read_body`.
///
/// Each operation has the call's timeout, and throws `timeout_error` or `upstream_error`.
class call {
 public:
  using chunk = std::optional<std::string>;

  call(std::shared_ptr<loop_client> owner, outgoing_request outgoing, response_mode mode);

  /// Returns a call that any thread may release, even after the client has been closed.
  [[nodiscard]] static std::shared_ptr<call> make_shared_call(std::shared_ptr<loop_client> owner,
                                                              outgoing_request outgoing, response_mode mode);
  /// Thread-safe.
  [[nodiscard]] loop_client& get_client() const noexcept { return active_.get_client(); }

  /// Sends the chunks of `source`, until it ends or the server has responded.
  [[nodiscard]] task<> send_body(std::move_only_function<task<chunk>()> source);
  /// Connects, and sends the head of a request with a streamed body.
  [[nodiscard]] task<> begin_body();
  /// Sends `data`, or ends the body if it is nullopt. Returns true if the server expects another chunk. Throws
  /// `std::length_error` if the body does not have the stated length.
  [[nodiscard]] task<bool> write_body(chunk data);

  /// Waits for the whole final response, or for its head in the streamed mode.
  [[nodiscard]] task<> receive_response();
  [[nodiscard]] client_response take_response();
  [[nodiscard]] client_response_head take_head();
  /// Returns the next chunk, which is never empty, or nullopt at the end of the body.
  [[nodiscard]] task<chunk> read_body();

 private:
  /// The progress of the current request. A resend or a redirect returns it to `unsent`.
  enum class attempt_state : std::uint8_t {
    unsent,
    awaiting_head,
    unread,      ///< The server has closed the connection, and provably never read the request.
    redirected,  ///< The head is a redirect that will be followed.
    reading_body,
  };

  [[nodiscard]] response_body make_empty_body() noexcept;
  void send_head();
  void send_buffered_body();
  /// Returns true until the response shows that the server does not need the rest of the request body.
  [[nodiscard]] bool accepts_more_body() const noexcept;
  void send_chunk(chunk data);
  /// Sends, receives and decodes a bounded amount without waiting.
  void transfer();
  void receive_input();
  void process_head();
  /// Waits until `transfer` can make progress.
  [[nodiscard]] task<> await_progress();
  void follow_redirect();

  outgoing_request request_;
  active_call active_;
  connector connector_;
  response_mode mode_;
  response_body body_;
  client_response_head head_;
  std::uint64_t sent_body_bytes_ = 0;
  attempt_state state_ = attempt_state::unsent;
  bool was_redirected_ = false;
};

}  // namespace lastcall::http_client
