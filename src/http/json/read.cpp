#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <limits>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <boost/container/small_vector.hpp>

#include <lastcall/http/error.hpp>
#include <lastcall/http/json_binding.hpp>

#include "http/json/error.hpp"
#include "http/json/frame.hpp"
#include "http/json/parser.hpp"
#include "http/json/scalar_store.hpp"
#include "http/json/variant_selector.hpp"
#include "http/schema/validation.hpp"

namespace lastcall::detail {
namespace {

/// Boost.JSON's `estimate` of `text` is not always correctly rounded.
double parse_json_double(std::string_view text, double estimate) {
  // Here the estimate is one division of exact values: an integer of at most 15 digits by a power of ten up to 1e14.
  constexpr std::size_t max_exact_size = 16;
  const auto is_exponent_mark = [](char character) { return character > '9'; };
  if (text.size() <= max_exact_size && std::ranges::none_of(text, is_exponent_mark)) return estimate;
  // Out of range, from_chars leaves `number` unchanged, and does not report the direction.
  double number = std::copysign(std::abs(estimate) > 1 ? std::numeric_limits<double>::infinity() : 0.0, estimate);
  std::from_chars(text.begin(), text.end(), number);
  return number;
}

/// Passes each parser event to the binding of the object that it belongs to. Parsing continues after a type error,
/// because a syntax error takes precedence and a duplicate key may replace the value.
class json_target_handler : public http::json_null_handler {
 public:
  json_target_handler(const http::json_source* source, json_target root)
      : frame_context_{.text = source->text}, target_{root}, selector_{*source} {}

  std::unique_ptr<http::json_error> get_result() { return std::move(root_error_); }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser calls these on the derived type.
  bool on_array_begin(error_code&) { return open_container(&json_binding::array); }
  bool on_object_begin(error_code&) { return open_container(&json_binding::object); }
  bool on_array_end(std::size_t size, error_code&) { return close_container(size); }
  bool on_object_end(std::size_t size, error_code&) { return close_container(size); }

  bool on_key_part(string_view part, std::size_t total_size, error_code&) {
    if (is_key_needed(total_size)) append_part(part);
    return true;
  }

  [[gnu::always_inline]] bool on_key(string_view part, std::size_t total_size, error_code&) {
    const bool is_whole = total_size == part.size();
    target_ = is_whole && ignored_depth_ == 0 ? frame_->add_key(part) : add_joined_key(part, total_size);
    return true;
  }

  bool on_string_part(string_view part, std::size_t total_size, error_code&) {
    if (total_size == part.size()) begin_value();
    if (target_.binding != nullptr) append_part(part);
    return true;
  }

  bool on_string(string_view part, std::size_t total_size, error_code&) {
    if (total_size == part.size()) {
      begin_value();
      store_value(&json_binding::read_string, std::string_view{part});
    } else {
      store_joined_string(part);
    }
    return true;
  }

  bool on_int64(std::int64_t value, string_view text, error_code&) {
    begin_value();
    const bool is_negative_zero = value == 0 && text.starts_with('-');
    is_negative_zero ? store_value(&json_binding::read_double, -0.0) : store_value(&json_binding::read_int64, value);
    return true;
  }

  bool on_uint64(std::uint64_t value, string_view, error_code&) {
    begin_value();
    store_value(&json_binding::read_uint64, value);
    return true;
  }

  bool on_double(double estimate, string_view text, error_code&) {
    begin_value();
    if (target_.binding != nullptr) store_value(&json_binding::read_double, parse_json_double(text, estimate));
    return true;
  }

  bool on_bool(bool value, error_code&) {
    begin_value();
    store_value(&json_binding::read_bool, value);
    return true;
  }

