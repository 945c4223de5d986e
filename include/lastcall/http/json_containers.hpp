#pragma once

// JSON bindings for maps and sequences.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstddef>
#include <iterator>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <lastcall/http/json_binding.hpp>
#include <lastcall/http/json_kind.hpp>

namespace lastcall::detail {

extern const json_binding boost_json_value_binding;
extern const json_binding boost_json_array_binding;
extern const json_binding boost_json_object_binding;

std::string describe_json_array();
std::string describe_json_fixed_array(std::size_t size);
std::string describe_json_object();

/// std::flat_map and the like, where inserting one element takes linear time.
template <class T>
concept flat_container = std::ranges::random_access_range<T> && requires(T elements) { elements.key_comp(); };

template <class T>
concept back_insertable = requires(T elements, std::ranges::range_value_t<T> element) {
  elements.push_back(std::move(element));
  { elements.back() } -> std::same_as<std::ranges::range_value_t<T>&>;
};

template <const json_container& Container>
inline constexpr json_binding json_array_binding{.describe_type = describe_json_array, .array = &Container};

template <const json_container& Container>
inline constexpr json_binding json_object_binding{.describe_type = describe_json_object, .object = &Container};

/// Assigns, because clear() on a hash table takes time in proportion to its largest size so far.
template <class T>
void* reset_json_container(void* object) {
  *static_cast<T*>(object) = T{};
  return object;
}

template <class T>
std::size_t get_json_container_size(void* object) {
  return static_cast<std::size_t>(std::ranges::distance(*static_cast<T*>(object)));
}

template <class T>
struct json_contiguous_storage {
  static std::size_t get_size_if_full(void* state) {
    const T& elements = *static_cast<T*>(state);
    return elements.size() == elements.capacity() ? elements.size() : 0;
  }

  static void reserve(void* state, std::size_t capacity) { static_cast<T*>(state)->reserve(capacity); }

  static void shrink_to_fit(void* state) {
    if constexpr (requires(T elements) { elements.shrink_to_fit(); }) static_cast<T*>(state)->shrink_to_fit();
  }

  static constexpr json_storage storage{sizeof(typename T::value_type), get_size_if_full, reserve, shrink_to_fit};
};

template <class T>
consteval const json_storage* find_json_storage() {
  if constexpr (requires(T elements) { elements.reserve(elements.capacity()); }) {
    return &json_contiguous_storage<T>::storage;
  } else {
    return nullptr;
  }
}

/// Reads each element in its final position.
template <class T>
struct json_sequence {
  static json_target add_element(void* state, std::size_t /*index*/) {
    T& elements = *static_cast<T*>(state);
    using element_type = std::ranges::range_value_t<T>;
    if constexpr (std::default_initializable<element_type> && requires { elements.emplace_back(); }) {
      elements.emplace_back();
    } else {
      elements.push_back(element_type{});
    }
    return detail::bind_json(elements.back());
  }

  static constexpr json_container reader{
      .open = reset_json_container<T>, .add_element = add_element, .storage = find_json_storage<T>()};
};

template <class T>
struct json_fixed_array {
  static json_target add_element(void* state, std::size_t index) {
    T& elements = *static_cast<T*>(state);
    return index < elements.size() ? detail::bind_json(elements[index]) : json_target{};
  }

  static std::string describe_type() { return describe_json_fixed_array(std::tuple_size_v<T>); }

  static constexpr json_container reader{.add_element = add_element, .fixed_size = std::tuple_size_v<T>};
  static constexpr json_binding binding{.describe_type = describe_type, .array = &reader};
};

/// The state for a container `T` whose elements are first read into a `Buffer`.
template <class T, class Buffer>
struct json_buffered_state {
  T* destination;
  Buffer buffer{};

