#include "http/form/text_reader.hpp"

#include <algorithm>
#include <format>
#include <optional>
#include <utility>

#include <lastcall/core/from_text.hpp>

#include "http/message/syntax.hpp"
#include "http/message/target.hpp"
#include "http/schema/validation.hpp"
#include "os/utf8.hpp"

namespace lastcall::http {
namespace {

bool is_url_encoded(std::string_view text) {
  return std::ranges::any_of(text, [](char character) { return character == '%' || character == '+'; });
}

bool has_valid_escapes(std::string_view text) {
  static constexpr character_set hex_digits{"0123456789abcdefABCDEF"};
  for (std::size_t offset = text.find('%'); offset != std::string_view::npos; offset = text.find('%', offset + 1)) {
    if (text.size() - offset < 3 || !hex_digits.contains_all(text.substr(offset + 1, 2))) return false;
  }
  return true;
}

/// `text` has been accepted as a number. An integer is not parsed as a double, which would round a large one.
bool is_number_in_range(const detail::value_constraints& constraints, std::string_view text) {
  if (const auto number = from_text<std::int64_t>::parse(text)) return satisfies_constraints(constraints, *number);
  if (const auto number = from_text<std::uint64_t>::parse(text)) return satisfies_constraints(constraints, *number);
  const auto number = from_text<double>::parse(text);
  return number && satisfies_constraints(constraints, *number);
}

/// Reads one member.
class text_field_reader {
 public:
  text_field_reader(text_source source, const detail::text_field& binding, void* object,
                    std::vector<field_error>& errors)
      : source_{source}, field_{&binding}, object_{object}, errors_{&errors} {}

  void read_inputs(const text_inputs& inputs) {
    field_->shape == detail::text_shape::list ? read_list(inputs) : read_single(inputs);
  }

 private:
  [[nodiscard]] bool is_form() const { return source_ >= text_source::form; }

  /// A form submits an input that was left blank as `name=`. A query keeps an empty string, as `request::query` does.
  [[nodiscard]] bool is_blank(const text_input& input) const {
    const bool keeps_empty = field_->is_string && (!is_form() || field_->shape == detail::text_shape::single);
    return input.value.empty() && !keeps_empty && source_ != text_source::path;
  }

  // In a query the first value wins, as in `request::query`. In a form the last one does, so that a checkbox can follow
  // a hidden input with its unchecked value.
  void read_single(const text_inputs& inputs) {
    const text_input* selected = nullptr;
    bool is_named = false;
    for (const text_input& input : inputs) {
      if (input.name != field_->member.key) continue;
      is_named = true;
      if (!is_blank(input) && (selected == nullptr || is_form())) selected = &input;
    }
    if (selected != nullptr) {
      if (auto violation = read_value(selected->value, field_->member.constraints)) add_error(std::move(*violation));
    } else if (is_cleared_without_value(is_named)) {
      field_->clear(object_);
    } else if (field_->member.is_required) {
      add_error(describe_missing_value());
    }
  }

  [[nodiscard]] bool is_cleared_without_value(bool is_named) const {
    // An unchecked checkbox is not submitted, so in a form a default of true could never be changed.
    if (field_->shape == detail::text_shape::checkbox) return is_form() || field_->member.is_required;
    return field_->shape == detail::text_shape::clearable && is_named;
  }

  void read_list(const text_inputs& inputs) {
    const detail::member_description& member = field_->member;
    const std::size_t initial_error_count = errors_->size();
    std::size_t count = 0;
    for (const text_input& input : inputs) {
      std::string_view name = input.name;
      if (name != member.key && name.ends_with("[]")) name.remove_suffix(2);
      if (name != member.key || is_blank(input)) continue;
      if (count == 0) field_->clear(object_);
      if (auto violation = read_value(input.value, member.element_constraints)) {
        add_error(std::move(*violation), std::format("[{}]", count));
      }
      ++count;
    }
    if (count == 0 && !member.is_required) return;
    if (count == 0) field_->clear(object_);
    if (errors_->size() == initial_error_count) count = field_->get_size(object_);  // A set drops duplicates.
    if (member.constraints != nullptr && !member.constraints->allows_length(count)) {
      add_error(describe_length_violation(*member.constraints, "element"));
    }
  }

  std::optional<field_violation> read_value(std::string_view text, const detail::value_constraints* constraints) {
    std::string decoded;
    if (source_ != text_source::decoded_form && is_url_encoded(text)) {
      // A browser leaves a lone percent sign in a query as it is, but never in a form.
      if (source_ != text_source::query && !has_valid_escapes(text)) return describe_invalid_value("percent-encoded");
      text = decoded = source_ == text_source::path ? decode_path(text).value() : decode_query(text);
    }
    if (os::find_invalid_utf8(text) != std::string_view::npos) return describe_invalid_value("valid UTF-8");
    if (!field_->read(object_, text)) return describe_invalid_value(field_->describe_type());
    if (constraints == nullptr) return std::nullopt;
    if (constraints->has_range() && !is_number_in_range(*constraints, text))
      return describe_range_violation(*constraints);
    if (!satisfies_constraints(*constraints, text)) return describe_length_violation(*constraints, "character");
    return std::nullopt;
  }

  void add_error(field_violation violation, std::string_view suffix = {}) {
    const std::string_view location = is_form() ? "form" : source_ == text_source::query ? "query" : "path";
    add_field_error(*errors_, location, std::string{field_->member.key}.append(suffix), std::move(violation));
  }

  text_source source_;
  const detail::text_field* field_;
  void* object_;
  std::vector<field_error>* errors_;
};

}  // namespace

void check_form_field_count(std::size_t count) {
  constexpr std::size_t max_count = 10'000;
  if (count > max_count) throw http_error{413, std::format("a form or a query can have at most {} fields", max_count)};
}

void read_text_fields(text_source source, const text_inputs& inputs, std::span<const detail::text_field> fields,
                      void* object, std::vector<field_error>& errors) {
  for (const detail::text_field& binding : fields)
    text_field_reader{source, binding, object, errors}.read_inputs(inputs);
}

void read_url_encoded(text_source source, std::string_view text, std::span<const detail::text_field> fields,
                      void* object, std::vector<field_error>& errors) {
  text_inputs inputs;
  while (!text.empty()) {
    const std::string_view pair = text.substr(0, text.find('&'));
    text.remove_prefix(std::min(pair.size() + 1, text.size()));
    if (pair.empty()) continue;
    check_form_field_count(inputs.size() + 1);
    const std::string_view name = pair.substr(0, pair.find('='));
    inputs.push_back({.name = is_url_encoded(name) ? decode_query(name) : std::string{name},
                      .value = pair.substr(std::min(name.size() + 1, pair.size()))});
  }
  read_text_fields(source, inputs, fields, object, errors);
}

}  // namespace lastcall::http
