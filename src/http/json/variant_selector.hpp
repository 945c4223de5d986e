#pragma once

#include <cstddef>

#include <lastcall/http/json_binding.hpp>

#include "http/json/parser.hpp"
#include "http/json/text_search.hpp"

namespace lastcall::http {

/// Selects `json_binding::array` or `json_binding::object`.
using json_container_kind = const detail::json_container* detail::json_binding::*;

/// Returns true if `binding` reads a container of `kind`, directly or by delegation.
bool accepts_container(const detail::json_binding& binding, json_container_kind kind);

/// Returns the reader of objects in `binding` or in its wrappers, or null.
const detail::json_container* find_object_reader(const detail::json_binding& binding);

/// Selects the alternative of a variant for an array or an object, before the parser reads its content. Where several
/// alternatives are objects, it looks ahead at the keys. It never tries an alternative and backtracks, which would take
/// exponential time for a recursive variant.
class json_variant_selector {
 public:
  explicit json_variant_selector(const json_source& source) : source_{&source}, finder_{source.text} {}

  /// Returns the alternative of `variant` for the container at `container_index`, which must not decrease from call to
  /// call. Returns null if no alternative accepts `kind`, or if the object needs a tag that it lacks.
  const detail::json_alternative* select_alternative(const detail::json_binding& variant, json_container_kind kind,
                                                     std::size_t container_index);

 private:
  const json_source* source_;
  json_container_finder finder_;
};

}  // namespace lastcall::http
