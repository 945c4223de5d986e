#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace lastcall::http {

/// Maps a method and a path to a route index. Each segment of a pattern is literal text, `{name}` for one non-empty
/// segment, or a final `{name...}` for the remainder of the path. They take precedence in that order, from left to
/// right.
class router {
 public:
  /// Matches every method that has no route of its own.
  static constexpr std::string_view any_method = "*";

  router();
  router(const router&) = delete;
  router& operator=(const router&) = delete;
  ~router();

  /// Adds a route, and returns the names of the pattern's parameters. Throws `std::invalid_argument` if `method` or
  /// `pattern` is invalid, or if they already have a route.
  std::vector<std::string> add_route(std::string_view method, std::string_view pattern, std::size_t route_index);

  /// Returns the index of the best match, and appends its undecoded parameters to `parameters`. `HEAD` falls back to
  /// `GET`.
  [[nodiscard]] std::optional<std::size_t> find_route(std::string_view method, std::string_view path,
                                                      std::vector<std::string_view>& parameters) const;

  /// Returns the value for the `Allow` header, or an empty string if no route matches `path`.
  [[nodiscard]] std::string get_allowed_methods(std::string_view path) const;

 private:
  struct node;
  std::unique_ptr<node> root_;
};

}  // namespace lastcall::http
