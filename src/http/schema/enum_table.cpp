#include <algorithm>
#include <cstdint>
#include <format>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/json_enum.hpp>

namespace lastcall::detail {

const enum_entry* enum_table::find_value(std::int64_t value) const noexcept {
  const auto index = static_cast<std::size_t>(value);  // Most enums count up from 0.
  if (index < entries.size() && entries[index].value == value) return &entries[index];
  const auto* const entry = std::ranges::find(entries, value, &enum_entry::value);
  return entry != entries.end() ? std::to_address(entry) : nullptr;
}

const enum_entry* enum_table::find_name(std::string_view name) const noexcept {
  if (!is_named) return nullptr;
  const auto* const entry =
      std::ranges::find(entries, name, [](const enum_entry& item) { return std::string_view{item.name}; });
  return entry != entries.end() ? std::to_address(entry) : nullptr;
}

const enum_entry* enum_table::find_text(std::string_view text) const noexcept {
  if (const enum_entry* const entry = find_name(text)) return entry;
  if (is_signed) {
    const auto value = from_text<std::int64_t>::parse(text);
    return value ? find_value(*value) : nullptr;
  }
  const auto value = from_text<std::uint64_t>::parse(text);
  return value ? find_value(static_cast<std::int64_t>(*value)) : nullptr;
}

std::string enum_table::format_entry(const enum_entry& entry) const {
  if (is_named) return std::format("\"{}\"", std::string_view{entry.name});
  return is_signed ? std::to_string(entry.value) : std::to_string(static_cast<std::uint64_t>(entry.value));
}

std::string enum_table::describe_entries() const {
  std::string text;
  for (const enum_entry& entry : entries) text.append(text.empty() ? "one of " : ", ").append(format_entry(entry));
  return text;
}

}  // namespace lastcall::detail
