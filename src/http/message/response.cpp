#include <format>
#include <stdexcept>

#include <lastcall/core/from_text.hpp>
#include <lastcall/http/response.hpp>

#include "http/message/field_lists.hpp"
#include "http/message/hop_by_hop.hpp"
#include "http/message/syntax.hpp"

namespace lastcall {

response::response(int status, std::string body, std::string_view content_type)
    : status_{validate_status(status)}, body_{std::move(body)} {
  store_header("Content-Type", content_type, duplicate_policy::replace);
}

// These are defined here, so that no program compiles them.
response::response(const response&) = default;
response& response::operator=(const response&) = default;
response::~response() = default;

void response::throw_invalid_status(int status) {
  throw std::invalid_argument{std::format("response status {} is outside the range 200 to 599", status)};
}

std::string& response::get_placeholder_body() noexcept {
  thread_local std::string placeholder;
  placeholder.clear();
  return placeholder;
}

void response::store_header(std::string_view name, std::string_view value, duplicate_policy policy) {
  if (!http::is_token(name)) throw std::invalid_argument{"the name of a response header is not a token"};
  if (!http::is_single_line(value)) {
    throw std::invalid_argument{std::format("the value of response header {} contains a control character", name)};
  }
  if (equal_ignoring_case(name, "Connection")) closes_connection_ = equal_ignoring_case(value, "close");
  if (http::is_generated_by_server(name)) return;
  if (policy == duplicate_policy::replace || equal_ignoring_case(name, "Content-Type")) {
    headers_.replace_field(name, value);
  } else {
    headers_.append_field(name, value);
  }
}

void response::erase_header(std::string_view name) {
  if (equal_ignoring_case(name, "Connection")) closes_connection_ = false;
  headers_.remove_field(name);
}

void response::merge_vary(std::string_view name) {
  std::string names;
  for (const header_field field : headers_) {
    if (!equal_ignoring_case(field.name, "Vary") || field.value.empty()) continue;
    if (http::list_contains(field.value, name) || http::list_contains(field.value, "*")) return;
    names.append(field.value).append(", ");
  }
  store_header("Vary", names.append(name), duplicate_policy::replace);
}

response redirect(std::string_view location, int status) {
  return response{status}.set_header("Location", location);
}

}  // namespace lastcall
