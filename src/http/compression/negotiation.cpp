#include "http/compression/negotiation.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include <lastcall/core/from_text.hpp>

#include "http/message/field_lists.hpp"

namespace lastcall::http {
namespace {

/// Parses a weight such as "q=0.5" into thousandths. Returns 0 if it is malformed.
int parse_coding_weight(std::string_view parameter) noexcept {
  constexpr int max_weight = 1000;
  if (!equal_ignoring_case(parameter.substr(0, 2), "q=")) return 0;
  parameter.remove_prefix(2);
  if (parameter.size() > 5 || (parameter.size() > 1 && parameter[1] != '.')) return 0;
  int weight = 0;
  int scale = max_weight;
  for (std::size_t index = 0; index < parameter.size(); ++index) {
    if (index == 1) continue;
    if (parameter[index] < '0' || parameter[index] > '9') return 0;
    weight += (parameter[index] - '0') * scale;
    scale /= 10;
  }
  return weight <= max_weight ? weight : 0;
}

/// Returns the weight of the first item of `Accept-Encoding` for the coding `name`, or `nullopt` if there is none.
std::optional<int> find_coding_weight(std::span<const header_field> headers, std::string_view name) noexcept {
  std::optional<int> weight;
  has_matching_item(headers, "Accept-Encoding", [&](std::string_view item) {
    const std::size_t semicolon = item.find(';');
    const std::string_view item_name = trim_whitespace(item.substr(0, semicolon));
    const bool is_alias = name == "gzip" && equal_ignoring_case(item_name, "x-gzip");
    if (!is_alias && !equal_ignoring_case(item_name, name)) return false;
    weight =
        parse_coding_weight(semicolon == std::string_view::npos ? "q=1" : trim_whitespace(item.substr(semicolon + 1)));
    return true;
  });
  return weight;
}

}  // namespace

std::string_view get_coding_name(content_coding coding) noexcept {
  return std::to_array<std::string_view>({"gzip", "br", "zstd"})[std::to_underlying(coding)];
}

std::optional<content_coding> select_coding(std::span<const header_field> request_headers,
                                            std::span<const content_coding> available) noexcept {
  const int default_weight = find_coding_weight(request_headers, "*").value_or(0);
  std::optional<content_coding> best;
  int best_weight = 0;
  for (const content_coding coding : available) {
    const int weight = find_coding_weight(request_headers, get_coding_name(coding)).value_or(default_weight);
    if (weight <= best_weight) continue;
    best = coding;
    best_weight = weight;
  }
  const int identity_weight = find_coding_weight(request_headers, "identity").value_or(default_weight);
  return identity_weight > best_weight ? std::nullopt : best;
}

}  // namespace lastcall::http
