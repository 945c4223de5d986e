#pragma once

// Stores a JSON value that is not a container, through any wrappers, codecs and variants.

#include <algorithm>
#include <memory>

#include <lastcall/http/json_binding.hpp>

#include "http/json/error.hpp"

namespace lastcall::http {

/// The temporary representation of a value with a `json_codec`.
class json_conversion {
 public:
  /// `destination.binding` must have a converter.
  explicit json_conversion(detail::json_target destination)
      : destination_{destination},
        representation_{destination.binding->converter->create(), destination.binding->converter->destroy} {}

  [[nodiscard]] const detail::json_binding* get_binding() const { return destination_.binding; }
  [[nodiscard]] detail::json_target get_representation() const {
    return {.object = representation_.get(), .binding = destination_.binding->inner};
  }

  /// Moves the representation to the destination. Returns false if the codec rejects it.
  bool convert() { return destination_.binding->converter->convert(representation_.get(), destination_.object); }

 private:
  detail::json_target destination_;
  std::unique_ptr<void, void (*)(void*)> representation_;
};

/// Stores `value` with `function`, such as `&json_binding::read_bool`. Returns false if `target` rejects it. A variant
/// takes the first alternative that accepts the value.
template <class Function, class... Value>
bool store_json_scalar(detail::json_target target, Function detail::json_binding::* function, Value... value) {
  const detail::json_binding& binding = *target.binding;
  if (const Function read = binding.*function) return read(target.object, value...);
  if (binding.unwrap != nullptr) {
    return store_json_scalar({.object = binding.unwrap(target.object), .binding = binding.inner}, function, value...);
  }
  if (binding.converter != nullptr) {
    json_conversion conversion{target};
    return store_json_scalar(conversion.get_representation(), function, value...) && conversion.convert();
  }
  return std::ranges::any_of(binding.alternatives, [&](const detail::json_alternative& alternative) {
    return store_json_scalar({.object = alternative.emplace(target.object), .binding = alternative.binding}, function,
                             value...);
  });
}

/// Returns the error for a value that `store_json_scalar` did not store.
template <class Function>
json_error make_scalar_error(const detail::json_binding* binding, Function detail::json_binding::* function) {
  while (binding->unwrap != nullptr) binding = binding->inner;
  const bool has_overflowed = binding->*function != nullptr && binding->describe_range != nullptr;
  return {.problem = has_overflowed ? json_problem::magnitude : json_problem::type, .binding = binding};
}

}  // namespace lastcall::http
