#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <utility>

#include <lastcall/server/handler.hpp>
#include <lastcall/server/middleware.hpp>
#include <lastcall/server/options.hpp>
#include <lastcall/server/stream.hpp>
#include <lastcall/server/subscription.hpp>
#include <lastcall/server/websocket.hpp>

namespace lastcall {

struct route_group;

/// Registers routes and middleware on a service, or on a group within a service. Every member function throws
/// `std::logic_error` once the service has started.
///
/// Each segment of a pattern is a literal or `{name}`. The last segment can be `{name...}`, which matches the rest of
/// the path. A malformed or duplicate pattern, like an invalid option, is passed to `report_error`.
class routes {
 public:
  /// Registers `handler` for `method` and `pattern`. The method "*" matches every method that has no route of its own.
  /// `handler` takes a `request&`, and returns a `response` or a `task<response>`. Several threads call it
  /// concurrently.
  template <class Handler>
  void route(std::string_view method, std::string_view pattern, Handler handler, const route_options& options = {}) {
    add_route(method, pattern, detail::make_handler(std::move(handler)), options);
  }

  /// These five call `route` with the corresponding method. A `GET` route also serves `HEAD`.
  void get(std::string_view pattern, auto handler, const route_options& options = {}) {
    route("GET", pattern, std::move(handler), options);
  }
  void post(std::string_view pattern, auto handler, const route_options& options = {}) {
    route("POST", pattern, std::move(handler), options);
  }
  void put(std::string_view pattern, auto handler, const route_options& options = {}) {
    route("PUT", pattern, std::move(handler), options);
  }
  void patch(std::string_view pattern, auto handler, const route_options& options = {}) {
    route("PATCH", pattern, std::move(handler), options);
  }
  void del(std::string_view pattern, auto handler, const route_options& options = {}) {
    route("DELETE", pattern, std::move(handler), options);
  }

  /// Registers a long-lived stream of server-sent events. If `handler` throws before it first suspends, the client gets
  /// an ordinary error response.
  void subscription(std::string_view pattern, std::function<task<>(request&, subscriber&)> handler,
                    const subscription_options& options = {});

  /// Registers a WebSocket endpoint. Middleware runs before the upgrade. `handler` counts as work until it returns, and
  /// the close of the connection does not cancel it.
  void websocket(std::string_view pattern, std::function<task<>(request&, lastcall::websocket&)> handler,
                 websocket_options options = {});

  /// Serves GET and HEAD for `prefix` and the paths below it, unless a route matches or the path is in a group with a
  /// longer prefix. `handler` takes a `request&`, and returns a `std::optional<response>`. `param("path")` is the rest
  /// of the path, and is absent for the bare prefix. If `handler` returns `nullopt`, the request gets 404 or 405.
  template <class Handler>
  void mount(std::string_view prefix, Handler handler, const route_options& options = {}) {
    report_option_error(handler);
    add_mount(prefix, std::move(handler), options);
  }

  /// Serves at `path` an OpenAPI 3.1 document of the service's typed handlers, including those that are registered
  /// later.
  void serve_openapi(std::string_view path, const openapi_options& options = {});

  /// Adds `middleware` to every route of this group and its subgroups, including routes that are registered later. The
  /// first middleware is the outermost. The service's own middleware also runs for requests that match no route.
  /// `middleware` has one of three signatures:
  ///
  ///   (request&)                 runs before the handler, and can return a `std::optional<response>` to skip it
  ///   (request&, response&)      runs after the handler, and can modify the response
  ///   (request&, next)           is a coroutine that runs the handler with `co_await next()`
  ///
  /// The second form also runs for the server's own responses, such as 413, 503 and 504. Its request then has no body,
  /// and only the values that middleware has set, if any has run. If it throws there, it is skipped and logged.
  template <class Middleware>
  void use(Middleware middleware) {
    report_option_error(middleware);
    add_middleware(detail::make_middleware(std::move(middleware)));
  }

  /// Sets the CORS policy of this group, which replaces that of any enclosing group. A group has at most one.
  void use(detail::cors_policy policy);

  /// Makes `handler` build every error response of this group and its subgroups: those for exceptions, those of
  /// `lastcall::error`, and those of the server. It replaces the handler of any enclosing group, and runs on an event
  /// loop, before response middleware.
  ///
  /// The result must have a buffered body. It inherits headers such as `Allow` and `Retry-After`, and a status below
  /// 300 is replaced with the status of the error. If `handler` throws, that is logged and the default response is
  /// sent.
  void on_error(error_handler handler);

  /// Returns a subgroup with its own middleware, whose routes are under `prefix` and inherit `options`. `prefix` must
  /// be empty or start with a slash.
  [[nodiscard]] routes group(std::string_view prefix, const route_options& options = {});

  /// Records a mistake in a registration. `service::run` then prints `message` and returns 2, and `service::start`
  /// throws `std::invalid_argument`.
  void report_error(std::string message);

 protected:
  explicit routes(route_group& group) noexcept : group_{&group} {}

 private:
  void add_route(std::string_view method, std::string_view pattern, detail::handler handler,
                 const route_options& options);
  void add_mount(std::string_view prefix, detail::mount_handler handler, const route_options& options);
  void add_middleware(detail::middleware middleware);
  /// Reports the invalid options of an object that has `get_option_error`.
  template <class Object>
  void report_option_error([[maybe_unused]] const Object& object) {
    if constexpr (requires { object.get_option_error(); }) {
      if (!object.get_option_error().empty()) report_error(std::string{object.get_option_error()});
    }
  }

  route_group* group_;
};

}  // namespace lastcall
