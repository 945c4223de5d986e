#include "http/json/variant_selector.hpp"

#include <algorithm>
#include <string>
#include <string_view>
#include <utility>

#include <boost/container/small_vector.hpp>

#include "http/json/field_lookup.hpp"

namespace lastcall::http {
namespace {

/// An alternative that reads objects, and how well the keys so far fit it.
struct object_candidate {
  const detail::json_alternative* alternative = nullptr;
  const detail::json_container* reader = nullptr;  ///< It is null unless the alternative is a struct.
  json_field_set present_fields{};
  std::size_t required_count = 0;
  bool is_at_tag = false;  ///< True if the latest key is that of its tag.

  [[nodiscard]] bool has_tag() const { return reader != nullptr && !reader->tag_value.empty(); }
  [[nodiscard]] bool is_complete() const { return reader == nullptr || required_count == reader->required_field_count; }

  void add_key(std::string_view key) {
    if (reader == nullptr) return;
    const std::size_t index = find_field_index(*reader, key);
    is_at_tag = has_tag() && index == 0;
    if (index == reader->fields.size() || present_fields[index]) return;
    present_fields[index] = true;
    if (reader->fields[index].required) ++required_count;
  }
};

using object_candidates = boost::container::small_vector<object_candidate, 8>;

/// Passes the keys of the outermost object to the candidates, and stops at a tag that matches one.
class json_key_handler : public json_null_handler {
 public:
  explicit json_key_handler(object_candidates* candidates) : candidates_{candidates} {}

  [[nodiscard]] const detail::json_alternative* get_tagged_alternative() const { return tagged_alternative_; }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): the parser calls these on the derived type.
  bool on_array_begin(error_code&) {
    ++depth_;
    return true;
  }

  bool on_array_end(std::size_t, error_code&) {
    --depth_;
    return true;
  }

  bool on_object_begin(error_code& error) { return on_array_begin(error); }
  bool on_object_end(std::size_t size, error_code& error) { return on_array_end(size, error); }
  bool on_string_part(string_view part, std::size_t size, error_code& error) { return on_key_part(part, size, error); }

  bool on_key_part(string_view part, std::size_t total_size, error_code&) {
    if (depth_ == 1 && total_size <= max_member_name_size) parts_ += part;
    return true;
  }

  bool on_key(string_view part, std::size_t total_size, error_code&) {
    if (depth_ != 1) return true;
    const std::string_view key = join_parts(part, total_size);
    for (object_candidate& candidate : *candidates_) candidate.add_key(key);
    parts_.clear();
    return true;
  }

  bool on_string(string_view part, std::size_t total_size, error_code& error) {
    if (depth_ != 1) return true;
    const std::string_view value = join_parts(part, total_size);
    const auto match = std::ranges::find_if(*candidates_, [value](const object_candidate& candidate) {
      return candidate.is_at_tag && candidate.reader->tag_value == value;
    });
    parts_.clear();
    if (match == candidates_->end()) return true;
    tagged_alternative_ = match->alternative;
    error = boost::json::error::extra_data;  // A handler that stops the parser must give an error.
    return false;
  }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)

 private:
  /// Returns an empty view, which is no key or tag, for a text that is too long to be one.
  std::string_view join_parts(std::string_view last_part, std::size_t total_size) {
    if (total_size > max_member_name_size) return {};
    return parts_.empty() ? last_part : std::string_view{parts_ += last_part};
  }

  object_candidates* candidates_;
  const detail::json_alternative* tagged_alternative_ = nullptr;
  std::size_t depth_ = 0;
  std::string parts_;
};

/// Prefers a candidate that has all of its required keys, then the one with the most known keys, and then the first.
const detail::json_alternative* select_untagged_alternative(const object_candidates& candidates) {
  const auto get_rank = [](const object_candidate& candidate) {
    return std::pair{!candidate.has_tag() && candidate.is_complete(), candidate.present_fields.count()};
  };
  const object_candidate& best = *std::ranges::max_element(candidates, {}, get_rank);
  const bool needs_tag = !get_rank(best).first && std::ranges::any_of(candidates, &object_candidate::has_tag);
  return needs_tag ? nullptr : best.alternative;
}

}  // namespace

bool accepts_container(const detail::json_binding& binding, json_container_kind kind) {
  if (binding.*kind != nullptr) return true;
  if (binding.inner != nullptr) return accepts_container(*binding.inner, kind);
  return std::ranges::any_of(binding.alternatives, [kind](const detail::json_alternative& alternative) {
    return accepts_container(*alternative.binding, kind);
  });
}

const detail::json_container* find_object_reader(const detail::json_binding& binding) {
  return binding.inner != nullptr ? find_object_reader(*binding.inner) : binding.object;
}

const detail::json_alternative* json_variant_selector::select_alternative(const detail::json_binding& variant,
                                                                          json_container_kind kind,
                                                                          std::size_t container_index) {
  object_candidates candidates;
  for (const detail::json_alternative& alternative : variant.alternatives) {
    if (!accepts_container(*alternative.binding, kind)) continue;
    if (kind == &detail::json_binding::array) return &alternative;
    const detail::json_container* const reader = find_object_reader(*alternative.binding);
    const bool is_struct = reader != nullptr && reader->add_entry == nullptr;
    candidates.push_back({.alternative = &alternative, .reader = is_struct ? reader : nullptr});
  }
  if (candidates.size() < 2) return candidates.empty() ? nullptr : candidates.front().alternative;

  // A syntax error is ignored here, because the main parser reports it when it gets there.
  boost::json::basic_parser<json_key_handler> parser{make_parse_options(*source_), &candidates};
  run_json_parser(parser, finder_.find_container(container_index).text);
  const detail::json_alternative* const tagged = parser.handler().get_tagged_alternative();
  return tagged != nullptr ? tagged : select_untagged_alternative(candidates);
}

}  // namespace lastcall::http
