#pragma once

// The names in an OpenAPI document, which become identifiers in a generated client.

#include <functional>
#include <set>
#include <string>
#include <string_view>

namespace lastcall::openapi {

/// Converts the ASCII letters of `text`.
std::string convert_to_lower_case(std::string_view text);

/// Returns "page_note" for the C++ type "shop::page<shop::note>".
std::string make_component_name(std::string_view type_name);

/// Returns "getNotesById" for "GET" and "/notes/{id}".
std::string make_operation_id(std::string_view method, std::string_view pattern);

/// A set of names that stay distinct if a generator changes their case or drops their punctuation.
class name_set {
 public:
  /// Adds `name`, and returns false if it was already present.
  bool insert(std::string_view name);
  /// Adds and returns `name`, with the lowest numeric suffix that is needed to make it distinct.
  std::string insert_distinct(const std::string& name);

 private:
  std::set<std::string, std::less<>> normalized_names_;
};

}  // namespace lastcall::openapi