  bool on_null(error_code&) {
    begin_value();
    store_value(&json_binding::read_null);
    return true;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  /// A codec whose representation is a container that is still open.
  struct pending_conversion {
    http::json_conversion conversion;
    std::size_t frame_count;  ///< The number of frames outside that container.
  };

  /// Sets `target_` in an array. In an object, `on_key` has set it.
  [[gnu::always_inline]] void begin_value() {
    if (array_frame_ != nullptr) target_ = array_frame_->add_element();
  }

  void update_array_frame() {
    array_frame_ = frame_ != nullptr && ignored_depth_ == 0 && frame_->is_array() ? frame_ : nullptr;
  }

  [[gnu::noinline]] json_target add_joined_key(std::string_view last_part, std::size_t total_size) {
    const json_target target = is_key_needed(total_size) ? frame_->add_key(join_parts(last_part)) : json_target{};
    parts_.clear();
    return target;
  }

  [[gnu::noinline]] void store_joined_string(std::string_view last_part) {
    store_value(&json_binding::read_string, join_parts(last_part));
    parts_.clear();
  }

  template <class Function, class... Value>
  [[gnu::always_inline]] void store_value(Function json_binding::* function, Value... value) {
    if (target_.binding == nullptr) return;
    const Function read = target_.binding->*function;
    if (read != nullptr ? !read(target_.object, value...) : !http::store_json_scalar(target_, function, value...)) {
      return reject_type(function);
    }
    if (frame_ == nullptr) return;
    const value_constraints* const constraints = frame_->get_child_constraints().own;
    constraints == nullptr ? frame_->commit_child() : commit_if_valid(*constraints, value...);
  }

  [[gnu::noinline]] void commit_if_valid(const value_constraints& constraints, auto... value) {
    if ((http::satisfies_constraints(constraints, value) && ...)) return frame_->commit_child();
    const auto problem = constraints.has_range() ? http::json_problem::range : http::json_problem::string_length;
    reject_value({.problem = problem, .constraints = &constraints});
  }

  [[gnu::cold, gnu::noinline]] void reject_type(auto function) {
    reject_value(http::make_scalar_error(target_.binding, function));
  }

  [[gnu::cold]] void reject_value(http::json_error error) {
    if (frame_ != nullptr) return frame_->reject_child(std::move(error));
    root_error_ = std::make_unique<http::json_error>(std::move(error));
  }

  /// Follows wrappers, codecs and variants from `target` to the reader of `kind`. If there is none, rejects the value
  /// and returns an empty target.
  [[gnu::noinline]] json_target resolve_container(json_target target, http::json_container_kind kind) {
    if (!http::accepts_container(*target.binding, kind)) {
      reject_value({.problem = http::json_problem::type, .binding = target.binding});
      return {};
    }
    while (target.binding->*kind == nullptr) {
      const json_binding& binding = *target.binding;
      if (binding.unwrap != nullptr) {
        target = {.object = binding.unwrap(target.object), .binding = binding.inner};
      } else if (binding.converter != nullptr) {
        target =
            conversions_.emplace_back(http::json_conversion{target}, frames_.size()).conversion.get_representation();
      } else if (const auto* const alternative = selector_.select_alternative(binding, kind, container_count_)) {
        target = {.object = alternative->emplace(target.object), .binding = alternative->binding};
      } else {
        complete_container(std::make_unique<http::json_error>(http::json_problem::tag, &binding));
        return {};
      }
    }
    return target;
  }

  [[gnu::flatten]] bool open_container(http::json_container_kind kind) {
    begin_value();
    json_target target = std::exchange(target_, {});
    if (target.binding != nullptr && target.binding->*kind == nullptr) target = resolve_container(target, kind);
    if (target.binding != nullptr) {
      const auto constraints = frame_ != nullptr ? frame_->get_child_constraints() : http::json_constraints{};
      frame_ = &frames_.emplace_back(target, *(target.binding->*kind), constraints, frame_context_, container_count_);
    } else {
      ++ignored_depth_;
    }
    ++container_count_;
    update_array_frame();
    return true;
  }

  [[gnu::flatten]] bool close_container(std::size_t size) {
    if (ignored_depth_ > 0) {
      --ignored_depth_;
    } else {
      auto error = frame_->close(size);
      frames_.pop_back();
      frame_ = frames_.empty() ? nullptr : &frames_.back();
      if (error || !conversions_.empty()) {
        complete_container(std::move(error));
      } else if (frame_ != nullptr) {
        frame_->commit_child();
      }
    }
    update_array_frame();
    return true;
  }

  /// Applies the codecs that wait for a container, and passes the outcome to its parent. `error` is null if it is
  /// valid.
  [[gnu::noinline]] void complete_container(std::unique_ptr<http::json_error> error) {
    for (; !conversions_.empty() && conversions_.back().frame_count == frames_.size(); conversions_.pop_back()) {
      http::json_conversion& conversion = conversions_.back().conversion;
      if (error || conversion.convert()) continue;
      error = std::make_unique<http::json_error>(http::json_problem::type, conversion.get_binding());
    }
    if (error) return reject_value(std::move(*error));
    if (frame_ != nullptr) frame_->commit_child();
  }

  [[nodiscard]] bool is_key_needed(std::size_t key_size) const {
    return ignored_depth_ == 0 && (key_size <= http::max_member_name_size || frame_->is_map());
  }

  /// A string or key with escapes arrives in parts.
  void append_part(std::string_view part) {
    // No string is longer than the text, so a long one is buffered without repeated reallocation.
    if (parts_.size() + part.size() > max_growing_buffer_size) parts_.reserve(frame_context_.text.size());
    parts_ += part;
  }

  std::string_view join_parts(std::string_view last_part) {
    if (parts_.empty()) return last_part;
    append_part(last_part);
    return parts_;
  }

  static constexpr std::size_t max_growing_buffer_size = 16UZ << 10U;

  http::json_frame_context frame_context_;
  json_target target_;
  std::vector<pending_conversion> conversions_;  ///< It precedes `frames_`, which can point into a representation.
  boost::container::small_vector<http::json_frame, 8> frames_;
  http::json_frame* frame_ = nullptr;        ///< The last of `frames_`.
  http::json_frame* array_frame_ = nullptr;  ///< It is `frame_` if the next value is an element of it, or null.
  std::size_t ignored_depth_ = 0;            ///< The nesting inside a container that has no target.
  std::size_t container_count_ = 0;
  http::json_variant_selector selector_;
  std::string parts_;
  std::unique_ptr<http::json_error> root_error_;
};

}  // namespace

void read_json(std::string_view text, std::size_t max_depth, json_target target, std::vector<field_error>& errors) {
  const http::json_source source{.text = text, .max_depth = max_depth};
  if (const auto error = http::parse_json<json_target_handler>(source, &source, target)) {
    http::append_json_errors(*error, errors);
  }
}

void read_json(std::string_view text, std::size_t max_depth, json_target target) {
  std::vector<field_error> errors;
  read_json(text, max_depth, target, errors);
  http::throw_if_invalid(std::move(errors));
}

}  // namespace lastcall::detail
