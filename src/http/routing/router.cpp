#include "http/routing/router.hpp"

#include <algorithm>
#include <format>
#include <ranges>
#include <set>
#include <stdexcept>

#include "http/message/syntax.hpp"
#include "http/message/target.hpp"

namespace lastcall::http {

struct router::node {
  struct literal_edge {
    std::string text;
    std::unique_ptr<node> child;
  };

  // Orders by size first, so that most comparisons do not read the text.
  static bool is_ordered_before(std::string_view left, std::string_view right) noexcept {
    return left.size() != right.size() ? left.size() < right.size() : left < right;
  }

  [[nodiscard]] auto find_lower_bound(std::string_view text) const noexcept {
    return std::ranges::lower_bound(literal_children, text, is_ordered_before,
                                    [](const literal_edge& item) -> std::string_view { return item.text; });
  }

  [[nodiscard, gnu::flatten]] node* find_literal_child(std::string_view text) const noexcept {
    const auto position = find_lower_bound(text);
    return position != literal_children.end() && position->text == text ? position->child.get() : nullptr;
  }

  node& add_literal(const std::string& text) {
    if (find_literal_child(text) == nullptr)
      literal_children.emplace(find_lower_bound(text), text, std::make_unique<node>());
    return *find_literal_child(text);
  }

  node& add_parameter(bool is_wildcard) {
    auto& child = is_wildcard ? wildcard_child : parameter_child;
    if (!child) child = std::make_unique<node>();
    return *child;
  }

  /// Returns the index of the route for `method`, or null.
  [[nodiscard]] const std::size_t* find_method_route(std::string_view method) const noexcept {
    for (const auto& [route_method, route_index] : routes) {
      if (route_method == method) return &route_index;
    }
    return nullptr;
  }

  /// Calls `accept` for each node that matches `path`, in order of precedence, until it returns true. `path`
  /// starts with a slash.
  bool visit_matches(std::string_view path, std::vector<std::string_view>& parameters, const auto& accept) const {
    path.remove_prefix(1);
    std::size_t end = 0;
    bool has_escape = false;
    for (; end < path.size() && path[end] != '/'; ++end) has_escape = has_escape || path[end] == '%';
    const std::string_view segment = path.substr(0, end);
    const auto visit_rest = [&](const node& next) -> bool {
      return end == path.size() ? accept(next) : next.visit_matches(path.substr(end), parameters, accept);
    };

    const node* child =
        has_escape ? find_literal_child(decode_path(segment).value_or("/")) : find_literal_child(segment);
    if (child != nullptr && visit_rest(*child)) return true;
    if (parameter_child && !segment.empty()) {
      parameters.push_back(segment);
      if (visit_rest(*parameter_child)) return true;
      parameters.pop_back();
    }
    if (!wildcard_child || !accept(*wildcard_child)) return false;
    parameters.push_back(path);
    return true;
  }

  std::vector<literal_edge> literal_children;
  std::unique_ptr<node> parameter_child;
  std::unique_ptr<node> wildcard_child;
  std::vector<std::pair<std::string, std::size_t>> routes;
};

router::router() : root_{std::make_unique<node>()} {}
router::~router() = default;

std::vector<std::string> router::add_route(std::string_view method, std::string_view pattern, std::size_t route_index) {
  const auto reject_route = [&](std::string_view reason) {
    throw std::invalid_argument{std::format("route {} {}: {}", method, pattern, reason)};
  };
  if (!is_token(method)) reject_route("the method is not a token");
  if (!pattern.starts_with('/')) reject_route("the pattern must start with a slash");
  if (pattern.contains('?')) reject_route("the pattern must not contain a query; use request.query()");

  std::vector<std::string> names;
  node* current = root_.get();
  bool has_wildcard = false;
  for (const auto characters : std::views::split(pattern, '/') | std::views::drop(1)) {
    std::string_view segment{characters};
    if (has_wildcard) reject_route("{name...} must be the last segment");
    if (segment.starts_with(':') || segment == "*") reject_route("write a parameter as {name} or {name...}");
    if (segment.find_first_of("{}") == std::string_view::npos) {
      current = &current->add_literal(decode_path(segment).value_or(std::string{segment}));
      continue;
    }
    if (!segment.starts_with('{') || !segment.ends_with('}')) reject_route("a parameter must be a whole segment");
    has_wildcard = segment.ends_with("...}");
    segment = segment.substr(1, segment.size() - (has_wildcard ? 5 : 2));
    if (!is_token(segment)) reject_route("a parameter name must be a token");
    if (std::ranges::contains(names, segment)) reject_route("two parameters have the same name");
    names.emplace_back(segment);
    current = &current->add_parameter(has_wildcard);
  }
  if (current->find_method_route(method) != nullptr) reject_route("an earlier route has the same method and path");
  current->routes.emplace_back(method, route_index);
  return names;
}

[[gnu::flatten, gnu::hot]] std::optional<std::size_t> router::find_route(
    std::string_view method, std::string_view path, std::vector<std::string_view>& parameters) const {
  if (!path.starts_with('/')) return std::nullopt;
  const std::size_t* route_index = nullptr;
  root_->visit_matches(path, parameters, [&](const node& match) {
    route_index = match.find_method_route(method);
    if (route_index == nullptr && method == "HEAD") route_index = match.find_method_route("GET");
    if (route_index == nullptr) route_index = match.find_method_route(any_method);
    return route_index != nullptr;
  });
  if (route_index == nullptr) return std::nullopt;
  return *route_index;
}

std::string router::get_allowed_methods(std::string_view path) const {
  if (!path.starts_with('/')) return {};
  std::set<std::string_view> methods;
  std::vector<std::string_view> unused_parameters;
  root_->visit_matches(path, unused_parameters, [&](const node& match) {
    methods.insert_range(match.routes | std::views::keys);
    return false;
  });
  if (methods.contains("GET")) methods.insert("HEAD");
  return methods | std::views::join_with(std::string_view{", "}) | std::ranges::to<std::string>();
}

}  // namespace lastcall::http
