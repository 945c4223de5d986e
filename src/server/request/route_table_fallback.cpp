// The requests that match no registered route: mounts, 404 and 405, and CORS preflights.

#include <algorithm>
#include <stdexcept>
#include <string>
#include <utility>
#include <variant>

#include "server/request/route_table.hpp"

namespace lastcall {
namespace {

/// Returns the method that a CORS preflight asks about, or `nullopt` if `parts` is not a preflight.
std::optional<std::string_view> find_preflight_method(const detail::request_parts& parts) noexcept {
  if (parts.method != "OPTIONS" || !parts.origin->header("Origin")) return std::nullopt;
  return parts.origin->header("Access-Control-Request-Method");
}

}  // namespace

bool route_group::has_response_hooks() const noexcept {
  const auto is_response_layer = [](const detail::middleware& layer) {
    return std::holds_alternative<detail::after_middleware>(layer);
  };
  return on_error || cors || std::ranges::any_of(middleware, is_response_layer);
}

const error_handler* find_error_handler(const route_group* group) noexcept {
  while (group != nullptr && !group->on_error) group = group->parent;
  return group != nullptr ? &group->on_error : nullptr;
}

const detail::cors_policy* find_cors_policy(const route_group* group) noexcept {
  while (group != nullptr && !group->cors) group = group->parent;
  return group != nullptr ? &*group->cors : nullptr;
}

response route_table::respond_to_unmatched(const request& incoming) const {
  const std::string allowed = router_.get_allowed_methods(incoming.path());
  return allowed.empty() ? error(404, "not found") : error(405, "method not allowed").set_header("Allow", allowed);
}

std::vector<std::string> route_table::add_fallback(std::string_view method, std::string_view pattern,
                                                   const route& target, const route_group& group) {
  auto parameter_names = fallback_router_.add_route(method, pattern, fallbacks_.size());
  fallbacks_.push_back({.target = &target, .group = &group});
  return parameter_names;
}

// Of several groups with one prefix, the first that has its own `on_error` or CORS policy gets the unmatched paths.
void route_table::add_group_fallbacks() {
  if (fallbacks_.empty() && !has_response_hooks_) return;
  for (const bool has_own_policy : {true, false}) {
    for (const route_group& group : groups_) {
      if (group.prefix.empty() || (group.on_error || group.cors) != has_own_policy) continue;
      try {
        add_fallback(http::router::any_method, group.prefix, *routes_[unmatched_index], group);
        add_fallback(http::router::any_method, group.prefix + "/{unmatched-path...}", *routes_[unmatched_index], group);
      } catch (const std::invalid_argument&) {  // NOLINT(bugprone-empty-catch): an earlier group has this prefix.
      }
    }
  }
}

void route_table::add_cors_routes() {
  const auto find_policy = [this](const route* target, const request& incoming) {
    return find_cors_policy(find_group(target, detail::get_parts(incoming)));
  };
  const auto respond_to_preflight = [this, find_policy](request& incoming) {
    return find_policy(preflight_route_, incoming)->respond_to_preflight(incoming);
  };
  // A preflight has no effect, and a browser reports its 503 as a network error, so it is served during a drain.
  preflight_route_ = &append_route({.name = "OPTIONS preflight",
                                    .method = "OPTIONS",
                                    .settings = {.max_body_bytes = get_root_group().settings.max_body_bytes},
                                    .origin = route_origin::preflight,
                                    .group = &get_root_group(),
                                    .handler = {.plain = respond_to_preflight}});
  unmatched_cors_layer_ = [this, find_policy](request& incoming, response& outgoing) {
    const detail::cors_policy* const policy = find_policy(routes_[unmatched_index].get(), incoming);
    if (policy != nullptr) policy->add_headers(incoming, outgoing);
  };
}

[[gnu::noinline]] bool route_table::is_served_as_preflight(const detail::request_parts& parts) const {
  return find_preflight_method(parts) && find_cors_policy(find_group(preflight_route_, parts)) != nullptr;
}

[[gnu::noinline]] const route& route_table::match_fallback(detail::request_parts& parts) const {
  const auto index = fallback_router_.find_route(parts.method, parts.path, parts.parameters);
  return index ? *fallbacks_[*index].target : *routes_[unmatched_index];
}

const route_group* route_table::find_group(const route* target, const detail::request_parts& parts) const {
  if (target == nullptr) return &groups_.front();
  if (target->origin == route_origin::unmatched) return find_group_by_path(parts.method, parts.path);
  if (target->origin != route_origin::preflight) return target->group;
  return find_group_by_path(find_preflight_method(parts).value_or(""), parts.path);
}

// The order is: the route for `method`, a mount for `method`, any route for `path`, and the longest prefix.
const route_group* route_table::find_group_by_path(std::string_view method, std::string_view path) const {
  std::vector<std::string_view> unused_parameters;
  if (const auto index = router_.find_route(method, path, unused_parameters)) return routes_[*index]->group;
  const auto fallback_index = fallback_router_.find_route(method, path, unused_parameters);
  const fallback* const match = fallback_index ? &fallbacks_[*fallback_index] : nullptr;
  if (match != nullptr && match->target->origin == route_origin::mount) return match->group;

  const std::string allowed = router_.get_allowed_methods(path);
  const auto other_index = router_.find_route(allowed.substr(0, allowed.find(',')), path, unused_parameters);
  if (other_index && !routes_[*other_index]->is_probe()) return routes_[*other_index]->group;
  return match != nullptr ? match->group : &groups_.front();
}

}  // namespace lastcall
