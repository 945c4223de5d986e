#pragma once

#include <concepts>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <lastcall/http/body_filter.hpp>
#include <lastcall/http/error.hpp>
#include <lastcall/http/header_list.hpp>
#include <lastcall/http/json_write.hpp>

namespace lastcall {

namespace detail {

/// A status from 100 to 999. An upgrade, an interim response or a proxied response needs one that a handler cannot set.
struct unchecked_status {
  /// It is explicit, so that `response({200}, fields)` cannot bypass the validation of headers.
  explicit constexpr unchecked_status(int value) noexcept : code{value} {}

  int code;
};

/// Generates a streamed body. The server defines it, and the codecs treat it as opaque.
struct producer;

/// Text such as a `std::string_view`, which does not convert implicitly to a `std::string`.
template <class T>
concept text_view = std::convertible_to<const T&, std::string_view> && !std::convertible_to<const T&, std::string>;

}  // namespace detail

/// An HTTP response: a status, headers, and a body that is either buffered or streamed. The server adds `Date` and the
/// framing headers. Copies of a streamed response share the stream, and only one of them can be sent.
class response {
 public:
  /// Creates a 200 response with an empty body.
  response() = default;
  response(const response& other);
  response(response&&) noexcept = default;
  response& operator=(const response& other);
  response& operator=(response&&) noexcept = default;
  ~response();
  /// Creates a response with an empty body. Throws `std::invalid_argument` if `status` is outside 200 to 599.
  explicit response(int status) : status_{validate_status(status)} {}
  /// Throws `std::invalid_argument` if `status` is outside 200 to 599, or if `content_type` has a control character.
  response(int status, std::string body, std::string_view content_type);
  template <detail::text_view View>
  response(int status, const View& body, std::string_view content_type)
      : response{status, std::string{body}, content_type} {}
  /// Allocates nothing. `text`, `html`, `bytes` and `json` use it.
  response(int status, std::string&& body, detail::static_media_type content_type)
      : status_{validate_status(status)}, headers_{content_type}, body_{std::move(body)} {}
  /// Creates a response with an empty body. `fields` must not contain a header that the server generates.
  explicit response(detail::unchecked_status status, header_list fields = {}) noexcept
      : status_{status.code}, headers_{std::move(fields)} {}

  [[nodiscard]] int status() const noexcept { return status_; }
  /// Throws `std::invalid_argument` if `status` is outside 200 to 599.
  template <class Self>
  Self&& set_status(this Self&& self, int status) {
    self.status_ = validate_status(status);
    return std::forward<Self>(self);
  }

  /// Returns the value of the first header named `name`, in any case, or `std::nullopt` if there is none. The view is
  /// valid until the headers are modified.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const noexcept {
    return headers_.find_value(name);
  }
  /// Returns all headers except those that the server generates.
  [[nodiscard]] const header_list& headers() const noexcept { return headers_; }

  /// Sets a header, and removes all others named `name`. Throws `std::invalid_argument` if `name` is not a token or
  /// `value` has a control character, which prevents response splitting.
  ///
  /// `Connection: close` closes an HTTP/1 connection after this response. Apart from that, the call is ignored for the
  /// headers that the server generates: `Connection`, `Content-Length`, `Date`, `Keep-Alive` and `Transfer-Encoding`.
  template <class Self>
  Self&& set_header(this Self&& self, std::string_view name, std::string_view value) {
    self.store_header(name, value, duplicate_policy::replace);
    return std::forward<Self>(self);
  }

  /// Like `set_header`, but keeps the other headers named `name`, as `Set-Cookie` requires. `Content-Type` is always
  /// replaced.
  template <class Self>
  Self&& add_header(this Self&& self, std::string_view name, std::string_view value) {
    self.store_header(name, value, duplicate_policy::append);
    return std::forward<Self>(self);
  }

  /// Removes all headers named `name`, in any case. Removing `Connection` undoes `Connection: close`.
  template <class Self>
  Self&& remove_header(this Self&& self, std::string_view name) {
    self.erase_header(name);
    return std::forward<Self>(self);
  }

  /// Adds the request header `name` to `Vary`, unless `Vary` already has it or is `*`.
  template <class Self>
  Self&& add_vary(this Self&& self, std::string_view name) {
    self.merge_vary(name);
    return std::forward<Self>(self);
  }

  /// Returns true if `Connection: close` has been set.
  [[nodiscard]] bool closes_connection() const noexcept { return closes_connection_; }

  /// Returns the buffered body. For a streamed response it returns an empty string, and modifying that has no effect.
  [[nodiscard]] std::string& body() noexcept {
    auto* const buffered = std::get_if<std::string>(&body_);
    return buffered != nullptr ? *buffered : get_placeholder_body();
  }
  [[nodiscard]] const std::string& body() const noexcept {
    const auto* const buffered = std::get_if<std::string>(&body_);
    return buffered != nullptr ? *buffered : get_placeholder_body();
  }

