#include <algorithm>
#include <array>

#include <lastcall/core/from_text.hpp>

namespace lastcall {
namespace {

std::optional<std::chrono::nanoseconds> find_duration_unit(std::string_view name) noexcept {
  using namespace std::chrono_literals;
  static constexpr auto units =
      std::to_array<std::pair<std::string_view, std::chrono::nanoseconds>>({{"us", 1us},
                                                                            {"ms", 1ms},
                                                                            {"msec", 1ms},
                                                                            {"milli", 1ms},
                                                                            {"millisecond", 1ms},
                                                                            {"s", 1s},
                                                                            {"sec", 1s},
                                                                            {"second", 1s},
                                                                            {"m", 1min},
                                                                            {"min", 1min},
                                                                            {"minute", 1min},
                                                                            {"h", 1h},
                                                                            {"hr", 1h},
                                                                            {"hour", 1h},
                                                                            {"d", 24h},
                                                                            {"day", 24h}});
  if (name.size() > 2 && (name.ends_with('s') || name.ends_with('S'))) name.remove_suffix(1);  // Accepts a plural.
  for (const auto& [unit_name, unit] : units) {
    if (equal_ignoring_case(unit_name, name)) return unit;
  }
  return std::nullopt;
}

}  // namespace

std::optional<bool> from_text<bool>::parse(std::string_view text) noexcept {
  const auto matches = [text](std::string_view token) { return equal_ignoring_case(text, token); };
  if (std::ranges::any_of(std::array{"true", "1", "yes", "on", "y", "t", "enabled"}, matches)) return true;
  if (std::ranges::any_of(std::array{"false", "0", "no", "off", "n", "f", "disabled"}, matches)) return false;
  return std::nullopt;
}

std::optional<std::pair<double, std::string_view>> split_quantity(std::string_view text) noexcept {
  // An exponent is accepted, because Helm writes large numbers as 1e+06.
  const std::size_t number_size = std::min(text.find_first_not_of("0123456789.eE+"), text.size());
  const auto number = from_text<double>::parse(text.substr(0, number_size));
  if (!number) return std::nullopt;
  return std::pair{*number, text.substr(std::min(text.find_first_not_of(' ', number_size), text.size()))};
}

std::optional<std::chrono::nanoseconds> detail::parse_duration(std::string_view text,
                                                               std::chrono::nanoseconds default_unit) noexcept {
  std::chrono::duration<double, std::nano> total{};
  auto previous_unit = std::chrono::nanoseconds::max();
  for (bool is_first = true; is_first || !text.empty(); is_first = false) {
    const auto quantity = split_quantity(text);
    if (!quantity) return std::nullopt;
    const auto [count, suffix] = *quantity;
    const std::string_view unit_name = suffix.substr(0, suffix.find_first_of("0123456789 "));
    const auto unit = is_first && suffix.empty() ? default_unit : find_duration_unit(unit_name);
    // Units must descend, as in 1m30s, so that a mistyped value such as 1m30m is rejected.
    if (!unit || *unit >= previous_unit) return std::nullopt;
    previous_unit = *unit;
    total += count * *unit;
    text = suffix.substr(std::min(suffix.find_first_not_of(' ', unit_name.size()), suffix.size()));
  }
  if (total > std::chrono::years{100}) return std::nullopt;
  return std::chrono::round<std::chrono::microseconds>(total);
}

}  // namespace lastcall
