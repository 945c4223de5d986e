#pragma once

#include <set>

#include <lastcall/http/type_description.hpp>

namespace lastcall::openapi {

/// Returns the `json_inner_type` of `type`, which must have one.
inline const detail::type_description& get_inner_type(const detail::type_description& type,
                                                      detail::json_direction direction) {
  return direction == detail::json_direction::input ? type.get_input_type() : type.get_output_type();
}

/// Finds the types that need one schema for requests and another for responses. For example, a `std::optional` member
/// may be missing from a request, but is always in a response.
class type_usage {
 public:
  /// Records that `type`, and each type in it, occurs in a response.
  void add_output(const detail::type_description& type);

  /// Returns true if `type` occurs in a response, and its schema in a request is different.
  [[nodiscard]] bool needs_input_schema(const detail::type_description& type) const;

 private:
  std::set<const detail::type_description*> output_types_;
};

}  // namespace lastcall::openapi
