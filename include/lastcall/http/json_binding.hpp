#pragma once

// The interface between the JSON parser, which is compiled once, and the C++ types that it fills in. A binding is a
// constant table of functions for one type, so a new kind of type needs a new table and no change to the parser.

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <lastcall/http/error.hpp>
#include <lastcall/http/schema.hpp>
#include <lastcall/http/table_view.hpp>

namespace lastcall::detail {

struct json_binding;

/// The object that receives the next JSON value. With a null `binding`, the value is validated and discarded.
struct json_target {
  void* object = nullptr;
  const json_binding* binding = nullptr;
};

/// One member of a struct.
struct json_field {
  std::string_view name;
  bool required = true;
  /// `is_duplicate` is true if an earlier value for the same key has already been read into the member.
  json_target (*get_target)(void* object, bool is_duplicate) = nullptr;
  const value_constraints* constraints = nullptr;
  const value_constraints* element_constraints = nullptr;
};

/// Returns the first slot to probe for `key`, before it is reduced to the size of a table.
constexpr std::size_t hash_json_key(std::string_view key) noexcept {
  if (key.empty()) return 0;
  const auto get_byte = [key](std::size_t index) -> std::size_t { return static_cast<unsigned char>(key[index]); };
  return key.size() * 7 + get_byte(0) * 31 + get_byte(key.size() / 2) * 13 + get_byte(key.size() - 1) * 3;
}

/// Lets the parser size a contiguous container, whose reallocation would otherwise double the peak memory.
struct json_storage {
  std::size_t element_size = 0;
  /// Returns the size if the next element would reallocate, and otherwise 0.
  std::size_t (*get_size_if_full)(void* state) = nullptr;
  void (*reserve)(void* state, std::size_t capacity) = nullptr;
  void (*shrink_to_fit)(void* state) = nullptr;
};

/// Reads a JSON array or object. Every function is optional, but an array needs `add_element`.
struct json_container {
  /// Empties `object` and returns the `state` that the other functions take. By default, the state is `object`.
  void* (*open)(void* object) = nullptr;
  json_target (*add_element)(void* state, std::size_t index) = nullptr;
  /// Adds an entry to a map, replacing any entry for `key`, and points `key` at the stored copy.
  json_target (*add_entry)(void* state, std::string_view& key) = nullptr;
  /// Called after each element of an array has been read without error.
  void (*commit_element)(void* state) = nullptr;
  /// Called after the whole container has been read without error.
  void (*close)(void* state) = nullptr;
  /// Frees a state that `open` allocated.
  void (*destroy)(void* state) = nullptr;
  /// Returns the size after `close`, for a container that can drop duplicates.
  std::size_t (*get_size)(void* object) = nullptr;
  table_view<json_field> fields{};  ///< The members, if the container is a struct.
  /// A hash table with linear probing. A slot is an index in `fields` plus 1, or 0. The size is a power of two.
  table_view<std::uint8_t> field_slots{};
  std::string_view tag_value{};  ///< If it is not empty, the first of `fields` is the tag.
  std::size_t required_field_count = 0;
  std::optional<std::size_t> fixed_size{};
  const json_storage* storage = nullptr;
};

/// Reads a value into a temporary representation, and then converts it with a `json_codec`.
struct json_converter {
  void* (*create)() = nullptr;
  void (*destroy)(void* representation) = nullptr;
  bool (*convert)(void* representation, void* object) = nullptr;
};

/// One alternative of a variant.
struct json_alternative {
  const json_binding* binding = nullptr;
  void* (*emplace)(void* object) = nullptr;
};

/// Reads one C++ type. A null pointer rejects that JSON type, and a function returns false to reject a value.
struct json_binding {
  /// Completes the sentence "… must be".
  std::string (*describe_type)() = nullptr;
  /// If set, replaces `describe_type` after a function has returned false.
  std::string (*describe_range)() = nullptr;
  bool (*read_null)(void* object) = nullptr;
  bool (*read_bool)(void* object, bool value) = nullptr;
  bool (*read_int64)(void* object, std::int64_t value) = nullptr;
  bool (*read_uint64)(void* object, std::uint64_t value) = nullptr;
  bool (*read_double)(void* object, double value) = nullptr;
  bool (*read_string)(void* object, std::string_view value) = nullptr;
  const json_container* array = nullptr;
  const json_container* object = nullptr;

  // A value for which the members above have no function is delegated through those below.

  /// The binding of the object that `unwrap` or `converter` creates.
  const json_binding* inner = nullptr;
  /// Creates and returns the object inside a wrapper such as std::optional.
  void* (*unwrap)(void* object) = nullptr;
  const json_converter* converter = nullptr;
  table_view<json_alternative> alternatives{};
};

inline constexpr std::size_t max_json_field_count = 255;

/// Parses `text` into `target`, and appends the invalid fields to `errors`. Throws http_error 400 for a syntax error.
void read_json(std::string_view text, std::size_t max_depth, json_target target, std::vector<field_error>& errors);
/// Like the function above, but also throws http_error 400 for invalid fields.
void read_json(std::string_view text, std::size_t max_depth, json_target target);

/// Defined in json_read.hpp.
template <class T>
consteval const json_binding* select_json_binding();

/// Defined in json_read.hpp.
template <class T>
json_target bind_json(T& object);

}  // namespace lastcall::detail