  /// Returns true if the body is generated after the head has been sent, as for a stream, a file or a WebSocket.
  [[nodiscard]] bool is_streamed() const noexcept { return std::holds_alternative<streamed_body>(body_); }
  /// Returns the producer of a streamed body, or null for a buffered body.
  [[nodiscard]] std::shared_ptr<detail::producer> get_producer() const noexcept {
    const auto* const streamed = std::get_if<streamed_body>(&body_);
    return streamed != nullptr ? *streamed : nullptr;
  }
  /// Replaces the body with a streamed one. `source` must not be null.
  void set_producer(std::shared_ptr<detail::producer> source) noexcept { body_ = std::move(source); }

  /// Passes the body through a filter from `factory` when it is sent, after all middleware and any earlier filters. It
  /// works for a buffered body, a stream, a file and a subscription, and is ignored for a status that has no body.
  /// Unless the body is buffered and small, the response then has no `Content-Length`.
  void add_body_filter(body_filter_factory factory);
  void remove_body_filters() noexcept { filter_factory_.reset(); }
  /// Returns a factory for the chain of all filters, or null if there is none.
  [[nodiscard]] const body_filter_factory* get_filter_factory() const noexcept { return filter_factory_.get(); }

  /// Returns the arguments of `lastcall::error`, or null if this is another response or the result of `on_error`.
  [[nodiscard]] const error_info* get_error_info() const noexcept { return error_info_.get(); }
  /// Sets the result of `get_error_info`. A response for which it is null does not go through `on_error`.
  void set_error_info(std::shared_ptr<const error_info> details) noexcept { error_info_ = std::move(details); }

  /// Returns the exception from which this response was generated, or null. Middleware can rethrow it to return a
  /// different response.
  [[nodiscard]] const std::exception_ptr& error() const noexcept { return error_; }
  /// Sets the exception that `error` returns. It does not change the status or the body.
  void set_error(std::exception_ptr exception) noexcept { error_ = std::move(exception); }

 private:
  using streamed_body = std::shared_ptr<detail::producer>;
  enum class duplicate_policy : bool { append, replace };

  static int validate_status(int status) {
    if (status < 200 || status > 599) throw_invalid_status(status);
    return status;
  }
  [[noreturn]] static void throw_invalid_status(int status);
  /// Returns a string of the calling thread, which each call clears.
  static std::string& get_placeholder_body() noexcept;
  void store_header(std::string_view name, std::string_view value, duplicate_policy policy);
  void erase_header(std::string_view name);
  void merge_vary(std::string_view name);

  int status_ = 200;
  bool closes_connection_ = false;
  header_list headers_;
  std::variant<std::string, streamed_body> body_;
  std::exception_ptr error_;
  std::shared_ptr<const error_info> error_info_;
  std::shared_ptr<const body_filter_factory> filter_factory_;
};

// Each of the following functions throws `std::invalid_argument` if `status` is outside 200 to 599.

/// Returns a `text/plain; charset=utf-8` response.
inline response text(std::string body, int status = 200) {
  return {status, std::move(body), detail::static_media_type{"text/plain; charset=utf-8"}};
}

/// Returns a `text/html; charset=utf-8` response.
inline response html(std::string body, int status = 200) {
  return {status, std::move(body), detail::static_media_type{"text/html; charset=utf-8"}};
}

/// Returns an `application/octet-stream` response.
inline response bytes(std::string body, int status = 200) {
  return {status, std::move(body), detail::static_media_type{"application/octet-stream"}};
}

/// These three copy `body`, which is a `std::string_view` or converts to one.
template <detail::text_view View>
response text(const View& body, int status = 200) {
  return text(std::string{body}, status);
}
template <detail::text_view View>
response html(const View& body, int status = 200) {
  return html(std::string{body}, status);
}
template <detail::text_view View>
response bytes(const View& body, int status = 200) {
  return bytes(std::string{body}, status);
}

/// Returns an `application/json` response. `value` is a plain struct, a container, or any other argument of `to_json`.
template <class T>
response json(const T& value, int status = 200) {
  return {status, to_json(value), detail::static_media_type{"application/json"}};
}

/// Returns a response with the JSON body `{"error": message}`, which is the format of the server's own errors. The
/// body also has "fields" unless `fields` is empty. An `on_error` handler replaces the body, and keeps the headers.
response error(int status, std::string_view message, std::span<const field_error> fields);
response error(int status, std::string_view message);

/// Returns an empty response with a `Location` header. Throws `std::invalid_argument` if `location` has a control
/// character.
response redirect(std::string_view location, int status = 303);

}  // namespace lastcall
