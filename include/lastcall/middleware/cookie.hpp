#pragma once

#include <concepts>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/cookie_options.hpp>
#include <lastcall/http/request.hpp>
#include <lastcall/http/response.hpp>
#include <lastcall/middleware/signing_keys.hpp>

namespace lastcall {

/// The name and attributes of one cookie. Declare it once, and use it to read, set and remove the cookie, so that the
/// attributes always agree. It is immutable, and so thread-safe.
class cookie {
 public:
  /// Throws `std::invalid_argument` if `name` is not a token, or if a browser would reject `options`, as it does for a
  /// `__Host-` cookie with a domain.
  explicit cookie(std::string name, cookie_options options = {});

  /// Returns the percent-decoded value, or `std::nullopt` if `incoming` has no such cookie. Throws an `http_error` with
  /// status 400 if the value is malformed or is not a `T`. Cookies with other names are never validated.
  template <text_readable T = std::string>
  [[nodiscard]] std::optional<T> get(const request& incoming) const {
    const auto text = find_value(incoming);
    return text ? std::optional<T>{parse_value<T>(*text)} : std::nullopt;
  }

  /// Like `get`, but throws an `http_error` with status 401 and the reason where `get` would return `std::nullopt`.
  template <text_readable T = std::string>
  [[nodiscard]] T require(const request& incoming) const {
    return parse_value<T>(get_required_value(incoming));
  }

  /// Adds a `Set-Cookie` header to `outgoing`, and returns `outgoing`. `value` is percent-encoded, and so can contain
  /// any bytes. Throws `std::length_error` if the name and the encoded value exceed the browsers' limit of 4096 bytes.
  template <class Response>
    requires std::same_as<std::remove_reference_t<Response>, response>
  Response set(const request& incoming, Response&& outgoing, std::string_view value) const {
    outgoing.add_header("Set-Cookie", format_set_header(incoming, value));
    return std::forward<Response>(outgoing);
  }

  /// Adds a `Set-Cookie` header that deletes the cookie to `outgoing`, and returns `outgoing`.
  template <class Response>
    requires std::same_as<std::remove_reference_t<Response>, response>
  Response remove(const request& incoming, Response&& outgoing) const {
    outgoing.add_header("Set-Cookie", format_removal_header(incoming));
    return std::forward<Response>(outgoing);
  }

 protected:
  cookie(std::string name, cookie_options options, signing_keys keys);

 private:
  template <text_readable T>
  [[nodiscard]] T parse_value(std::string_view text) const {
    auto value = from_text<T>::parse(text);
    if (!value) reject_value(400, std::string{"must be "} + from_text<T>::expected());
    return std::move(*value);
  }

  [[noreturn]] void reject_value(int status, std::string_view problem) const;
  [[nodiscard]] std::optional<std::string> find_value(const request& incoming) const;
  [[nodiscard]] std::string get_required_value(const request& incoming) const;
  [[nodiscard]] std::string format_set_header(const request& incoming, std::string_view value) const;
  [[nodiscard]] std::string format_removal_header(const request& incoming) const;

  std::string name_;
  cookie_options options_;
  std::optional<signing_keys> keys_;  ///< It is unset for a cookie with no signature.
};

/// A cookie that the client can read but cannot forge. An HMAC-SHA256 covers its name, its value and its expiry time,
/// which is after `options.max_age`, or after 24 hours if that is unset. A cookie that is malformed, forged or expired
/// counts as absent. If `keys` is empty, `get`, `require` and `set` throw `std::logic_error`.
class signed_cookie : public cookie {
 public:
  signed_cookie(std::string name, signing_keys keys, cookie_options options = {})
      : cookie{std::move(name), std::move(options), std::move(keys)} {}
};

}  // namespace lastcall
