#pragma once

#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string_view>
#include <utility>

namespace lastcall {

struct header_field {
  std::string_view name;
  std::string_view value;
};

namespace detail {

/// A valid media type in static storage, which needs neither validation nor a copy.
struct static_media_type {
  std::string_view name;
};

}  // namespace detail

/// The header or trailer fields of a response, in order. Names are compared case-insensitively. Any modification
/// invalidates the views and iterators that the list has returned.
///
/// One buffer contains the fields as HTTP/1 lines at its start, and their offsets at its end. HTTP/1 therefore copies
/// all fields at once, and other readers need not parse them. A list that is empty, or that has only a static
/// `Content-Type`, allocates nothing.
class header_list {
 public:
  class iterator {
   public:
    using value_type = header_field;
    using difference_type = std::ptrdiff_t;
    using iterator_concept = std::forward_iterator_tag;

    iterator() = default;
    iterator(const header_list& list, std::size_t index) noexcept : list_{&list}, index_{index} {}

    header_field operator*() const noexcept { return (*list_)[index_]; }
    iterator& operator++() noexcept {
      ++index_;
      return *this;
    }
    iterator operator++(int) noexcept { return {*list_, index_++}; }
    friend bool operator==(const iterator&, const iterator&) = default;

   private:
    const header_list* list_ = nullptr;
    std::size_t index_ = 0;
  };

  header_list() = default;
  /// Creates a list whose first field is `Content-Type: content_type`.
  explicit header_list(detail::static_media_type content_type) noexcept : static_content_type_{content_type.name} {}
  header_list(const header_list& other);
  header_list(header_list&& other) noexcept
      : static_content_type_{other.static_content_type_},
        buffer_{std::move(other.buffer_)},
        sizes_{std::exchange(other.sizes_, {})} {}
  header_list& operator=(const header_list& other);
  header_list& operator=(header_list&& other) noexcept {
    static_content_type_ = other.static_content_type_;
    buffer_ = std::move(other.buffer_);
    sizes_ = std::exchange(other.sizes_, {});
    return *this;
  }
  ~header_list() = default;

  [[nodiscard]] std::size_t size() const noexcept { return sizes_.field_count + get_static_field_count(); }
  [[nodiscard]] bool empty() const noexcept { return size() == 0; }
  [[nodiscard]] iterator begin() const noexcept { return {*this, 0}; }
  [[nodiscard]] iterator end() const noexcept { return {*this, size()}; }
  /// Returns the field at `index`, which must be less than `size()`.
  [[nodiscard]] header_field operator[](std::size_t index) const noexcept;

  /// Returns the value of the first field named `name`, or `std::nullopt` if there is none.
  [[nodiscard]] std::optional<std::string_view> find_value(std::string_view name) const noexcept;

  /// Appends a field. The caller must have checked that `name` is a token and that `value` has no control character
  /// except tab. Both may refer to this list. Throws `std::length_error` if the list would exceed 1 GiB.
  void append_field(std::string_view name, std::string_view value);
  /// Like `append_field`, and removes all earlier fields named `name`.
  void replace_field(std::string_view name, std::string_view value);
  /// Removes all fields named `name`.
  void remove_field(std::string_view name);
  /// Allocates a buffer for a total of `field_count` fields whose HTTP/1 lines have `text_size` bytes.
  void reserve(std::size_t text_size, std::size_t field_count);

  /// Returns the `Content-Type` that was passed to the constructor, or an empty view if there is none or it has been
  /// replaced. The view is valid for the lifetime of the process.
  [[nodiscard]] std::string_view get_static_content_type() const noexcept { return static_content_type_; }
  /// Returns "Name: value\r\n" for each field except the static `Content-Type`.
  [[nodiscard]] std::string_view get_field_lines() const noexcept {
    return {reinterpret_cast<const char*>(buffer_.get()), sizes_.text_size};
  }

 private:
  /// The position of one field in the text. The buffer is an array of these slots, and the text overlays its start.
  struct field_offsets {
    std::uint32_t name_start;
    std::uint32_t value_start;
    std::uint32_t value_end;
  };
  using slot_array = field_offsets[];  // NOLINT(modernize-avoid-c-arrays): `std::vector` would add a size to move.

  struct buffer_sizes {
    std::uint32_t slot_count = 0;
    std::uint32_t text_size = 0;
    std::uint32_t field_count = 0;
  };

  [[nodiscard]] std::size_t get_static_field_count() const noexcept { return static_content_type_.empty() ? 0 : 1; }
  [[nodiscard]] static std::size_t count_slots(std::size_t text_size, std::size_t field_count) noexcept;
  [[nodiscard]] header_list copy_without(std::string_view name) const;
  [[nodiscard]] header_field get_stored_field(std::size_t index) const noexcept;
  /// Moves the contents to a buffer of `slot_count` slots, and returns the previous buffer.
  std::unique_ptr<slot_array> reallocate_buffer(std::size_t slot_count);

  std::string_view static_content_type_;
  std::unique_ptr<slot_array> buffer_;
  buffer_sizes sizes_;
};

}  // namespace lastcall
