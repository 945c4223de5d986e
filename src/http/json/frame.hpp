#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/http/json_binding.hpp>

#include "http/json/error.hpp"
#include "http/json/field_lookup.hpp"
#include "http/json/text_search.hpp"
#include "http/schema/validation.hpp"

namespace lastcall::http {

/// The constraints on a value and on its elements. Each is null if there are none.
struct json_constraints {
  const detail::value_constraints* own = nullptr;
  const detail::value_constraints* elements = nullptr;
};

/// The state that all frames of one text share.
struct json_frame_context {
  /// Memory overhead below this size is not worth the time to avoid it.
  static constexpr std::size_t negligible_bytes = 64UZ << 10U;

  std::string_view text;
  /// The limit for the unused capacity of all containers together, and separately for one buffer that is reallocated.
  std::size_t max_overhead_bytes = std::max(text.size(), negligible_bytes);
  std::size_t unused_bytes = 0;  ///< An upper bound for the capacity that closed containers have not released.
};

/// One JSON array or object that is being read into a container or a struct.
class json_frame {
 public:
  /// `reader` belongs to `target.binding`. `container_index` counts the opening brackets before this one.
  json_frame(detail::json_target target, const detail::json_container& reader, json_constraints constraints,
             json_frame_context& context, std::size_t container_index)
      : target_{target},
        reader_{&reader},
        context_{&context},
        state_{reader.open != nullptr ? reader.open(target.object) : target.object, {reader.destroy}},
        constraints_{constraints.own},
        child_constraints_{.own = constraints.elements},
        container_index_{container_index} {}

  [[nodiscard]] bool is_array() const { return reader_->add_element != nullptr; }
  [[nodiscard]] bool is_map() const { return reader_->add_entry != nullptr; }
  /// Returns the constraints on the latest target.
  [[nodiscard]] const json_constraints& get_child_constraints() const { return child_constraints_; }

  /// Returns the target for an array's next element.
  detail::json_target add_element() {
    if (element_count_ >= next_capacity_check_) {
      if (get_invalid_field_count() >= max_field_error_count) return {};
      check_capacity();
    }
    return reader_->add_element(state_.get(), element_count_++);
  }

  /// Returns the target for the value of `key`.
  [[gnu::always_inline]] detail::json_target add_key(std::string_view key) {
    // The keys of a struct usually arrive in declaration order.
    const bool is_expected = !errors_ && next_field_index_ < reader_->fields.size() &&
                             are_keys_equal(reader_->fields[next_field_index_].name, key);
    return is_expected ? select_member(next_field_index_) : add_unexpected_key(key);
  }

  /// Records that the latest target has received a valid value.
  void commit_child() {
    if (reader_->commit_element != nullptr) reader_->commit_element(state_.get());
  }

  /// Records that the latest target has received an invalid value.
  void reject_child(json_error error) {
    if (!errors_) errors_.reset(new error_list);
    // The details would be reported only if duplicate keys cancelled the earlier errors, and they take memory.
    if (errors_->field_count >= max_field_error_count && !error.children.empty()) error = {};
    if (is_array()) {
      error.index = element_count_ - 1;
    } else {
      error.key = key_;
    }
    errors_->field_count += error.field_count;
    errors_->entries.push_back(std::move(error));
    if (errors_->field_count >= max_field_error_count) next_capacity_check_ = 0;
  }

  /// Completes the container, which had `size` elements in the text. Returns null if it is valid.
  std::unique_ptr<json_error> close(std::size_t size) {
    const bool has_valid_children = !errors_ && required_count_ == reader_->required_field_count;
    if (has_valid_children && !reader_->fields.empty()) return nullptr;  // A struct needs nothing more.
    if (reader_->fixed_size && *reader_->fixed_size != size) return make_type_error();
    if (has_valid_children) {
      if (reader_->close != nullptr) reader_->close(state_.get());
      release_unused_capacity();
      if (constraints_ != nullptr && reader_->get_size != nullptr) size = reader_->get_size(target_.object);
    }
    const bool has_valid_length = constraints_ == nullptr || constraints_->allows_length(size);
    if (has_valid_children && has_valid_length) return nullptr;
    return take_error(has_valid_length);
  }

 private:
  /// Errors are stored so that a duplicate key can cancel them. Above this count, they are final.
  static constexpr std::size_t max_error_count = detail::max_json_field_count;

  struct error_list {
    std::vector<json_error> entries;
    std::size_t field_count = 0;  ///< The sum of `field_count` over `entries`.
  };

  struct error_list_deleter {
    [[gnu::cold, gnu::noinline]] void operator()(const error_list* errors) const { delete errors; }
  };

  struct state_deleter {
    void (*destroy)(void*);
    void operator()(void* state) const {
      if (destroy != nullptr) destroy(state);
    }
  };

  [[nodiscard]] std::size_t get_invalid_field_count() const { return errors_ ? errors_->field_count : 0; }