  static json_buffered_state& from_pointer(void* state) { return *static_cast<json_buffered_state*>(state); }
  static void* open(void* object) { return new json_buffered_state{static_cast<T*>(reset_json_container<T>(object))}; }
  static void destroy(void* state) { delete &from_pointer(state); }
};

/// Reads each element into a temporary and then inserts it: for sets, std::forward_list and std::vector<bool>.
template <class T>
struct json_inserter {
  using element_type = std::ranges::range_value_t<T>;
  using state_type = json_buffered_state<T, element_type>;
  static constexpr bool is_singly_linked = requires(T elements) { elements.before_begin(); };

  static json_target add_element(void* state, std::size_t /*index*/) {
    return detail::bind_json(state_type::from_pointer(state).buffer = element_type{});
  }

  static void commit_element(void* state) {
    auto& [elements, element] = state_type::from_pointer(state);
    if constexpr (is_singly_linked) {
      elements->push_front(std::move(element));
    } else {
      elements->insert(elements->end(), std::move(element));
    }
  }

  static void close(void* state) {
    if constexpr (is_singly_linked) state_type::from_pointer(state).destination->reverse();
  }

  static constexpr json_container reader{.open = state_type::open,
                                         .add_element = add_element,
                                         .commit_element = commit_element,
                                         .close = close,
                                         .destroy = state_type::destroy,
                                         .get_size = get_json_container_size<T>};
};

/// Collects the elements and sorts them once.
template <class T>
struct json_flat_set {
  using buffer_type = std::vector<std::ranges::range_value_t<T>>;
  using state_type = json_buffered_state<T, buffer_type>;

  static json_target add_element(void* state, std::size_t index) {
    return json_sequence<buffer_type>::add_element(&state_type::from_pointer(state).buffer, index);
  }

  static void close(void* state) {
    auto& [elements, buffer] = state_type::from_pointer(state);
    elements->insert(std::make_move_iterator(buffer.begin()), std::make_move_iterator(buffer.end()));
  }

  static constexpr json_container reader{.open = state_type::open,
                                         .add_element = add_element,
                                         .close = close,
                                         .destroy = state_type::destroy,
                                         .get_size = get_json_container_size<T>};
};

/// Collects the entries and sorts them once.
template <class T>
struct json_flat_map {
  using entry_type = std::pair<typename T::key_type, typename T::mapped_type>;
  using state_type = json_buffered_state<T, std::vector<entry_type>>;

  static json_target add_entry(void* state, std::string_view& key) {
    entry_type& entry = state_type::from_pointer(state).buffer.emplace_back(key, typename T::mapped_type{});
    key = entry.first;
    return detail::bind_json(entry.second);
  }

  static void close(void* state) {
    auto& [map, entries] = state_type::from_pointer(state);
    std::ranges::reverse(entries);  // The last of duplicate keys then sorts first.
    std::ranges::stable_sort(entries, map->key_comp(), &entry_type::first);
    for (auto& [key, value] : entries) {
      if (!map->contains(key)) map->emplace_hint(map->end(), std::move(key), std::move(value));
    }
  }

  static constexpr json_container reader{.open = state_type::open,
                                         .add_entry = add_entry,
                                         .close = close,
                                         .destroy = state_type::destroy,
                                         .get_size = get_json_container_size<T>};
};

template <class T>
struct json_map {
  static auto replace_entry(T& map, T::key_type key) {
    using mapped_type = T::mapped_type;
    if constexpr (requires { map.insert_or_assign(std::move(key), mapped_type{}); }) {
      return map.insert_or_assign(std::move(key), mapped_type{}).first;
    } else {
      map.erase(key);
      return map.emplace_hint(map.end(), std::move(key), mapped_type{});
    }
  }

  static json_target add_entry(void* state, std::string_view& key) {
    const auto entry = replace_entry(*static_cast<T*>(state), typename T::key_type(key));
    key = entry->first;
    return detail::bind_json(entry->second);
  }

  static constexpr json_container reader{
      .open = reset_json_container<T>, .add_entry = add_entry, .get_size = get_json_container_size<T>};
};

}  // namespace lastcall::detail
