#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/core/thread_pool.hpp>
#include <lastcall/server/routes.hpp>

#include "http/routing/router.hpp"

namespace lastcall {

class route_table;

/// The `route_options` of a route or a group, with every unset option replaced by its inherited value.
struct route_settings {
  lastcall::drain drain = drain::finish;
  duration drain_budget = duration::max();
  duration timeout = duration::max();
  bool cancel_on_leave = false;
  std::size_t max_body_bytes = 0;
  thread_pool* pool = nullptr;  ///< Null selects the service's blocking pool.
};

struct route_group {
  route_table& table;
  const route_group* parent = nullptr;
  std::string prefix{};
  route_settings settings{};
  std::vector<detail::middleware> middleware{};
  error_handler on_error{};
  std::optional<detail::cors_policy> cors{};

  /// Returns true if this group has user code that must see the server's own responses.
  [[nodiscard]] bool has_response_hooks() const noexcept;
};

/// Each returns that of the innermost group that has one, beginning at `group`, or null. `group` may be null.
[[nodiscard]] const error_handler* find_error_handler(const route_group* group) noexcept;
[[nodiscard]] const detail::cors_policy* find_cors_policy(const route_group* group) noexcept;

enum class route_origin : std::uint8_t {
  registered,
  mount,
  unmatched,  ///< The built-in route that responds with 404 or 405.
  preflight,  ///< The built-in route for the preflights of all CORS policies.
  invalid,    ///< Its registration has failed, so the service does not start.
};

struct route {
  std::size_t index = 0;  ///< The index in `route_table::get_routes`.
  std::string name;       ///< The name in reports, such as "GET /notes/{id}".
  std::string method;
  std::string pattern;
  std::vector<std::string> parameter_names;
  route_settings settings;
  route_origin origin = route_origin::registered;
  detail::route_kind kind = detail::route_kind::ordinary;
  bool is_blocking = false;
  const route_group* group = nullptr;  ///< It is null for a probe.
  detail::handler handler;             ///< It includes the middleware once the table is sealed.

  /// A probe bypasses middleware and the access log, and is served in every phase.
  [[nodiscard]] bool is_probe() const noexcept { return group == nullptr; }
  /// Returns true for a subscription or a WebSocket. Neither ends by itself, so a drain must close it.
  [[nodiscard]] bool is_long_lived() const noexcept { return kind >= detail::route_kind::subscription; }
  /// A long-lived request is closed gracefully instead, whatever its drain policy is.
  [[nodiscard]] bool is_cancelled_at_last_call() const noexcept {
    return settings.drain == drain::cancel && !is_long_lived();
  }
};

/// Holds every route of a server. One thread builds and seals it, and any thread can then read it.
class route_table {
 public:
  /// The index of the built-in route that responds with 404 or 405.
  static constexpr std::size_t unmatched_index = 0;

  explicit route_table(const route_settings& defaults);

  [[nodiscard]] route_group& get_root_group() noexcept { return groups_.front(); }
  route_group& add_group(const route_group& parent, std::string_view prefix, const route_options& options);
  void add_route(const route_group& group, std::string_view method, std::string_view pattern, detail::handler handler,
                 const route_options& options);
  void add_mount(const route_group& group, std::string_view prefix, detail::mount_handler handler,
                 const route_options& options);
  void add_probe(std::string_view path, std::function<response(request&)> handler);
  void add_error(std::string message);
  /// Returns the mistakes in the registrations. The server must not start if there are any.
  [[nodiscard]] std::vector<std::string> get_errors() const;
  /// Throws `std::logic_error` if the table is sealed.
  void require_unsealed() const;
  /// Composes each handler with its middleware. No route, group or middleware can be added afterwards.
  void seal();

  /// Returns the route for `parts`, or the route at `unmatched_index`, and fills in `parts.parameters`.
  [[nodiscard]] const route& match_route(detail::request_parts& parts) const {
    if (preflight_route_ != nullptr && is_served_as_preflight(parts)) return *preflight_route_;
    const auto index = router_.find_route(parts.method, parts.path, parts.parameters);
    return index ? *routes_[*index] : match_fallback(parts);
  }
  /// Returns the group whose `on_error` and CORS policy apply to a request, or null for a probe. `target` is the result
  /// of `match_route`, or null if the head is malformed.
  [[nodiscard]] const route_group* find_group(const route* target, const detail::request_parts& parts) const;
  /// Returns true if any group has `on_error`, response middleware or a CORS policy.
  [[nodiscard]] bool has_response_hooks() const noexcept { return has_response_hooks_; }

  [[nodiscard]] const std::vector<std::unique_ptr<route>>& get_routes() const noexcept { return routes_; }
  /// Returns the distinct finite values of `drain_budget`.
  [[nodiscard]] std::set<duration> get_drain_budgets() const;
  /// Returns true if the calling thread belongs to the blocking pool of a route or a group.
  [[nodiscard]] bool owns_this_thread() const noexcept;

 private:
  /// What serves the paths below the prefix of a mount or a group.
  struct fallback {
    const route* target;
    const route_group* group;
  };

  // route_table.cpp defines these. `owner_name` and `usage` are for error messages.
  route_settings apply_options(const route_settings& inherited, const route_options& options,
                               std::string_view owner_name);
  std::string join_prefix(const route_group& parent, std::string_view prefix, std::string_view usage);
  route& append_route(route entry);
  void insert_route(route entry);
  /// Calls each handler's `on_seal`, which can throw `std::invalid_argument`.
  void publish_descriptions() const;
  void compose_handler(route& entry) const;

  // route_table_fallback.cpp defines these.
  std::vector<std::string> add_fallback(std::string_view method, std::string_view pattern, const route& target,
                                        const route_group& group);
  void add_group_fallbacks();
  void add_cors_routes();
  [[nodiscard]] response respond_to_unmatched(const request& incoming) const;
  [[nodiscard]] bool is_served_as_preflight(const detail::request_parts& parts) const;
  [[nodiscard]] const route& match_fallback(detail::request_parts& parts) const;
  [[nodiscard]] const route_group* find_group_by_path(std::string_view method, std::string_view path) const;

  http::router router_;
  http::router fallback_router_;  ///< Is consulted if `router_` has no match. It returns indexes into `fallbacks_`.
  std::vector<fallback> fallbacks_;
  std::deque<route_group> groups_;
  std::vector<std::unique_ptr<route>> routes_;
  const route* preflight_route_ = nullptr;  ///< It is null unless a group has a CORS policy.
  detail::after_middleware unmatched_cors_layer_;
  std::list<thread_pool> pools_;
  std::vector<std::string> errors_;
  bool has_response_hooks_ = false;
  bool is_sealed_ = false;
};

}  // namespace lastcall
