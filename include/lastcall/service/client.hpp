#pragma once

#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/client/call_methods.hpp>     // IWYU pragma: export
#include <lastcall/client/client_response.hpp>  // IWYU pragma: export
#include <lastcall/client/url.hpp>              // IWYU pragma: export
#include <lastcall/service/service.hpp>

namespace lastcall {

namespace detail {
class client_state;
}  // namespace detail

/// The equivalent of `client_stream` for blocking code. Use it on one thread at a time.
class blocking_client_stream : public client_response_head {
 public:
  blocking_client_stream(client_response_head head, std::shared_ptr<http_client::call> source,
                         std::optional<std::stop_token> cancel) noexcept
      : client_response_head{std::move(head)}, call_{std::move(source)}, cancel_{std::move(cancel)} {}

  /// Behaves as `client_stream::read`, but blocks the thread until a chunk arrives.
  [[nodiscard]] std::optional<std::string> read() const;

 private:
  std::shared_ptr<http_client::call> call_;
  std::optional<std::stop_token> cancel_;
};

/// The equivalent of `client` for blocking code. Its `call_methods` block the thread, and return a `client_response` or
/// a `blocking_client_stream`. They throw `std::logic_error` on an event loop.
class blocking_client : public call_methods {
 private:
  friend class call_methods;
  friend class client;

  blocking_client(std::shared_ptr<detail::client_state> state, std::optional<std::stop_token> cancel) noexcept
      : state_{std::move(state)}, cancel_{std::move(cancel)} {}

  [[nodiscard]] client_response send_call(const detail::call_arguments& arguments) const;
  [[nodiscard]] blocking_client_stream open_call(const detail::call_arguments& arguments) const;

  std::shared_ptr<detail::client_state> state_;
  std::optional<std::stop_token> cancel_;
};

/// A copyable, thread-safe handle to an HTTP/1.1 client that has a connection pool on each event loop of a service. Its
/// `call_methods` return a `task` of a `client_response` or a `client_stream`. A call is cancelled with the coroutine
/// that awaits it, and so ends by the deadline of its request, task or hook.
///
/// The client is a resource: it opens in the order of its creation, and closes after all work has ended and all later
/// resources have closed. A call at any other time throws `std::logic_error`.
class client : public call_methods {
 public:
  /// `base_url` is "http://host[:port][/path]", the same with "https", or "unix:/path/to/socket". If it is empty, each
  /// call needs an absolute URL. If `base_url` or `options` is invalid, `app` fails to start as for an invalid setting.
  /// Throws `std::logic_error` if `app` has started.
  explicit client(service& app, std::string_view base_url = {}, client_options options = {});

  /// Returns a handle for blocking code. A call is cancelled with the handler, task, hook or step that makes it.
  [[nodiscard]] blocking_client blocking() const noexcept { return {state_, std::nullopt}; }
  /// Returns a handle whose calls are cancelled only by `cancel`. With an empty token they are shielded.
  [[nodiscard]] blocking_client blocking(std::stop_token cancel) const noexcept { return {state_, std::move(cancel)}; }

 private:
  friend class call_methods;

  [[nodiscard]] task<client_response> send_call(const detail::call_arguments& arguments) const;
  [[nodiscard]] task<client_stream> open_call(const detail::call_arguments& arguments) const;

  std::shared_ptr<detail::client_state> state_;
};

}  // namespace lastcall
