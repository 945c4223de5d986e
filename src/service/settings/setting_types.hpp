#pragma once

// Parsers for the value types of the built-in settings.

#include <algorithm>
#include <array>
#include <cmath>
#include <cstddef>
#include <format>
#include <ranges>
#include <span>
#include <string>
#include <utility>

#include <lastcall/core/from_text.hpp>
#include <lastcall/service/settings.hpp>

#include "os/net/address.hpp"

namespace lastcall {

using unit_multiplier = std::pair<std::string_view, double>;

/// Parses a number and one of `units`. A fraction needs a multiplier above 1, and the product is rounded down.
inline std::optional<std::size_t> parse_scaled_number(std::string_view text, std::span<const unit_multiplier> units) {
  const auto quantity = split_quantity(text);
  for (const auto& [name, multiplier] : units) {
    if (!quantity || !equal_ignoring_case(name, quantity->second)) continue;
    const double value = quantity->first * multiplier;
    if (value < 0x1p62 && (multiplier > 1 || value == std::floor(value))) return static_cast<std::size_t>(value);
  }
  return std::nullopt;
}

struct byte_count {
  std::size_t value = 0;
};

template <>
struct from_text<byte_count> {
  static std::optional<byte_count> parse(std::string_view text) {
    // A one-character suffix is a power of 1,024, as in nginx, Docker and systemd.
    static constexpr auto units = std::to_array<unit_multiplier>({{"", 1},
                                                                  {"B", 1},
                                                                  {"bytes", 1},
                                                                  {"kB", 1e3},
                                                                  {"MB", 1e6},
                                                                  {"GB", 1e9},
                                                                  {"TB", 1e12},
                                                                  {"k", 0x1p10},
                                                                  {"M", 0x1p20},
                                                                  {"G", 0x1p30},
                                                                  {"T", 0x1p40},
                                                                  {"Ki", 0x1p10},
                                                                  {"Mi", 0x1p20},
                                                                  {"Gi", 0x1p30},
                                                                  {"Ti", 0x1p40},
                                                                  {"KiB", 0x1p10},
                                                                  {"MiB", 0x1p20},
                                                                  {"GiB", 0x1p30},
                                                                  {"TiB", 0x1p40}});
    return parse_scaled_number(text, units).transform([](std::size_t value) { return byte_count{value}; });
  }
  static std::string expected() { return "a size, such as 4096, 512k or 10MB"; }
};

/// A number of connections, threads or jobs.
struct item_count {
  std::size_t value = 0;
};

template <>
struct from_text<item_count> {
  static std::optional<item_count> parse(std::string_view text) {
    static constexpr auto units = std::to_array<unit_multiplier>({{"", 1}, {"k", 1e3}, {"M", 1e6}});
    return from_text<std::size_t>::parse(text)
        .or_else([text] { return parse_scaled_number(text, units); })
        .transform([](std::size_t value) { return item_count{value}; });
  }
  static std::string expected() { return "an integer that is not negative, such as 64 or 10k"; }
};

enum class setting_keyword : std::uint8_t { off, automatic };

/// A `T`, or a keyword, which leaves `value` empty.
template <class T, setting_keyword Keyword>
struct value_or_keyword {
  std::optional<T> value;
};

template <class T>
using or_off = value_or_keyword<T, setting_keyword::off>;
template <class T>
using or_auto = value_or_keyword<T, setting_keyword::automatic>;

template <class T, setting_keyword Keyword>
struct from_text<value_or_keyword<T, Keyword>> {
  using type = value_or_keyword<T, Keyword>;

  static std::optional<type> parse(std::string_view text) {
    const auto matches = [text](std::string_view keyword) { return equal_ignoring_case(text, keyword); };
    const bool is_keyword =
        Keyword == setting_keyword::off
            ? std::ranges::any_of(std::array{"off", "none", "no", "false", "disabled", "unlimited"}, matches)
            : std::ranges::any_of(std::array{"auto", "automatic"}, matches);
    if (is_keyword) return type{};
    return from_text<T>::parse(text).transform([](T value) { return type{std::move(value)}; });
  }
  static std::string expected() {
    return from_text<T>::expected() + (Keyword == setting_keyword::off ? ", or off" : ", or auto");
  }
};

struct host_name {
  std::string value;
};

template <>
struct from_text<host_name> {
  static std::optional<host_name> parse(std::string_view text) {
    return os::address::parse(text, 0).transform([text](const os::address&) { return host_name{std::string{text}}; });
  }
  static std::string expected() {
    return "an IP address with no port, localhost, * for all addresses, or a Unix socket's path of under 108 bytes";
  }
};

/// Lists, for each enumerator in order, its name and then its aliases, separated by spaces.
template <class Choice>
inline constexpr std::array<std::string_view, 0> choice_spellings{};
template <>
inline constexpr std::array<std::string_view, 3> choice_spellings<drain>{"finish", "reject", "cancel"};
template <>
inline constexpr std::array<std::string_view, 4> choice_spellings<log_level>{
    "debug trace verbose", "info information notice", "warning warn", "error err critical crit fatal"};
template <>
inline constexpr std::array<std::string_view, 3> choice_spellings<os::log_format>{
    "auto automatic", "text plain pretty console", "json jsonl ndjson"};

constexpr std::string_view get_choice_name(std::string_view spellings) {
  return spellings.substr(0, spellings.find(' '));
}

template <class Choice>
  requires(!choice_spellings<Choice>.empty())
struct from_text<Choice> {
  static std::optional<Choice> parse(std::string_view text) {
    for (const auto& [index, spellings] : std::views::enumerate(choice_spellings<Choice>)) {
      for (const auto spelling : std::views::split(spellings, ' ')) {
        if (equal_ignoring_case(std::string_view{spelling}, text)) return static_cast<Choice>(index);
      }
    }
    return std::nullopt;
  }
  static std::string expected() {
    return std::format("one of {:n:s}", choice_spellings<Choice> | std::views::transform(get_choice_name));
  }
};

}  // namespace lastcall
