#pragma once

#include <algorithm>
#include <concepts>
#include <memory>
#include <optional>
#include <span>
#include <stop_token>
#include <string>
#include <string_view>
#include <typeinfo>
#include <utility>
#include <vector>

#include <lastcall/core/from_text.hpp>
#include <lastcall/core/log.hpp>
#include <lastcall/core/time.hpp>
#include <lastcall/http/error.hpp>
#include <lastcall/http/form.hpp>
#include <lastcall/http/header_list.hpp>
#include <lastcall/http/json_read.hpp>

namespace lastcall {

class request;

namespace detail {

/// The data of a request, which a codec and the router fill in. The views point into `head` and `trailer_section`.
struct request_parts {
  std::string head;
  std::string trailer_section;
  std::string_view method;
  std::string_view target;
  std::string_view path;
  std::string_view query;
  std::vector<header_field> headers;
  std::vector<header_field> trailers;
  std::string body;
  std::span<const std::string> parameter_names;
  std::vector<std::string_view> parameters;
  std::size_t max_json_depth = 32;
  int version = 11;           ///< 10 for HTTP/1.0, 11 for HTTP/1.1, or 20 for HTTP/2.
  request* origin = nullptr;  ///< The server's object for this request. A snapshot of the request also points to it.
};

/// The values that `request::set` has stored, in order.
using request_values = std::vector<std::pair<const std::type_info*, std::shared_ptr<void>>>;

/// Adds the fields of `request::add_log_field` among `values` to `fields`. Each replaces a field with the same key.
void append_log_fields(std::span<const request_values::value_type> values, log_fields& fields);

inline const request_parts& get_parts(const request& incoming) noexcept;

template <class T, template <class...> class Template>
inline constexpr bool is_instance_of = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance_of<Template<Arguments...>, Template> = true;

}  // namespace detail

/// An HTTP request. The object and every view that it returns stay valid until the handler and all middleware have
/// returned. Reading a parameter or a body of the wrong type throws an `http_error` with status 400 that names the
/// field.
class request {
 public:
  request(const request&) = delete;
  request& operator=(const request&) = delete;

  [[nodiscard]] std::string_view method() const noexcept { return parts_.method; }
  /// Returns the path and the query as the client sent them.
  [[nodiscard]] std::string_view target() const noexcept { return parts_.target; }
  /// Returns the path without percent-decoding. For access control use a group or `pattern()` instead, because
  /// `/%61dmin` is routed as `/admin`.
  [[nodiscard]] std::string_view path() const noexcept { return parts_.path; }
  /// Returns the pattern of the matched route, such as "/notes/{id}", or an empty view if no route matched.
  [[nodiscard]] virtual std::string_view pattern() const noexcept = 0;
  /// Returns the client's IP address, or an empty string on a Unix socket. If the connection comes from one of
  /// `TRUSTED_PROXIES`, it is the last address in `X-Forwarded-For` that is not a trusted proxy.
  [[nodiscard]] virtual std::string peer() const = 0;

  /// Returns an id for logs: the client's `X-Request-Id` if it is one token of at most 128 characters, and otherwise 16
  /// hexadecimal digits.
  [[nodiscard]] virtual std::string id() const = 0;

  /// Returns true if the request arrived over TLS. If the connection comes from one of `TRUSTED_PROXIES`,
  /// `X-Forwarded-Proto` takes precedence.
  [[nodiscard]] virtual bool secure() const noexcept = 0;
  /// Returns "https" if `secure()` is true, and otherwise "http".
  [[nodiscard]] std::string_view scheme() const noexcept { return secure() ? "https" : "http"; }
  /// Returns the subject of the client's verified certificate, such as "CN=billing,O=Shop", or an empty view if the
  /// client presented none.
  [[nodiscard]] virtual std::string_view client_certificate() const noexcept = 0;

  /// Returns the value of the first header named `name`, in any case, or `std::nullopt`. It does not search the
  /// trailers.
  [[nodiscard]] std::optional<std::string_view> header(std::string_view name) const noexcept;
  /// Returns all headers in the order of their arrival.
  [[nodiscard]] std::span<const header_field> headers() const noexcept { return parts_.headers; }
  /// Returns the trailers. The span is empty until the whole body has been read.
  [[nodiscard]] std::span<const header_field> trailers() const noexcept { return parts_.trailers; }

  /// Returns the complete body, which the handler may move from. It is empty if the handler takes an `upload`.
  [[nodiscard]] std::string& body() noexcept { return parts_.body; }
  [[nodiscard]] const std::string& body() const noexcept { return parts_.body; }

  /// Parses the body with `from_json`, which throws an `http_error` with status 400 for invalid input.
  template <class T>
  [[nodiscard]] T json() const {
    return from_json<T>(parts_.body, parts_.max_json_depth);
  }

  /// Parses a URL-encoded body with `from_form`. Throws an `http_error` with status 415 for another `Content-Type`, or
  /// with status 400 that lists the invalid fields.
  template <class T>
  [[nodiscard]] T form() const {
    detail::require_form_body(*this);
    return from_form<T>(parts_.body);
  }

