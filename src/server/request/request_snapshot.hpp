#pragma once

#include <stop_token>
#include <string>
#include <string_view>

#include <lastcall/http/request.hpp>

#include "server/request/exchange.hpp"

namespace lastcall {

/// The request that `on_error` and response middleware get for a response of the server itself. The handler can still
/// be running on another thread, so this object shares nothing that a handler modifies: it has no body, and its own
/// list of values.
class request_snapshot final : public request {
 public:
  request_snapshot(exchange& origin, const detail::request_values& values) : origin_{origin} {
    const detail::request_parts& source = origin.get_parts();
    parts_.origin = &origin;
    parts_.method = source.method;
    parts_.target = source.target;
    parts_.path = source.path;
    parts_.query = source.query;
    parts_.headers = source.headers;
    parts_.parameter_names = source.parameter_names;
    parts_.parameters = source.parameters;
    parts_.version = source.version;
    values_ = values;
  }

  [[nodiscard]] std::string_view pattern() const noexcept override { return has_route() ? origin_.pattern() : ""; }
  [[nodiscard]] std::string peer() const override { return origin_.peer(); }
  [[nodiscard]] std::string id() const override { return origin_.id(); }
  [[nodiscard]] bool secure() const noexcept override { return origin_.secure(); }
  [[nodiscard]] std::string_view client_certificate() const noexcept override { return origin_.client_certificate(); }
  [[nodiscard]] bool client_left() const noexcept override { return origin_.client_left(); }
  [[nodiscard]] bool cancelled() const noexcept override { return has_route() && origin_.cancelled(); }
  [[nodiscard]] std::stop_token stop_token() const noexcept override { return origin_.stop_token(); }
  [[nodiscard]] duration time_left() const override { return has_route() ? origin_.time_left() : duration::max(); }

  [[nodiscard]] const detail::request_values& get_values() const noexcept { return values_; }

 private:
  /// Returns false if the head of the request could not be parsed.
  [[nodiscard]] bool has_route() const noexcept { return origin_.get_route() != nullptr; }

  exchange& origin_;
};

}  // namespace lastcall
