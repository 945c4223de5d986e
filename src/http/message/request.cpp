#include <format>
#include <ranges>
#include <stdexcept>

#include <boost/core/demangle.hpp>

#include <lastcall/http/request.hpp>

#include "http/message/target.hpp"

namespace lastcall {

void detail::append_log_fields(std::span<const request_values::value_type> values, log_fields& fields) {
  for (const auto& [value_type_info, value] : values) {
    if (*value_type_info != typeid(log_field)) continue;
    const log_field& field = *static_cast<const log_field*>(value.get());
    std::erase_if(fields, [&](const log_field& earlier) { return earlier.key == field.key; });
    fields.push_back(field);
  }
}

std::optional<std::string_view> request::header(std::string_view name) const noexcept {
  for (const header_field& field : parts_.headers) {
    if (equal_ignoring_case(field.name, name)) return field.value;
  }
  return std::nullopt;
}

void request::reject_parameter(std::string_view location, std::string_view name, std::string_view problem) {
  const field_error invalid_field{.location = std::string{location},
                                  .field = std::string{name},
                                  .code = problem == "is missing" ? "missing" : "invalid",
                                  .message = std::string{problem}};
  throw http_error{400, std::format("{} parameter \"{}\" {}", location, name, problem), {invalid_field}};
}

std::string request::get_path_parameter(std::string_view name) const {
  for (const auto& [parameter_name, value] : std::views::zip(parts_.parameter_names, parts_.parameters)) {
    if (parameter_name == name) return http::decode_path(value).value();
  }
  throw std::logic_error{std::format("the route has no parameter {{{}}}", name)};
}

std::optional<std::string> request::find_next_query_value(std::string_view name, std::size_t& position) const {
  while (position < parts_.query.size()) {
    const std::string_view pair = parts_.query.substr(position, parts_.query.find('&', position) - position);
    position += pair.size() + 1;
    const std::string_view key = pair.substr(0, pair.find('='));
    if (http::decode_query(key) == name) return http::decode_query(pair.substr(std::min(key.size() + 1, pair.size())));
  }
  return std::nullopt;
}

void* request::find_value(const std::type_info& type) const noexcept {
  for (const auto& [value_type_info, value] : values_ | std::views::reverse) {
    if (*value_type_info == type) return value.get();
  }
  return nullptr;
}

void* request::get_required_value(const std::type_info& type) const {
  if (void* value = find_value(type)) return value;
  throw std::logic_error{"request::get found no value of type " + boost::core::demangle(type.name()) +
                         "; call request::set in a middleware"};
}

std::string request::query(std::string_view name, const char* fallback) const {
  return query(name, std::string{fallback});
}

}  // namespace lastcall
