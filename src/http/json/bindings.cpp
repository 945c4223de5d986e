// The JSON bindings that do not depend on a user's type.

#include <cmath>
#include <cstddef>
#include <cstdint>
#include <format>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/http/json_read.hpp>

namespace lastcall::detail {
namespace {

template <class T, class Value>
bool assign_json_value(void* object, Value value) {
  *static_cast<T*>(object) = value;
  return true;
}

constexpr json_container boost_object_reader{
    .open = reset_json_container<boost::json::object>,
    .add_entry =
        [](void* state, std::string_view& key) {
          auto* const entry = static_cast<boost::json::object*>(state)->emplace(key, nullptr).first;
          key = entry->key();
          return bind_json(entry->value());
        },
    .get_size = [](void* object) { return static_cast<boost::json::object*>(object)->size(); },
    .storage = find_json_storage<boost::json::object>(),
};

constexpr json_container replace_open(json_container reader, void* (*open)(void*)) {
  reader.open = open;
  reader.get_size = nullptr;  // It would get the value, and not the container in it.
  return reader;
}

constexpr json_container boost_value_array_reader =
    replace_open(json_sequence<boost::json::array>::reader,
                 [](void* object) -> void* { return &static_cast<boost::json::value*>(object)->emplace_array(); });

constexpr json_container boost_value_object_reader = replace_open(boost_object_reader, [](void* object) -> void* {
  return &static_cast<boost::json::value*>(object)->emplace_object();
});

}  // namespace

std::string describe_json_integer(std::int64_t min, std::uint64_t max) {
  return std::format("an integer from {} to {}", min, max);
}

std::optional<std::int64_t> get_exact_integer(double number) noexcept {
  if (std::abs(number) >= 0x1p53 || std::trunc(number) != number) return std::nullopt;
  return static_cast<std::int64_t>(number);
}

std::string describe_json_string() {
  return "a string";
}

std::string describe_json_array() {
  return "an array";
}

std::string describe_json_fixed_array(std::size_t size) {
  return std::format("an array of length {}", size);
}

std::string describe_json_object() {
  return "an object";
}

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is constant-initialized.
constinit const json_binding json_null_binding{
    .describe_type = [] { return std::string{"null"}; },
    .read_null = [](void* /*object*/) { return true; },
};

constinit const json_binding boost_json_array_binding = json_array_binding<json_sequence<boost::json::array>::reader>;
constinit const json_binding boost_json_object_binding = json_object_binding<boost_object_reader>;

// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is constant-initialized.
constinit const json_binding boost_json_value_binding{
    .read_null = [](void* object) { return assign_json_value<boost::json::value>(object, nullptr); },
    .read_bool = assign_json_value<boost::json::value, bool>,
    .read_int64 = assign_json_value<boost::json::value, std::int64_t>,
    .read_uint64 = assign_json_value<boost::json::value, std::uint64_t>,
    .read_double = assign_json_value<boost::json::value, double>,
    .read_string =
        [](void* object, std::string_view value) {
          return assign_json_value<boost::json::value>(object, boost::json::string_view{value});
        },
    .array = &boost_value_array_reader,
    .object = &boost_value_object_reader,
};

}  // namespace lastcall::detail
