#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/http/error.hpp>
#include <lastcall/http/header_list.hpp>
#include <lastcall/http/json_read.hpp>
#include <lastcall/http/response.hpp>
#include <lastcall/http/upstream_error.hpp>
#include <lastcall/io/task.hpp>

namespace lastcall {

namespace http_client {
class call;
}  // namespace http_client

/// The status and the headers with which a server has responded to a call.
class client_response_head {
 public:
  [[nodiscard]] int status() const noexcept { return status_; }
  /// Returns true if the status is from 200 to 299.
  [[nodiscard]] bool ok() const noexcept { return status_ >= 200 && status_ <= 299; }
  /// Throws `upstream_error` unless `ok()` is true.
  void require_ok() const;

  /// Returns the value of the first header named `name`, in any case, or `std::nullopt`.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const noexcept {
    return headers_.find_value(name);
  }
  /// Returns the end-to-end headers. A body that the client has decompressed has no `Content-Encoding` and no
  /// `Content-Length`.
  [[nodiscard]] const header_list& headers() const noexcept { return headers_; }
  /// Returns the URL to which the last redirect led, or an empty string if none was followed.
  [[nodiscard]] const std::string& redirected_url() const noexcept { return redirected_url_; }

 protected:
  /// Throws an `upstream_error` that names the call and `cause`.
  [[noreturn]] void reject_response(std::string_view cause) const;

 private:
  friend class http_client::call;

  int status_ = 0;
  header_list headers_;
  std::string call_name_;
  std::string redirected_url_;
};

/// The complete response to a call.
class client_response : public client_response_head {
 public:
  /// Returns the body, which the caller may move from.
  [[nodiscard]] std::string& body() noexcept { return body_; }
  [[nodiscard]] const std::string& body() const noexcept { return body_; }

  /// Parses the body with `from_json`. Throws `upstream_error` if the status is not 2xx or the body is not a valid `T`.
  template <class T>
  [[nodiscard]] T json(std::size_t max_depth = 32) const {
    require_ok();
    return error_json<T>(max_depth);
  }

  /// Like `json`, but accepts any status, so that it can parse the body of an error response.
  template <class T>
  [[nodiscard]] T error_json(std::size_t max_depth = 32) const {
    try {
      return from_json<T>(body_, max_depth);
    } catch (const http_error& failure) {
      reject_response(std::string{"the response body is invalid: "} + failure.what());
    }
  }

  /// Returns a response for a handler, with this status, body, `Content-Type` and `Content-Encoding`. A 503 becomes
  /// 502, because a 503 tells the handler's client that the handler never ran. Throws `upstream_error` for a status
  /// above 599.
  [[nodiscard]] response to_response() const&;
  [[nodiscard]] response to_response() &&;

 private:
  friend class http_client::call;

  [[nodiscard]] response make_response(std::string content) const;

  std::string body_;
  std::shared_ptr<void> memory_charge_;  ///< It counts `body_` against `limits::max_buffered_bytes`.
};

/// A response whose body a coroutine reads as it arrives. The server is paused while nothing is read. Destroying the
/// stream before the end of the body closes its connection.
class client_stream : public client_response_head {
 public:
  client_stream(client_response_head head, std::shared_ptr<http_client::call> source) noexcept
      : client_response_head{std::move(head)}, call_{std::move(source)} {}

  /// Returns the next chunk, which is never empty, or `nullopt` at the end of the body. Throws `upstream_error` if the
  /// body is truncated or malformed, and `timeout_error` if no chunk arrives within the call's timeout. Call it only on
  /// the event loop that opened the stream.
  [[nodiscard]] task<std::optional<std::string>> read() const;

 private:
  std::shared_ptr<http_client::call> call_;
};

}  // namespace lastcall
