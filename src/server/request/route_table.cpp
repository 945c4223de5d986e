// The registration of routes, and the composition of their handlers.

#include "server/request/route_table.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <stdexcept>
#include <utility>

#include "server/request/pipeline.hpp"

namespace lastcall {
namespace {

detail::route_description describe_route(const route& entry) {
  return {entry.method, entry.pattern, entry.parameter_names, entry.handler.signature.get()};
}

}  // namespace

route_table::route_table(const route_settings& defaults) {
  groups_.push_back({.table = *this, .settings = defaults});
  append_route({.name = "unmatched request",
                .settings = defaults,
                .origin = route_origin::unmatched,
                .group = &get_root_group(),
                .handler = {.plain = [this](request& incoming) { return respond_to_unmatched(incoming); }}});
}

void route_table::require_unsealed() const {
  if (is_sealed_) throw std::logic_error{"routes and middleware must be added before the service starts"};
}

void route_table::add_error(std::string message) {
  require_unsealed();
  errors_.push_back(std::move(message));
}

std::vector<std::string> route_table::get_errors() const {
  std::vector<std::string> errors = errors_;
  if (is_sealed_) return errors;
  try {
    publish_descriptions();
  } catch (const std::invalid_argument& failure) {
    errors.emplace_back(failure.what());
  }
  return errors;
}

route_settings route_table::apply_options(const route_settings& inherited, const route_options& options,
                                          std::string_view owner_name) {
  require_unsealed();
  route_settings result{.drain = options.drain.value_or(inherited.drain),
                        .drain_budget = options.drain_budget.value_or(inherited.drain_budget),
                        .timeout = options.timeout.value_or(inherited.timeout),
                        .cancel_on_leave = options.cancel_on_leave.value_or(inherited.cancel_on_leave),
                        .max_body_bytes = options.max_body_bytes.value_or(inherited.max_body_bytes),
                        .pool = inherited.pool};
  if (options.timeout && *options.timeout <= duration::zero()) {
    add_error(std::format("{}: route_options::timeout must be positive", owner_name));
  }
  if (options.blocking.threads > 0) {
    result.pool = &pools_.emplace_back(options.blocking.threads, options.blocking.queue);
  } else if (options.blocking.queue > 0) {
    add_error(std::format("{}: route_options::blocking.queue requires a positive blocking.threads", owner_name));
  }
  return result;
}

std::string route_table::join_prefix(const route_group& parent, std::string_view prefix, std::string_view usage) {
  if (!prefix.empty() && !prefix.starts_with('/')) {
    add_error(std::format("{} prefix \"{}\" must start with a slash", usage, prefix));
    return std::format("{}/{}", parent.prefix, prefix);
  }
  if (prefix.ends_with('/')) prefix.remove_suffix(1);
  return parent.prefix + std::string{prefix};
}

route_group& route_table::add_group(const route_group& parent, std::string_view prefix, const route_options& options) {
  std::string full_prefix = join_prefix(parent, prefix, "group");
  const route_settings settings = apply_options(parent.settings, options, "group " + full_prefix);
  return groups_.emplace_back(*this, &parent, std::move(full_prefix), settings);
}

void route_table::add_route(const route_group& group, std::string_view method, std::string_view pattern,
                            detail::handler handler, const route_options& options) {
  // In a group, both "" and "/" denote the prefix itself. Any other pattern with no leading slash gets no prefix, so
  // that the router rejects it.
  const bool is_prefix_only = !group.prefix.empty() && (pattern.empty() || pattern == "/");
  std::string full_pattern = is_prefix_only || pattern.starts_with('/') ? group.prefix : "";
  if (!is_prefix_only) full_pattern += pattern;
  const auto settings = apply_options(group.settings, options, std::format("route {} {}", method, full_pattern));
  insert_route({.method = std::string{method},
                .pattern = std::move(full_pattern),
                .settings = settings,
                .group = &group,
                .handler = std::move(handler)});
}

void route_table::add_mount(const route_group& group, std::string_view prefix, detail::mount_handler handler,
                            const route_options& options) {
  const std::string full_prefix = join_prefix(group, prefix, "mount");
  const route_settings settings = apply_options(group.settings, options, "mount " + full_prefix);
  const auto serve_path = [this, user_handler = std::move(handler)](request& incoming) {
    auto result = user_handler(incoming);
    return result ? std::move(*result) : respond_to_unmatched(incoming);
  };
  for (const std::string& pattern : {full_prefix + "/{path...}", full_prefix}) {
    if (pattern.empty()) continue;
    insert_route({.method = "GET",
                  .pattern = pattern,
                  .settings = settings,
                  .origin = route_origin::mount,
                  .group = &group,
                  .handler = {.plain = serve_path}});
  }
}

void route_table::add_probe(std::string_view path, std::function<response(request&)> handler) {
  insert_route({.method = "GET", .pattern = std::string{path}, .handler = {.plain = std::move(handler)}});
}

route& route_table::append_route(route entry) {
  entry.index = routes_.size();
  entry.kind = entry.handler.kind;
  entry.is_blocking = entry.handler.blocking;
  return *routes_.emplace_back(std::make_unique<route>(std::move(entry)));
}

void route_table::insert_route(route entry) {
  entry.name = std::format("{} {}", entry.method, entry.pattern);
  route& inserted = append_route(std::move(entry));
  try {
    if (inserted.origin == route_origin::mount) {
      inserted.parameter_names = add_fallback(inserted.method, inserted.pattern, inserted, *inserted.group);
    } else {
      inserted.parameter_names = router_.add_route(inserted.method, inserted.pattern, inserted.index);
    }
    detail::check_path_parameters(describe_route(inserted));
  } catch (const std::invalid_argument& failure) {
    inserted.origin = route_origin::invalid;
    add_error(failure.what());
  }
}

void route_table::publish_descriptions() const {
  std::vector<detail::route_description> descriptions;
  for (const auto& entry : routes_) {
    if (entry->origin == route_origin::registered) descriptions.push_back(describe_route(*entry));
  }
  for (const auto& entry : routes_) {
    if (entry->handler.on_seal) entry->handler.on_seal(descriptions);
  }
}

void route_table::seal() {
  publish_descriptions();
  is_sealed_ = true;
  has_response_hooks_ = std::ranges::any_of(groups_, &route_group::has_response_hooks);
  add_group_fallbacks();
  if (std::ranges::any_of(groups_, [](const route_group& group) { return group.cors.has_value(); })) add_cors_routes();
  for (const auto& entry : routes_) compose_handler(*entry);
}

void route_table::compose_handler(route& entry) const {
  entry.handler = wrap_user_handler(std::move(entry.handler), entry.settings.pool);
  if (entry.origin == route_origin::preflight) return;
  for (const route_group* group = entry.group; group != nullptr; group = group->parent) {
    for (const auto& layer : group->middleware | std::views::reverse) {
      entry.handler = apply_middleware(std::move(entry.handler), layer);
    }
  }
  // A CORS policy is outermost, so that its headers are also on the responses of other middleware.
  if (entry.origin == route_origin::unmatched) {
    if (unmatched_cors_layer_) entry.handler = apply_response_layer(std::move(entry.handler), unmatched_cors_layer_);
  } else if (const detail::cors_policy* const policy = find_cors_policy(entry.group)) {
    entry.handler = apply_response_layer(std::move(entry.handler), policy->add_headers);
  }
}

std::set<duration> route_table::get_drain_budgets() const {
  std::set<duration> budgets;
  for (const auto& entry : routes_) budgets.insert(entry->settings.drain_budget);
  budgets.erase(duration::max());
  return budgets;
}

bool route_table::owns_this_thread() const noexcept {
  return std::ranges::any_of(pools_, &thread_pool::owns_this_thread);
}

}  // namespace lastcall
