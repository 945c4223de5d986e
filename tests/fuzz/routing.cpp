// The input is a line "METHOD target", followed by a line "METHOD pattern" for each route. The router must agree with
// a reference model that searches the routes linearly.

#include <algorithm>
#include <charconv>
#include <optional>
#include <set>
#include <stdexcept>

#include "fuzz.hpp"
#include "http/message/target.hpp"
#include "http/routing/router.hpp"

namespace lastcall::fuzz {
namespace {

std::optional<std::string> decode_percent_escapes(std::string_view text) {
  std::string decoded;
  while (!text.empty()) {
    unsigned char byte = consume_byte(text);
    if (byte == '%') {
      if (text.size() < 2 || std::from_chars(text.data(), text.data() + 2, byte, 16).ptr != text.data() + 2) return {};
      text.remove_prefix(2);
    }
    decoded += static_cast<char>(byte);
  }
  return decoded;
}

struct model_match {
  std::string rank;  ///< One character for the kind of each segment, and one for the method. The lowest wins.
  std::vector<std::string_view> parameters;
};

std::optional<model_match> match_path(std::string_view pattern, std::string_view path) {
  if (!path.starts_with('/')) return {};
  const auto pattern_segments = split_fields(pattern.substr(1), '/');
  const auto path_segments = split_fields(path.substr(1), '/');
  model_match match;
  for (std::size_t index = 0; index < std::min(pattern_segments.size(), path_segments.size()); ++index) {
    if (pattern_segments[index].ends_with("...}")) {
      match.rank += 'c';
      match.parameters.emplace_back(path_segments[index].data(), path.data() + path.size());
      return match;
    }
    const bool is_literal = !pattern_segments[index].starts_with('{');
    if (is_literal ? decode_percent_escapes(path_segments[index]) !=
                         decode_percent_escapes(pattern_segments[index]).value_or(std::string{pattern_segments[index]})
                   : path_segments[index].empty()) {
      return {};
    }
    match.rank += is_literal ? 'a' : 'b';
    if (!is_literal) match.parameters.push_back(path_segments[index]);
  }
  return pattern_segments.size() == path_segments.size() ? std::optional{match} : std::nullopt;
}

bool is_path_safe(std::string_view path) {
  const auto decoded = decode_percent_escapes(path);
  if (!decoded || path.contains("%00")) return false;
  return std::ranges::none_of(split_fields(*decoded, '/'),
                              [](std::string_view name) { return name == "." || name == ".."; });
}

bool check_target(detail::request_parts& parts) {
  const std::string_view original_target = parts.target;
  const bool is_accepted = !http::split_target(parts);
  if (original_target.starts_with('/') && parts.method != "CONNECT") {
    const bool is_safe =
        !original_target.contains('#') && is_path_safe(original_target.substr(0, original_target.find('?')));
    require(is_accepted == is_safe, "a path is rejected if and only if it is unsafe", original_target);
  }
  if (!is_accepted) return false;
  require(is_path_safe(parts.path) && original_target.ends_with(parts.target), "an accepted path is safe",
          original_target);
  std::string_view query = parts.target;
  const std::string_view path = consume_until(query, '?');
  require_equal(parts.path, path.empty() ? "/" : path, "the path ends at the first question mark");
  require_equal(parts.query, query, "the query is the rest");
  return true;
}

void check_routes(const detail::request_parts& parts, std::string_view lines) {
  http::router router;
  std::optional<std::size_t> best_route;
  model_match best;
  std::set<std::string_view> methods;
  for (std::size_t route = 0; !lines.empty(); ++route) {
    std::string_view pattern = consume_until(lines, '\n');
    const std::string_view method = consume_until(pattern, ' ');
    std::size_t name_count = 0;
    try {
      name_count = router.add_route(method, pattern, route).size();
    } catch (const std::invalid_argument&) {
      continue;
    }
    auto match = match_path(pattern, parts.path);
    if (!match) continue;
    require(match->parameters.size() == name_count, "each parameter has a name", pattern);
    methods.insert(method);
    if (method == "GET") methods.insert("HEAD");
    const bool is_head_fallback = method == "GET" && parts.method == "HEAD";
    if (method != parts.method && !is_head_fallback && method != "*") continue;
    match->rank += method == parts.method ? '0' : is_head_fallback ? '1' : '2';
    require(match->rank != best.rank, "no two routes have the same rank", pattern);
    if (best_route && best.rank < match->rank) continue;
    best_route = route;
    best = *match;
  }

  std::vector<std::string_view> parameters;
  require(router.find_route(parts.method, parts.path, parameters) == best_route, "the router finds the best route");
  require(parameters == best.parameters, "the router returns exactly that route's parameters");
  std::string allowed;
  for (const std::string_view method : methods) allowed.append(allowed.empty() ? "" : ", ").append(method);
  require_equal(router.get_allowed_methods(parts.path), allowed, "Allow names every method with a route");
}

}  // namespace

void fuzz_routing(std::string_view input) {
  detail::request_parts parts;
  parts.target = consume_until(input, '\n');
  parts.method = consume_until(parts.target, ' ');
  if (parts.target.contains('\0')) return;  // The parsers of both protocols reject a NUL byte.
  if (check_target(parts)) check_routes(parts, input);
}

}  // namespace lastcall::fuzz
