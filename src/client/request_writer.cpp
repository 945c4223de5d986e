#include "client/request_writer.hpp"

#include <algorithm>
#include <format>
#include <stdexcept>

#include <lastcall/core/from_text.hpp>

#include "http/http1/response_writer.hpp"
#include "http/message/syntax.hpp"

namespace lastcall::http_client {
namespace {

void validate_request(const request_message& message) {
  validate_method(message.method);
  if (!http::is_single_line(message.target)) {
    throw std::invalid_argument{std::format("target {:?} contains a control character", message.target)};
  }
  validate_field("Host", message.default_host);
  for (const auto& [name, value] : message.headers) validate_field(name, value);
}

}  // namespace

void validate_field(std::string_view name, std::string_view value) {
  if (!http::is_token(name)) throw std::invalid_argument{std::format("header name {:?} is not a token", name)};
  if (!http::is_single_line(value)) {
    throw std::invalid_argument{std::format("the value of header {:?} contains a control character", name)};
  }
}

void validate_method(std::string_view method) {
  if (!http::is_token(method)) throw std::invalid_argument{std::format("method {:?} is not a token", method)};
}

void request_writer::write_request_line(std::string_view method, std::string_view target) {
  const bool has_empty_path = target.empty() || target.starts_with('?');
  append_parts(method, has_empty_path ? " /" : " ", target, " HTTP/1.1\r\n");
}

void request_writer::write_framing(std::string_view method, std::optional<std::uint64_t> body_length) {
  if (!body_length) {
    write_field("Transfer-Encoding", "chunked");
  } else if (*body_length > 0 || (method != "GET" && method != "HEAD")) {
    write_field("Content-Length", std::to_string(*body_length));
  }
}

void request_writer::write_chunk(std::string_view data) {
  if (data.empty()) return;
  constexpr std::size_t max_framing_bytes = 20;
  output_.reserve(output_.size() + data.size() + max_framing_bytes);
  http::write_chunk_size(output_, data.size());
  output_.append(data).append("\r\n");
}

bool request_message::has_header(std::string_view name) const noexcept {
  return std::ranges::any_of(headers, [name](const auto& field) { return equal_ignoring_case(field.first, name); });
}

std::string format_request(const request_message& message) {
  validate_request(message);
  std::string output;
  request_writer writer{output};
  writer.write_request_line(message.method, message.target);
  if (!message.has_header("Host")) writer.write_field("Host", message.default_host);
  for (const auto& [name, value] : message.headers) writer.write_field(name, value);
  if (!message.keep_alive) writer.write_field("Connection", "close");
  writer.write_framing(message.method, message.body.size());
  writer.end_fields();
  output += message.body;
  return output;
}

}  // namespace lastcall::http_client