  [[gnu::noinline]] detail::json_target add_unexpected_key(std::string_view key) {
    if (errors_) [[unlikely]] {
      if (errors_->entries.size() > max_error_count) return {};
      cancel_error(key);
    }
    if (!is_map()) {
      const std::size_t index = find_field_index(*reader_, key);
      return index < reader_->fields.size() ? select_member(index) : detail::json_target{};
    }
    if (element_count_ >= next_capacity_check_) check_capacity();
    ++element_count_;
    key_ = key;
    return reader_->add_entry(state_.get(), key_);
  }

  [[gnu::always_inline]] detail::json_target select_member(std::size_t index) {
    const detail::json_field& member = reader_->fields[index];
    const bool is_duplicate = present_fields_[index];
    present_fields_[index] = true;
    if (member.required && !is_duplicate) ++required_count_;
    next_field_index_ = index + 1;
    key_ = member.name;
    child_constraints_ = {.own = member.constraints, .elements = member.element_constraints};
    return member.get_target(state_.get(), is_duplicate);
  }

  [[gnu::cold]] void cancel_error(std::string_view key) {
    const auto entry = std::ranges::find(errors_->entries, key, &json_error::key);
    if (entry == errors_->entries.end()) return;
    errors_->field_count -= entry->field_count;
    errors_->entries.erase(entry);
    if (errors_->entries.empty()) errors_.reset();
  }

  [[gnu::cold, gnu::noinline]] std::unique_ptr<json_error> make_type_error() const {
    return std::make_unique<json_error>(json_error{.problem = json_problem::type, .binding = target_.binding});
  }

  [[gnu::cold, gnu::noinline]] std::unique_ptr<json_error> take_error(bool has_valid_length) {
    const std::size_t missing_count = reader_->required_field_count - required_count_;
    return std::make_unique<json_error>(
        json_error{.problem = json_problem::container,
                   .constraints = has_valid_length ? nullptr : constraints_,
                   .reader = reader_,
                   .present_fields = present_fields_,
                   .children = errors_ ? std::move(errors_->entries) : std::vector<json_error>{},
                   .field_count = get_invalid_field_count() + missing_count + (has_valid_length ? 0 : 1)});
  }

  [[gnu::noinline]] void check_capacity() {
    const detail::json_storage* const storage = reader_->storage;
    if (storage == nullptr) {
      next_capacity_check_ = SIZE_MAX;
    } else if (element_count_ == 0) {
      next_capacity_check_ = context_->max_overhead_bytes / storage->element_size + 1;
      reserve_initial_capacity(*storage);
    } else {
      limit_growth(*storage);
    }
  }

  static std::size_t get_initial_capacity(const detail::json_storage& storage) {
    return storage.element_size <= sizeof(std::string) ? 4 : 2;
  }

  /// Saves a container's first few reallocations, until the unused capacity has added up.
  void reserve_initial_capacity(const detail::json_storage& storage) {
    const std::size_t capacity = get_initial_capacity(storage);
    const bool fits = context_->unused_bytes + capacity * storage.element_size <= context_->max_overhead_bytes;
    if (fits) storage.reserve(state_.get(), capacity);
  }

  /// A reallocation holds the old and the new buffer at once. When the old one outgrows the text, this counts the
  /// elements and reserves that many. The count takes linear time in the text, which the buffer's size amortises.
  void limit_growth(const detail::json_storage& storage) {
    const std::size_t size = storage.get_size_if_full(state_.get());
    if (size * storage.element_size <= context_->max_overhead_bytes) return;
    // The remaining elements may be invalid or duplicates, so one step grows by a bounded factor.
    constexpr std::size_t max_growth_factor = 16;
    std::size_t capacity = json_container_finder{context_->text}.find_container(container_index_).comma_count + 1;
    while (capacity / max_growth_factor > size) capacity /= max_growth_factor;
    storage.reserve(state_.get(), capacity);
  }

  /// Unused capacity adds up over many small containers. A large one is left alone, because shrinking copies it.
  void release_unused_capacity() {
    const detail::json_storage* const storage = reader_->storage;
    if (storage == nullptr || element_count_ == 0) return;
    if (element_count_ * storage->element_size > context_->max_overhead_bytes / 4) return;
    // A container at most doubles its capacity.
    const std::size_t initial_capacity = get_initial_capacity(*storage);
    const std::size_t capacity = element_count_ <= initial_capacity ? initial_capacity : 2 * element_count_;
    context_->unused_bytes += (capacity - element_count_) * storage->element_size;
    if (context_->unused_bytes > context_->max_overhead_bytes) storage->shrink_to_fit(state_.get());
  }

  detail::json_target target_;
  const detail::json_container* reader_;
  json_frame_context* context_;
  std::unique_ptr<void, state_deleter> state_;
  const detail::value_constraints* constraints_;
  json_constraints child_constraints_;
  std::size_t container_index_;
  std::size_t element_count_ = 0;
  std::size_t next_capacity_check_ = 0;  ///< The `element_count_` from which `check_capacity` is needed.
  std::size_t next_field_index_ = 0;
  std::size_t required_count_ = 0;  ///< The number of required fields in `present_fields_`.
  json_field_set present_fields_;
  std::string_view key_;                                    ///< The key of the latest target.
  std::unique_ptr<error_list, error_list_deleter> errors_;  ///< It is null if there are none.
};

}  // namespace lastcall::http