  /// Returns the percent-decoded value of `{name}` in the route's pattern. Throws `std::logic_error` if the pattern has
  /// no such parameter.
  template <text_readable T = std::string>
  [[nodiscard]] T param(std::string_view name) const {
    return parse_parameter<T>("path", name, get_path_parameter(name));
  }

  /// Returns the first query parameter named `name`, decoded as a browser encodes it: a `%` that begins no escape is
  /// literal.
  ///
  /// The parameter is required unless `T` is a `std::optional`, or a `std::vector`, which collects all parameters named
  /// `name`. For those two, an empty value counts as absent unless the element type is `std::string`.
  template <class T = std::string>
  [[nodiscard]] T query(std::string_view name) const {
    std::size_t position = 0;
    if constexpr (detail::is_instance_of<T, std::vector>) {
      T values;
      while (auto value = parse_next_query_value<typename T::value_type>(name, position)) {
        values.push_back(std::move(*value));
      }
      return values;
    } else if constexpr (detail::is_instance_of<T, std::optional>) {
      return parse_next_query_value<typename T::value_type>(name, position);
    } else {
      const auto text = find_next_query_value(name, position);
      if (!text) reject_parameter("query", name, "is missing");
      return parse_parameter<T>("query", name, *text);
    }
  }

  /// Returns `fallback` if the parameter is absent, or if it is empty and `T` is not `std::string`.
  template <text_readable T>
  [[nodiscard]] T query(std::string_view name, T fallback) const {
    return query<std::optional<T>>(name).value_or(std::move(fallback));
  }

  [[nodiscard]] std::string query(std::string_view name, const char* fallback) const;

  /// Stores `value` for later middleware and the handler, and returns a reference to it. A later value of type `T`
  /// hides an earlier one.
  template <class T>
  T& set(T value) {
    auto stored = std::make_shared<T>(std::move(value));
    values_.emplace_back(&typeid(T), stored);
    return *stored;
  }

  /// Returns the last `T` that was passed to `set`, or null if there is none.
  template <class T>
  [[nodiscard]] T* find() const noexcept {
    return static_cast<T*>(find_value(typeid(T)));
  }

  /// Returns the last `T` that was passed to `set`. Throws `std::logic_error` if there is none.
  template <class T>
  [[nodiscard]] T& get() const {
    return *static_cast<T*>(get_required_value(typeid(T)));
  }

  /// Adds a field to this request's line in the access log. `value` is a string, a number or a `bool`. A later value
  /// for `key` replaces an earlier one.
  template <class T>
  void add_log_field(std::string key, T value) {
    set(log_field{std::move(key), std::move(value)});
  }

  /// Returns true if the client has closed its side of the connection. After a half-close it may still be waiting, so
  /// the server sends the response regardless.
  [[nodiscard]] virtual bool client_left() const noexcept = 0;
  /// Returns true if the handler should return early because of its route's timeout, drain policy or budget,
  /// `cancel_on_leave`, or the cut.
  [[nodiscard]] virtual bool cancelled() const noexcept = 0;
  /// Returns a token that fires on cancellation, on the request's event loop. A plain handler blocks that loop, so it
  /// must poll `cancelled` instead.
  [[nodiscard]] virtual std::stop_token stop_token() const noexcept = 0;
  /// Returns the time until a deadline cancels the request, or `duration::max()` if there is no deadline. A stop can
  /// shorten it.
  [[nodiscard]] virtual duration time_left() const = 0;

 protected:
  request() = default;
  ~request() = default;

  detail::request_parts parts_;
  detail::request_values values_;

 private:
  friend const detail::request_parts& detail::get_parts(const request& incoming) noexcept;

  template <text_readable T>
  static T parse_parameter(std::string_view location, std::string_view name, std::string_view text) {
    auto value = from_text<T>::parse(text);
    if (!value) reject_parameter(location, name, std::string{"must be "} + from_text<T>::expected());
    return std::move(*value);
  }

  /// Skips empty values unless `T` is a string, because a form submits a blank input as `name=`.
  template <text_readable T>
  std::optional<T> parse_next_query_value(std::string_view name, std::size_t& position) const {
    while (const auto text = find_next_query_value(name, position)) {
      if (std::same_as<T, std::string> || !text->empty()) return parse_parameter<T>("query", name, *text);
    }
    return std::nullopt;
  }

  [[noreturn]] static void reject_parameter(std::string_view location, std::string_view name, std::string_view problem);
  [[nodiscard]] std::string get_path_parameter(std::string_view name) const;
  std::optional<std::string> find_next_query_value(std::string_view name, std::size_t& position) const;
  [[nodiscard]] void* find_value(const std::type_info& type) const noexcept;
  [[nodiscard]] void* get_required_value(const std::type_info& type) const;
};

inline const detail::request_parts& detail::get_parts(const request& incoming) noexcept {
  return incoming.parts_;
}

}  // namespace lastcall
