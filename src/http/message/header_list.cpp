#include <algorithm>
#include <cassert>
#include <format>
#include <stdexcept>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/header_list.hpp>

#include "http/message/syntax.hpp"

namespace lastcall {

header_list::header_list(const header_list& other) : static_content_type_{other.static_content_type_} {
  if (!other.buffer_) return;
  buffer_ = std::make_unique_for_overwrite<slot_array>(other.sizes_.slot_count);
  sizes_ = other.sizes_;
  std::ranges::copy(other.get_field_lines(), reinterpret_cast<char*>(buffer_.get()));
  const std::size_t first_slot = sizes_.slot_count - sizes_.field_count;
  std::copy_n(other.buffer_.get() + first_slot, sizes_.field_count, buffer_.get() + first_slot);
}

header_list& header_list::operator=(const header_list& other) {
  if (this != &other) *this = header_list{other};
  return *this;
}

header_field header_list::operator[](std::size_t index) const noexcept {
  if (index < get_static_field_count()) return {.name = "Content-Type", .value = static_content_type_};
  return get_stored_field(index - get_static_field_count());
}

std::optional<std::string_view> header_list::find_value(std::string_view name) const noexcept {
  for (const header_field field : *this) {
    if (equal_ignoring_case(field.name, name)) return field.value;
  }
  return std::nullopt;
}

void header_list::append_field(std::string_view name, std::string_view value) {
  assert(http::is_token(name) && http::is_single_line(value));
  constexpr std::string_view separator = ": ";
  constexpr std::string_view line_end = "\r\n";
  constexpr std::size_t min_slot_count = 20;
  const std::size_t value_start = sizes_.text_size + name.size() + separator.size();
  const std::size_t value_end = value_start + value.size();
  const std::size_t slot_count = count_slots(value_end + line_end.size(), sizes_.field_count + 1);

  std::unique_ptr<slot_array> previous_buffer;  // `name` and `value` may point into it.
  if (slot_count > sizes_.slot_count) {
    previous_buffer = reallocate_buffer(std::max({slot_count, std::size_t{2} * sizes_.slot_count, min_slot_count}));
  }
  char* output = reinterpret_cast<char*>(buffer_.get()) + sizes_.text_size;
  output = std::ranges::copy(name, output).out;
  output = std::ranges::copy(separator, output).out;
  output = std::ranges::copy(value, output).out;
  std::ranges::copy(line_end, output);
  ++sizes_.field_count;
  buffer_[sizes_.slot_count - sizes_.field_count] = {.name_start = sizes_.text_size,
                                                     .value_start = static_cast<std::uint32_t>(value_start),
                                                     .value_end = static_cast<std::uint32_t>(value_end)};
  sizes_.text_size = static_cast<std::uint32_t>(value_end + line_end.size());
}

void header_list::replace_field(std::string_view name, std::string_view value) {
  if (!find_value(name)) return append_field(name, value);
  header_list result = copy_without(name);
  result.append_field(name, value);
  *this = std::move(result);
}

void header_list::remove_field(std::string_view name) {
  if (find_value(name)) *this = copy_without(name);
}

header_list header_list::copy_without(std::string_view name) const {
  header_list result;
  if (!equal_ignoring_case(name, "Content-Type")) result.static_content_type_ = static_content_type_;
  for (std::size_t index = 0; index < sizes_.field_count; ++index) {
    const header_field field = get_stored_field(index);
    if (!equal_ignoring_case(field.name, name)) result.append_field(field.name, field.value);
  }
  return result;
}

void header_list::reserve(std::size_t text_size, std::size_t field_count) {
  const std::size_t slot_count = count_slots(text_size, field_count);
  if (slot_count > sizes_.slot_count) reallocate_buffer(slot_count);
}

std::size_t header_list::count_slots(std::size_t text_size, std::size_t field_count) noexcept {
  return (text_size + sizeof(field_offsets) - 1) / sizeof(field_offsets) + field_count;
}

header_field header_list::get_stored_field(std::size_t index) const noexcept {
  assert(index < sizes_.field_count);
  const field_offsets& offsets = buffer_[sizes_.slot_count - 1 - index];
  const char* const lines = get_field_lines().data();
  return {.name = {lines + offsets.name_start, lines + offsets.value_start - 2},
          .value = {lines + offsets.value_start, lines + offsets.value_end}};
}

std::unique_ptr<header_list::slot_array> header_list::reallocate_buffer(std::size_t slot_count) {
  constexpr std::size_t max_buffer_size = std::size_t{1} << 30U;
  if (slot_count > max_buffer_size / sizeof(field_offsets)) {
    throw std::length_error{std::format("the header list exceeds the limit of {} bytes", max_buffer_size)};
  }
  auto buffer = std::make_unique_for_overwrite<slot_array>(slot_count);
  std::ranges::copy(get_field_lines(), reinterpret_cast<char*>(buffer.get()));
  std::copy_n(buffer_.get() + (sizes_.slot_count - sizes_.field_count), sizes_.field_count,
              buffer.get() + (slot_count - sizes_.field_count));
  sizes_.slot_count = static_cast<std::uint32_t>(slot_count);
  return std::exchange(buffer_, std::move(buffer));
}

}  // namespace lastcall
